from collections.abc import Mapping

from whystop.dialects.registry import DIALECTS, OTHER
from whystop.library.explanation import Explanation, explanation_of
from whystop.library.objects import document_of, request_body, unpack
from whystop.saved.response import SavedBooks, SavedResponse, dialect_named, headers_for
from whystop.stops.facts import Ending
from whystop.stops.table import Table
from whystop.stops.vocabulary import Reason


def explain(
    response: object,
    *,
    request: object = None,
    status: int | None = None,
    max_tokens: int | None = None,
    dialect: str | None = None,
    reasons: Mapping[str, str] | None = None,
) -> Explanation:
    """Say why a response stopped.

    `response` is a body as bytes or str, a dict, an SDK's object, an httpx or requests response, or a list of a
    stream's events or pieces.
    `request` is what was sent, as a dict or as JSON. It lets the answer be held against what was asked for.
    `max_tokens` is the output limit that was asked for, which shows a truncation that the server calls normal.
    `reasons` maps raw stop values to reasons, ahead of the built-in table.

    Raises NotAResponseError if it is not the response to a generation, and TypeError if it is of another type.
    """
    body, own_status, headers, own_request = unpack(response)
    sent = own_request if request is None else request_body(request)
    saved = SavedResponse(
        _books(reasons), dialect_named(dialect), status or own_status, headers_for(body, headers), sent
    )
    saved.feed_all(body)
    saved.facts.max_tokens = max_tokens or saved.facts.max_tokens
    return explanation_of(saved.explained())


class Stream:
    """Reads one streamed response as it arrives, and keeps only its last few KB. The options are `explain`'s."""

    def __init__(
        self,
        *,
        request: object = None,
        status: int | None = None,
        max_tokens: int | None = None,
        dialect: str | None = None,
        reasons: Mapping[str, str] | None = None,
    ) -> None:
        sent = None if request is None else request_body(request)
        self._saved = SavedResponse(_books(reasons), dialect_named(dialect), status, request=sent)
        self._max_tokens = max_tokens
        self._result: Explanation | None = None

    def feed(self, piece: object) -> None:
        """Take the next bytes or text of the body, cut anywhere, or the next event as a dict or an SDK's object."""
        if self._result:
            raise ValueError("the stream is finished")
        if isinstance(piece, str):
            piece = piece.encode(errors="replace")
        if isinstance(piece, bytes | bytearray | memoryview):
            self._saved.feed_all(bytes(piece))
        else:
            self._saved.note_stream()
            self._saved.add(document_of(piece))

    def finish(self, *, broken: bool = False) -> Explanation:
        """Say why the stream stopped. Pass `broken` if the connection failed. Later calls give the same answer."""
        if not self._result:
            facts = self._saved.facts
            facts.streamed |= self._saved.body.empty
            facts.max_tokens = self._max_tokens or facts.max_tokens
            ending = Ending.BROKEN if broken else Ending.COMPLETE
            self._result = explanation_of(self._saved.explained(ending, certain=True))
        return self._result


def _books(reasons: Mapping[str, str] | None) -> SavedBooks:
    if not reasons:
        return SavedBooks({})
    table = Table({raw: Reason(name) for raw, name in reasons.items()})
    return SavedBooks(dict.fromkeys((*DIALECTS, OTHER.name), table))
