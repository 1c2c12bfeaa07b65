"""One line of a batch result file: OpenAI, Anthropic, Gemini or Vertex."""

import json
from contextlib import suppress
from typing import Any

from msgspec import Raw

from whystop.dialects import anthropic, gemini
from whystop.dialects.base import Dialect
from whystop.dialects.registry import OTHER
from whystop.record import Generation, generation_of
from whystop.saved.response import NotAResponseError, SavedBooks, SavedResponse, load_json, origin_of
from whystop.stops.facts import Facts
from whystop.stops.vocabulary import Advice, Detail, ErrorKind, Reason, Stop
from whystop.wire.decoding import ABSENT, Decoder, Shape
from whystop.wire.limits import UnreadableError

# Requests that the batch never ran. No API has a stop value for these.
_NEVER_RAN = {
    **{name: Stop(Reason.CANCELLED, name, Detail.PROVIDER) for name in ("canceled", "batch_cancelled")},
    **{
        name: Stop(Reason.ERROR, name, Detail.TIMEOUT, Advice.RETRY, error_type=name, error_kind=ErrorKind.TIMEOUT)
        for name in ("expired", "batch_expired")
    },
}
# Google's batches give an error's status as a gRPC number.
_GRPC_NAMES = """CANCELLED UNKNOWN INVALID_ARGUMENT DEADLINE_EXCEEDED NOT_FOUND ALREADY_EXISTS PERMISSION_DENIED
    RESOURCE_EXHAUSTED FAILED_PRECONDITION ABORTED OUT_OF_RANGE UNIMPLEMENTED INTERNAL UNAVAILABLE DATA_LOSS
    UNAUTHENTICATED"""
_GRPC_STATUSES = dict(enumerate(_GRPC_NAMES.split(), 1))


class _Http(Shape):
    status_code: int | None = None
    request_id: str | None = None
    body: Raw = ABSENT
    candidates: Raw = ABSENT  # Gemini's response stands here itself
    usageMetadata: Raw = ABSENT


class _Result(Shape):
    type: str | None = None
    message: Raw = ABSENT
    error: Any = None


class Line(Shape):
    custom_id: str | int | None = None
    key: str | int | None = None  # Gemini
    response: _Http | None = None
    result: _Result | None = None  # Anthropic
    error: Any = None
    status: Any = None  # Vertex
    request: Raw = ABSENT  # Vertex
    type: Any = None  # only events have these two
    event_type: Any = None

    @property
    def name(self) -> str | None:
        name = self.key if self.custom_id is None else self.custom_id
        return None if name is None else str(name)


class _GoogleLine(Shape):
    response: Raw = ABSENT


_decode_line = Decoder(Line).decode
_decode_google_line = Decoder(_GoogleLine).decode


def parse_line(document: bytes) -> Line | None:
    """The batch line, if the document is one."""
    try:
        line = _decode_line(document)
    except UnreadableError:
        return None
    wraps = line.custom_id is not None or line.key is not None or bool(line.request)
    if not wraps and (http := line.response):  # Code Assist wraps each of Gemini's events in the same way
        wraps = bool(line.error or line.status or not (http.candidates or http.usageMetadata))
    return line if wraps and not (line.type or line.event_type) else None


def read_line(line: Line, document: bytes, dialect: Dialect | None, books: SavedBooks) -> Generation:
    http = line.response or _Http()
    if line.result:
        dialect = dialect or anthropic.MESSAGES
    if name := _why_it_never_ran(line):
        return _never_ran(name, dialect or OTHER)
    if line.custom_id is None and (line.error or line.status):
        dialect = dialect or gemini.GENERATE
    has_status = http.status_code and (http.status_code >= 400 or not line.error)
    response = SavedResponse(books, dialect, http.status_code if has_status else None, request=bytes(line.request))
    response.request_id = http.request_id
    for body in _bodies_of(line, document):
        response.add(body)
    return response.explained()


def _why_it_never_ran(line: Line) -> str | None:
    name = line.result.type if line.result else line.error.get("code") if isinstance(line.error, dict) else None
    return name if isinstance(name, str) and name in _NEVER_RAN else None


def _bodies_of(line: Line, document: bytes) -> list[bytes]:
    http, result = line.response, line.result
    if result and (result.error or result.type == "errored"):
        return [_error_body(result.error)]
    if result and result.message:
        return [bytes(result.message)]
    errors = [_error_body(line.error or line.status)] if line.error or line.status else []
    if http and (http.status_code or 0) >= 400:
        body = bytes(http.body)
        return [_error_body(load_json(body)) if body.startswith(b'"') else body, *errors]
    if errors or http:
        return errors or [bytes((http and http.body) or _decode_google_line(document).response)]
    raise NotAResponseError("this batch line has no result. Is this the input file of the batch?")


def _never_ran(name: str, dialect: Dialect) -> Generation:
    return generation_of(origin_of(dialect), Facts(), (_NEVER_RAN[name],), timed=False)


def _error_body(error: object) -> bytes:
    """Vertex gives a sentence, which may end in the error as JSON. Azure puts the error in place of a message."""
    if isinstance(error, dict) and isinstance(error.get("message"), dict) and not error.get("code"):
        error = error["message"]
    if isinstance(error, str) and "{" in error:
        with suppress(NotAResponseError):
            error = load_json(error[error.index("{") :].encode(errors="replace"))
    if isinstance(error, dict) and isinstance(error.get("error"), dict):
        error = error["error"]
    if not isinstance(error, dict) or not any(error.values()):
        error = {"message": error or "failed"}
    if isinstance(code := error.get("code"), int) and code in _GRPC_STATUSES:
        error.setdefault("status", _GRPC_STATUSES[code])
    return json.dumps({"error": error}).encode()
