from collections.abc import Mapping
from contextlib import suppress

from whystop.dialects.failures import failure_of, read_error_body, read_error_headers
from whystop.dialects.registry import DIALECTS, OTHER
from whystop.library.exceptions import Breakdown, Held, Rejection, read_exception
from whystop.library.explanation import Explanation, explanation_of
from whystop.library.objects import TEXT, as_bytes, document_of, error_body, request_body, unpack
from whystop.saved.response import NotAResponseError, SavedBooks, SavedResponse, dialect_named, headers_for
from whystop.stops.facts import Ending
from whystop.stops.failure import Failure
from whystop.stops.table import Table
from whystop.stops.vocabulary import Reason
from whystop.wire.limits import UnreadableError

_SUCCESS = 200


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

    `response` is a body as bytes or str, a dict, an SDK's object, an httpx or requests response, a list of a
    stream's events or pieces, a result of LangChain, pydantic-ai or LiteLLM, or an exception that any of them raised.
    `request` is what was sent, as a dict or as JSON. It lets the answer be held against what was asked for.
    `max_tokens` is the output limit that was asked for, which shows a truncation that the server calls normal.
    `reasons` maps raw stop values to reasons, ahead of the built-in table.

    Raises NotAResponseError if it is not the response to a generation, and TypeError if it is of another type.
    """
    if isinstance(response, BaseException):
        found = read_exception(response)
        if not isinstance(found, Held):
            return _failed_call(found, SavedResponse(_books(reasons), dialect_named(dialect)))
        response = found.response
    body, own_status, headers, own_request, framework = unpack(response)
    sent = own_request if request is None else request_body(request)
    saved = SavedResponse(
        _books(reasons), dialect_named(dialect), status or own_status, headers_for(body, headers), sent
    )
    saved.feed_all(body)
    saved.facts.max_tokens = max_tokens or saved.facts.max_tokens
    return explanation_of(saved.explained(), framework)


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
        self._failure: Rejection | Breakdown | None = None
        self._result: Explanation | None = None

    def feed(self, piece: object) -> None:
        """Take the next bytes or text of the body, cut anywhere, the next event, or the exception that ended it."""
        if self._result:
            raise ValueError("the stream is finished")
        if isinstance(piece, TEXT):
            self._saved.feed_all(as_bytes(piece))
        elif isinstance(piece, BaseException):
            # Any other exception came after the events, which have already said all that it holds.
            with suppress(NotAResponseError):
                found = read_exception(piece)
                self._failure = None if isinstance(found, Held) else found
        else:
            self._saved.note_stream()
            self._saved.add(document_of(piece))

    def finish(self, *, broken: bool = False) -> Explanation:
        """Say why the stream stopped. Pass `broken` if the connection failed. Later calls give the same answer."""
        if not self._result and self._failure:
            self._result = _failed_call(self._failure, self._saved)
        if not self._result:
            facts = self._saved.facts
            facts.streamed |= self._saved.body.empty
            facts.max_tokens = self._max_tokens or facts.max_tokens
            ending = Ending.BROKEN if broken else Ending.COMPLETE
            self._result = explanation_of(self._saved.explained(ending, certain=True))
        return self._result


def _failed_call(failure: Rejection | Breakdown, saved: SavedResponse) -> Explanation:
    """`saved` holds whatever came before the failure."""
    facts = saved.facts
    has_begun = facts.streamed or not saved.body.empty
    if isinstance(failure, Breakdown):
        facts.answered = has_begun or failure.answered
        if not facts.answered:
            facts.fail(Failure((failure.cause,)))
        ending = Ending.STALLED if failure.cause == "timeout" else Ending.BROKEN
        return explanation_of(saved.explained(ending, certain=True))
    facts.status = _SUCCESS if has_begun else failure.status or _SUCCESS
    read_error_headers(facts, headers_for(b"", failure.headers))
    body = error_body(failure.body)
    try:
        read_error_body(facts, body)
    except UnreadableError:
        facts.fail(failure_of(body.decode(errors="replace")))
    return explanation_of(saved.explained(certain=True))


def _books(reasons: Mapping[str, str] | None) -> SavedBooks:
    if not reasons:
        return SavedBooks({})
    table = Table({raw: Reason(name) for raw, name in reasons.items()})
    return SavedBooks(dict.fromkeys((*DIALECTS, OTHER.name), table))
