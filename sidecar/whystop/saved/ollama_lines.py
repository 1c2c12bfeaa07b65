"""Ollama's streams have no id and no opening event, so only a last line can show where its stream began."""

from collections.abc import Iterable, Iterator
from datetime import datetime

from whystop.wire.decoding import Decoder, Shape
from whystop.wire.limits import UnreadableError

NEW_STREAM = b"<another stream>"  # stands in for a document
_MOST_HELD = 200_000  # lines, which is more than any model writes in one answer
_CLOCK_SLACK = 0.05  # seconds


class _Line(Shape):
    done: bool | None = None
    created_at: datetime | None = None
    total_duration: int | None = None  # nanoseconds, since the request came
    eval_count: int | None = None


_decode = Decoder(_Line).decode
_Placed = tuple[str, bytes]


def with_stream_starts(documents: Iterable[_Placed]) -> Iterator[_Placed]:
    """The same documents, with NEW_STREAM wherever a whole stream follows one that was cut."""
    held: list[tuple[_Placed, _Line]] = []
    for placed in documents:
        line = _line_in(placed[1]) if b'"done"' in placed[1] else None
        if line and not line.done and len(held) < _MOST_HELD:
            held.append((placed, line))
            continue
        if held:
            start = _start_of_stream([each for _, each in held], line) if line and line.done else 0
            yield from (earlier for earlier, _ in held[:start])
            if start:
                yield "", NEW_STREAM
            yield from (later for later, _ in held[start:])
            held.clear()
        yield placed
    yield from (placed for placed, _ in held)


def _line_in(document: bytes) -> _Line | None:
    try:
        line = _decode(document)
    except UnreadableError:
        return None
    return None if line.done is None else line


def _start_of_stream(lines: list[_Line], last: _Line) -> int:
    """How many of the lines are older than the call that `last` ends, or more than it had tokens for."""
    by_count = len(lines) - last.eval_count if last.eval_count else 0
    if not (last.created_at and last.total_duration):
        return max(0, by_count)
    began = last.created_at.timestamp() - last.total_duration / 1e9 - _CLOCK_SLACK
    return max(by_count, sum(bool(line.created_at and line.created_at.timestamp() < began) for line in lines))
