"""The calls that the live page lists, and its filters."""

from collections import OrderedDict, defaultdict, deque
from collections.abc import Callable, Mapping
from itertools import chain
from typing import Any

from whystop.analysis.tally import Kind, kind_of
from whystop.analysis.wording import dollars, stop_name
from whystop.record import Generation
from whystop.stops.vocabulary import Stop
from whystop.telemetry.labels import label_text
from whystop.telemetry.logs import log_fields
from whystop.text import printable

MAX_LATEST = 2000
MAX_OLDER = 50  # of each abnormal kind, so that a flood of one kind pushes out no other
PAGE = 50

_Call = tuple[int, Generation, int | None]  # with its number, and its step in its session
_WITHHELD = {"stop_sequence": "(only in the log)"}  # a part of the request, and the page has no login


class RecentCalls:
    def __init__(self) -> None:
        self._count = 0
        self._latest: deque[_Call] = deque()
        self._older = defaultdict[Kind, deque[_Call]](lambda: deque(maxlen=MAX_OLDER))
        self._steps = OrderedDict[str, int]()  # by session, the longest idle first

    def add(self, generation: Generation) -> None:
        self._count += 1
        session = generation.origin.session_id
        self._latest.append((self._count, generation, self._next_step(session) if session else None))
        if len(self._latest) > MAX_LATEST:
            oldest = self._latest.popleft()
            if (stop := oldest[1].stop).abnormal:
                self._older[kind_of(stop)].append(oldest)

    def _next_step(self, session: str) -> int:
        step = self._steps[session] = self._steps.pop(session, 0) + 1
        if len(self._steps) > MAX_LATEST:
            self._steps.popitem(last=False)
        return step

    def listing(self, query: Mapping[str, str]) -> dict[str, Any]:
        """The newest page of the calls that pass the query's filters, and are numbered below its `before`."""
        calls = [*chain.from_iterable(self._older.values()), *self._latest]
        kept = len(calls)
        for name, narrow in _FILTERS.items():
            if wanted := query.get(name, "").strip():
                calls = narrow(calls, wanted)
        before = _number(query.get("before", "")) or self._count + 1
        earlier = sorted([call for call in calls if call[0] < before], key=lambda call: call[0])
        return {
            "count": self._count,
            "kept": kept,
            "newer": len(calls) - len(earlier),
            "older": max(0, len(earlier) - PAGE),
            "calls": [_shown(*call) for call in earlier[-PAGE:]],
        }


def _by_model(calls: list[_Call], wanted: str) -> list[_Call]:
    models = {model for model in {call[1].model for call in calls} if label_text(model) == wanted}
    return [call for call in calls if call[1].model in models]


def _by_reason(calls: list[_Call], wanted: str) -> list[_Call]:
    def matches(stop: Stop) -> bool:
        if wanted == "abnormal":
            return stop.abnormal
        return stop.truncated if wanted == "truncated" else wanted in kind_of(stop)

    return [call for call in calls if any(map(matches, call[1].stops))]


def _by_label(calls: list[_Call], wanted: str) -> list[_Call]:
    def matches(generation: Generation) -> bool:
        for name, value in _labels(generation).items():
            if value and (text := printable(value)) in wanted and wanted in (text, f"{name}={text}"):
                return True
        return False

    return [call for call in calls if matches(call[1])]


def _by_session(calls: list[_Call], wanted: str) -> list[_Call]:
    return [call for call in calls if printable(call[1].origin.session_id or "") == wanted]


def _by_id(calls: list[_Call], wanted: str) -> list[_Call]:
    """A call's number as #12, or any part of one of its ids."""
    if wanted.startswith("#"):
        number = _number(wanted[1:])
        return [call for call in calls if call[0] == number]

    def ids(call: Generation) -> str:
        return f"{call.request_id or ''}\n{call.response_id or ''}\n{call.trace_id or ''}\n{call.span_id or ''}"

    return [call for call in calls if wanted in ids(call[1])]


_FILTERS: dict[str, Callable[[list[_Call], str], list[_Call]]] = {
    "session": _by_session,
    "model": _by_model,
    "id": _by_id,
    "reason": _by_reason,
    "label": _by_label,
}


def _number(text: str) -> int | None:
    try:
        return int(text)
    except ValueError:
        return None


def _labels(generation: Generation) -> dict[str, str | None]:
    return {**generation.origin.labels, **generation.origin.tags}


def _shown(number: int, generation: Generation, step: int | None) -> dict[str, Any]:
    fields = {
        name: _WITHHELD.get(name) or printable(value) if isinstance(value, str) else value
        for name, value in log_fields(generation).items()
    }
    cost = generation.estimated_cost_usd
    return {
        "number": number,
        "step": step,
        "ending": stop_name(generation.stop, colour=False),
        "abnormal": generation.abnormal,
        "guidance": generation.guidance,
        "cost": None if cost is None else dollars(cost),
        "labels": [name for name, value in _labels(generation).items() if value],
        "fields": fields,
    }
