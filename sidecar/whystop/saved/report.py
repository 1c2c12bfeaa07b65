"""The calls found in files, for a person: a few in full, many as a table."""

from typing import Any

from whystop.analysis.summary import Summary
from whystop.analysis.suspects import Suspects
from whystop.analysis.wording import stop_name
from whystop.saved.findings import Call
from whystop.stops.guidance import MEANINGS
from whystop.text import printable

MAX_IN_FULL = 5


class Report:
    def __init__(self) -> None:
        self._summary = Summary()
        self._suspects = Suspects(time_of=lambda generation: "")
        self._first: list[tuple[str, Call]] = []

    def add(self, file: str, call: Call) -> None:
        self._summary.add(call.generation)
        if len(self._first) < MAX_IN_FULL:
            self._first.append((file, call))
        if call.generation.abnormal:
            self._suspects.add(call.generation, _place_of(file, call))

    def render(self, *, colour: bool) -> str:
        if self._summary.calls <= MAX_IN_FULL:
            return "\n\n".join(_in_full(file, call, colour) for file, call in self._first)
        return "\n\n".join(filter(None, (self._summary.render(colour=colour), self._suspects.render(colour=colour))))


def record_of(file: str, call: Call) -> dict[str, Any]:
    """The fields of a log line, and where the call was found."""
    generation = call.generation
    record = {
        "event": "generation",
        "level": generation.level,
        "place": file + call.place,
        "custom_id": call.custom_id,
        **generation.fields(),
    }
    record["provider"] = generation.origin.provider or None
    return record


def _place_of(file: str, call: Call) -> str:
    return file + call.place + ("" if call.custom_id is None else f" ({call.custom_id})")


def _in_full(file: str, call: Call, colour: bool) -> str:
    generation, stop = call.generation, call.generation.stop
    counts = {
        "in": generation.input_tokens,
        "out": generation.output_tokens,
        "of them reasoning": generation.reasoning_tokens or None,
        "of them in other runs": generation.other_runs_output_tokens,
        "allowed": generation.max_tokens,
    }
    about = (generation.origin.dialect, generation.model, generation.stream and "streamed")
    choices = [stop_name(choice, colour=False) for choice in generation.stops]
    rows = {
        "why": MEANINGS[stop.reason],
        "what to do": generation.guidance,
        "advice": stop.advice,
        "raw value": stop.raw_reason,
        "native value": stop.native_reason,
        "error_type": stop.error_type,
        "error_kind": stop.error_kind,
        "category": generation.refusal_category,
        "stop string": stop.stop_sequence,
        "choices": len(choices) > 1 and "; ".join(choices),
        "call": ", ".join(part for part in (*about, generation.status and f"HTTP {generation.status}") if part),
        "tokens": ", ".join(f"{count:,} {name}" for name, count in counts.items() if count is not None),
        "request id": generation.request_id,
        "unreadable": generation.skipped_events and f"{generation.skipped_events:,} of its events",
    }
    lines = [f"  {name:<13}{printable(text)}" for name, text in rows.items() if text]
    return "\n".join([f"{printable(_place_of(file, call))}: {stop_name(stop, colour=colour)}", *lines])
