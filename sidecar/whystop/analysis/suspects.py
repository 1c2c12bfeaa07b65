"""The calls to look at: a short list in which a flood of one ending cannot hide the only call of another."""

import time
from collections import defaultdict
from collections.abc import Callable
from itertools import chain, islice, zip_longest
from operator import attrgetter
from typing import NamedTuple

from whystop.analysis.tally import Kind, kind_of
from whystop.analysis.wording import columns, markdown_table, stop_name
from whystop.record import Generation
from whystop.stops.vocabulary import Stop, severity_of
from whystop.telemetry.terminal import fit
from whystop.text import printable

MAX_LISTED = 10
_HEADING = ("call", "time", "ending", "model", "session", "id")
_MODEL_WIDTH = 40


class _Suspect(NamedTuple):
    number: int
    place: str
    stop: Stop
    generation: Generation


def local_time(generation: Generation) -> str:
    return time.strftime("%H:%M:%S", time.localtime(generation.ended_at))


class Suspects:
    """Give it every call, in order: it numbers them as the live page does, and lists those with a stop that matches."""

    def __init__(
        self,
        matches: Callable[[Stop], bool] = attrgetter("abnormal"),
        time_of: Callable[[Generation], str] = local_time,
    ) -> None:
        self.found = 0
        self._calls = 0
        self._matches = matches
        self._time_of = time_of
        self._first_of_kind = defaultdict[Kind, list[_Suspect]](list)

    def add(self, generation: Generation, place: str | None = None) -> None:
        """A `place`, such as a file and a line, is shown instead of the call's number."""
        self._calls += 1
        if stops := [*filter(self._matches, generation.stops)]:
            self.found += 1
            stop = max(stops, key=severity_of)
            if len(alike := self._first_of_kind[kind_of(stop)]) < MAX_LISTED:
                alike.append(_Suspect(self._calls, place or f"#{self._calls}", stop, generation))

    def render(self, *, colour: bool) -> str:
        """The text has no final line break, and is empty if no call matched."""
        if not self.found:
            return ""
        return f"{self._title()}:\n" + columns([("", *row) for row in self._rows(colour=colour)])

    def markdown(self) -> str:
        return f"**{self._title()}**\n\n{markdown_table(self._rows(colour=False))}" if self.found else ""

    def _title(self) -> str:
        return "Calls to look at" + (f" ({MAX_LISTED} of {self.found:,})" if self.found > MAX_LISTED else "")

    def _rows(self, *, colour: bool) -> list[tuple[str, ...]]:
        """With the heading, and without the columns that no call fills."""
        kinds = sorted(self._first_of_kind.values(), key=lambda alike: severity_of(alike[0].stop), reverse=True)
        in_turn = filter(None, chain.from_iterable(zip_longest(*kinds)))
        rows = [self._cells(suspect, colour) for suspect in sorted(islice(in_turn, MAX_LISTED))]
        filled = [column for column in zip(_HEADING, *rows, strict=True) if any(column[1:])]
        return list(zip(*filled, strict=True))

    def _cells(self, suspect: _Suspect, colour: bool) -> tuple[str, ...]:
        generation = suspect.generation
        return (
            printable(suspect.place),
            self._time_of(generation),
            stop_name(suspect.stop, colour=colour) + (" (injected)" if generation.origin.injected else ""),
            fit(generation.model or "", _MODEL_WIDTH).rstrip(),
            printable(generation.origin.session_id or ""),
            printable(generation.request_id or generation.response_id or generation.trace_id or ""),
        )
