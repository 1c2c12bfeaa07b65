"""One line of a batch result file: OpenAI, Anthropic, Gemini or Vertex."""

import json
from contextlib import suppress
from typing import Any

import msgspec
from msgspec import Raw

from whystop.dialects import anthropic, gemini, openai_chat
from whystop.dialects.base import Dialect
from whystop.dialects.registry import OTHER
from whystop.record import Generation, generation_of
from whystop.saved.response import NotAResponseError, Reading, Tables, load_json, origin_of, read_stopped
from whystop.stops.facts import Facts
from whystop.stops.vocabulary import Reason, Stop
from whystop.wire.decoding import Shape
from whystop.wire.limits import UnreadableError

# Requests that the batch never ran. No API has a stop value for these.
_NEVER_RAN = {
    **{name: Stop(Reason.CANCELLED, name, "provider") for name in ("canceled", "batch_cancelled")},
    **{name: Stop(Reason.ERROR, name, "timeout", "retry", error_type=name) for name in ("expired", "batch_expired")},
}
# Google's batches give an error's status as a gRPC number.
_GRPC_NAMES = """CANCELLED UNKNOWN INVALID_ARGUMENT DEADLINE_EXCEEDED NOT_FOUND ALREADY_EXISTS PERMISSION_DENIED
    RESOURCE_EXHAUSTED FAILED_PRECONDITION ABORTED OUT_OF_RANGE UNIMPLEMENTED INTERNAL UNAVAILABLE DATA_LOSS
    UNAUTHENTICATED"""
_GRPC_STATUSES = dict(enumerate(_GRPC_NAMES.split(), 1))
_ABSENT = Raw()


class _Http(Shape):
    status_code: int | None = None
    request_id: str | None = None
    body: Raw = _ABSENT
    candidates: Raw = _ABSENT  # Gemini's response stands here itself
    usageMetadata: Raw = _ABSENT


class _Result(Shape):
    type: str | None = None
    message: Raw = _ABSENT
    error: Any = None


class Line(Shape):
    custom_id: str | int | None = None
    key: str | int | None = None  # Gemini
    response: _Http | None = None
    result: _Result | None = None  # Anthropic
    error: Any = None
    status: Any = None  # Vertex
    request: Raw = _ABSENT  # Vertex
    type: Any = None  # only events have these two
    event_type: Any = None

    @property
    def name(self) -> str | None:
        name = self.key if self.custom_id is None else self.custom_id
        return None if name is None else str(name)


class _GoogleLine(Shape):
    response: Raw = _ABSENT


_decode_line = msgspec.json.Decoder(Line, strict=False).decode
_decode_google_line = msgspec.json.Decoder(_GoogleLine).decode


def parse_line(document: bytes) -> tuple[Line | None, bytes]:
    """The batch line, if the document is one, and the document as strict JSON."""
    try:
        line = _decode_line(document)
    except msgspec.ValidationError:
        return None, document
    except (ValueError, RecursionError, msgspec.DecodeError):
        # Python's own writer lets NaN and half a surrogate pair through.
        document = json.dumps(load_json(document), ensure_ascii=False).encode(errors="replace")
        try:
            line = _decode_line(document)
        except (RecursionError, msgspec.DecodeError):
            return None, document
    wraps = line.custom_id is not None or line.key is not None or bool(line.request)
    if not wraps and (http := line.response):  # Code Assist wraps each of Gemini's events in the same way
        wraps = bool(line.error or line.status or not (http.candidates or http.usageMetadata))
    return line if wraps and not (line.type or line.event_type) else None, document


def read_line(line: Line, document: bytes, dialect: Dialect | None, tables: Tables) -> Generation:
    http, result = line.response, line.result
    if result and (result.error or result.type == "errored"):
        reading = Reading(dialect or anthropic.MESSAGES)
        reading.add(_error_body(_as_object(result.error)))
    elif result and (result.message or result.type in _NEVER_RAN):
        if result.type in _NEVER_RAN:
            return _never_ran(result.type, dialect or anthropic.MESSAGES)
        body, dialect = bytes(result.message), dialect or anthropic.MESSAGES
        if generation := read_stopped(body, dialect, tables):
            return generation
        reading = Reading(dialect)
        reading.add(body)
    elif http and http.status_code and (http.status_code >= 400 or not line.error):
        body, status, request_id = bytes(http.body), http.status_code, http.request_id
        is_chat = status == 200 and b'"chat.completion"' in body
        if is_chat and (generation := read_stopped(body, dialect or openai_chat.CHAT, tables, status, request_id)):
            return generation
        reading = Reading(dialect, status)
        reading.request_id = request_id
        if status >= 400 and body.startswith(b'"'):
            body = _error_body(_as_object(load_json(body)))
        reading.add(body)
        if line.error:
            reading.add(_error_body(_as_object(line.error)))
    elif error := line.error or line.status:
        error = _as_object(error)
        if isinstance(code := error.get("code"), str) and code in _NEVER_RAN:
            return _never_ran(code, dialect or OTHER)
        if isinstance(code, int) and code in _GRPC_STATUSES:
            error.setdefault("status", _GRPC_STATUSES[code])
        reading = Reading(dialect or (gemini.GENERATE if line.custom_id is None else None))
        reading.add(_error_body(error))
    elif http:
        body = bytes(http.body or _decode_google_line(document).response)
        if not line.request and (generation := read_stopped(body, dialect or gemini.GENERATE, tables)):
            return generation
        reading = Reading(dialect)
        reading.add(body)
    else:
        raise NotAResponseError("this batch line has no result. Is this the input file of the batch?")
    if line.request:
        with suppress(UnreadableError):
            reading.dialect.read_request(reading.facts, bytes(line.request))
    return reading.conclude(tables)


def _never_ran(name: str, dialect: Dialect) -> Generation:
    return generation_of(origin_of(dialect), Facts(), (_NEVER_RAN[name],), timed=False)


def _error_body(error: dict[str, Any]) -> bytes:
    return json.dumps({"error": error}).encode()


def _as_object(error: object) -> dict[str, Any]:
    """Vertex gives a sentence, which may end in the error as JSON. Azure puts the error in place of a message."""
    if isinstance(error, dict) and isinstance(error.get("message"), dict) and not error.get("code"):
        error = error["message"]
    if isinstance(error, str):
        with suppress(ValueError, RecursionError):
            error = json.loads(error[error.index("{") :])
    if isinstance(error, dict) and isinstance(error.get("error"), dict):
        error = error["error"]
    return error if isinstance(error, dict) and any(error.values()) else {"message": "failed"}
