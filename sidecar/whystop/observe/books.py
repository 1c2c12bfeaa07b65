"""Turns the facts of a finished generation into its record, and counts what could not be read."""

import logging
from collections.abc import Mapping
from typing import Protocol

from whystop.observe.jobs import Jobs
from whystop.record import Generation, Origin, Request, StoplessCall, generation_of, stopless_call_of
from whystop.stops.facts import Ending, Facts
from whystop.stops.rules import judge
from whystop.stops.table import BUILT_IN, Table
from whystop.stops.vocabulary import Detail, Reason, Stop
from whystop.wire.limits import Fault

Tables = Mapping[str, Table]  # by dialect

_log = logging.getLogger(__name__)
_UNJUDGED = (Stop(Reason.UNKNOWN, None, Detail.UNREADABLE),)


class Recorder(Protocol):
    def generation(self, generation: Generation) -> None: ...
    def stopless_call(self, call: StoplessCall) -> None: ...
    def request(self, request: Request) -> None: ...
    def reader_fault(self, dialect: str, fault: str, count: int) -> None: ...


class Books:
    """What all the watches of one process, or of one file, share. Saved traffic is not `live`, and has no times."""

    def __init__(self, recorder: Recorder, tables: Tables, *, live: bool = True) -> None:
        self.recorder = recorder
        self.jobs = Jobs()
        self._tables = tables
        self._live = live

    def table_for(self, dialect: str) -> Table:
        return self._tables.get(dialect, BUILT_IN)

    def record(self, origin: Origin, facts: Facts, ending: Ending, request_id: str | None, *, timed: bool) -> bool:
        """False if the facts are not those of a generation."""
        table = self.table_for(origin.dialect)
        try:
            stops = judge(facts, ending, table)
        except Exception:
            self.note_bug(origin.dialect)
            stops, facts.fault = _UNJUDGED, Fault.BUG
        if not stops:
            if not facts.is_generation and facts.input_tokens is not None:  # warming a cache is not free
                self.recorder.stopless_call(stopless_call_of(origin, facts, None))
            return False
        self._count_faults(origin, facts)
        category = table.recordable(facts.refusal_category)
        self.recorder.generation(generation_of(origin, facts, stops, request_id, category, timed=timed and self._live))
        return True

    def record_embedding(self, origin: Origin, facts: Facts, ending: Ending) -> None:
        """It fails in the same ways as a generation. Its other endings are no errors, and go unrecorded."""
        if stops := judge(facts, ending, self.table_for(origin.dialect)):
            self._count_faults(origin, facts)
            self.recorder.stopless_call(stopless_call_of(origin, facts, stops[0] if stops[0].error_type else None))

    def _count_faults(self, origin: Origin, facts: Facts) -> None:
        if facts.fault and facts.fault is not Fault.BUG:
            self.recorder.reader_fault(origin.dialect, facts.fault, facts.skipped or 1)

    def note_bug(self, dialect: str) -> None:
        """Call it while the exception is being handled. A bug is counted at once, as no record may follow."""
        _log.exception("a fault in reading %s; the call was relayed all the same", dialect)
        try:
            self.recorder.reader_fault(dialect, Fault.BUG, 1)
        except Exception:
            _log.exception("a fault could not be counted")
