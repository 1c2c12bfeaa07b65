from collections.abc import Mapping

from whystop.dialects.registry import DIALECTS
from whystop.library.explanation import Explanation, explanation_of
from whystop.library.objects import document_of, unpack
from whystop.saved.response import Reading, Tables, dialect_named
from whystop.stops.facts import Ending
from whystop.stops.table import Table
from whystop.stops.vocabulary import Reason


def explain(
    response: object,
    *,
    status: int | None = None,
    max_tokens: int | None = None,
    dialect: str | None = None,
    reasons: Mapping[str, str] | None = None,
) -> Explanation:
    """Say why a response stopped.

    `response` is a body as bytes or str, a dict, an SDK's object, an httpx or requests response, or a list of a
    stream's events or pieces.
    `max_tokens` is the output limit that was asked for, which shows a truncation that the server calls normal.
    `reasons` maps raw stop values to reasons, ahead of the built-in table.

    Raises NotAResponseError if it is not the response to a generation, and TypeError if it is of another type.
    """
    body, own_status, headers = unpack(response)
    reading = Reading.for_body(body, dialect_named(dialect), status or own_status, headers)
    reading.facts.max_tokens = max_tokens
    reading.feed_all(body)
    return explanation_of(reading.conclude(_tables(reasons)))


class Stream:
    """Reads one streamed response as it arrives, and keeps none of its text. The options are those of `explain`."""

    def __init__(
        self,
        *,
        status: int | None = None,
        max_tokens: int | None = None,
        dialect: str | None = None,
        reasons: Mapping[str, str] | None = None,
    ) -> None:
        self._tables = _tables(reasons)
        self._reading = Reading(dialect_named(dialect), status)
        self._reading.facts.max_tokens = max_tokens
        self._result: Explanation | None = None

    def feed(self, piece: object) -> None:
        """Take the next bytes or text of the body, cut anywhere, or the next event as a dict or an SDK's object."""
        if self._result:
            raise ValueError("the stream is finished")
        if isinstance(piece, str):
            piece = piece.encode(errors="replace")
        if isinstance(piece, bytes | bytearray | memoryview):
            self._reading.feed_all(bytes(piece))
        else:
            self._reading.note_stream()
            self._reading.add(document_of(piece))

    def finish(self, *, broken: bool = False) -> Explanation:
        """Say why the stream stopped. Pass `broken` if the connection failed. Later calls give the same answer."""
        if not self._result:
            reading = self._reading
            reading.facts.streamed |= reading.empty
            ending = Ending.BROKEN if broken else Ending.COMPLETE
            self._result = explanation_of(reading.conclude(self._tables, ending, certain=True))
        return self._result


def _tables(reasons: Mapping[str, str] | None) -> Tables:
    return dict.fromkeys(DIALECTS, Table({raw: Reason(name) for raw, name in reasons.items()})) if reasons else {}
