"""Keeps the number of series bounded, whatever comes over the wire. Past a ceiling a value is `overflow`."""

from collections.abc import Callable
from functools import partial
from typing import TypeVar

from whystop.record import Origin
from whystop.text import printable

NONE = "none"
OVERFLOW = "overflow"

MAX_MODELS = 200  # that have succeeded
MAX_UNPROVEN = 30  # that have not: typos get an allowance of their own, so that they cannot crowd out real ones
MAX_LABELLED = 300  # combinations of a model and header labels
MAX_LABEL_VALUES = 100
_MAX_LENGTH = 128

Caller = tuple[str, ...]  # provider, model and the header labels: what every metric carries
T = TypeVar("T")


def label_text(value: str | None) -> str:
    return printable(value)[:_MAX_LENGTH] if value else NONE


class Allowance:
    """The first `ceiling` values of one label."""

    def __init__(self, ceiling: int, on_overflow: Callable[[], None]) -> None:
        self._room = ceiling + 1
        self._on_overflow = on_overflow
        self._admitted: dict[str | None, str] = {None: NONE}

    def admit(self, value: str | None) -> str:
        if text := self._admitted.get(value):
            return text
        if len(self._admitted) >= self._room:
            self._on_overflow()
            return OVERFLOW
        text = self._admitted[value] = label_text(value)
        return text


class Callers:
    def __init__(self, labels: tuple[str, ...], on_overflow: Callable[[str], None]) -> None:
        self._on_overflow = on_overflow
        self._values = {label: Allowance(MAX_LABEL_VALUES, partial(on_overflow, label)) for label in labels}
        self._proven: set[tuple[str, str]] = set()
        self._unproven: set[Caller] = set()
        self._labelled: set[Caller] = set()
        self._settled: dict[tuple[str | None, ...], Caller] = {}  # those that no later call can change

    def admit(self, origin: Origin, model: str | None, *, succeeded: bool) -> Caller:
        key = (origin.provider, model, *origin.labels.values()) if self._values else (origin.provider, model)
        caller = self._settled.get(key)
        if caller is None:
            caller = self._decide(origin, model, succeeded)
            if caller[:2] in self._proven and OVERFLOW not in caller and len(self._settled) < MAX_LABELLED:
                self._settled[key] = caller
        return caller

    def _decide(self, origin: Origin, model: str | None, succeeded: bool) -> Caller:
        name = origin.provider, label_text(model)
        labels = [allowance.admit(origin.labels[label]) for label, allowance in self._values.items()]
        proven = model is None or name in self._proven or (succeeded and _add(self._proven, name, MAX_MODELS))
        if not proven:
            if not succeeded and _add(self._unproven, caller := (*name, *labels), MAX_UNPROVEN):
                return caller
            self._on_overflow("model")
            name = origin.provider, OVERFLOW
        if not labels or _add(self._labelled, (*name, *labels), MAX_LABELLED):
            return (*name, *labels)
        self._on_overflow("series")
        return (*name, *[OVERFLOW] * len(labels))


def _add(members: set[T], member: T, ceiling: int) -> bool:
    if len(members) < ceiling:
        members.add(member)
    return member in members
