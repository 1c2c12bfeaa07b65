"""Error objects: reading the provider's, and writing our own in the shape that the caller's SDK expects."""

from typing import Any

from whystop.stops.facts import Facts, Failure, is_code
from whystop.text import clip
from whystop.wire.decoding import Decoder, Shape

_MAX_NAME = 64


def failure_of(error: object) -> Failure | None:
    """Only an error's codes are kept: its message can quote the prompt or the key."""
    if not isinstance(error, dict):
        return Failure() if error else None
    if not any(error.values()):  # some servers send a blank error with every success
        return None
    fields = [error.get(name) for name in ("code", "status", "type")]
    names = tuple(clip(field, _MAX_NAME) for field in fields if isinstance(field, str) and is_code(field))
    statuses = map(_status_in, (*fields, error.get("http_status_code")))
    return Failure(names, next(filter(None, statuses), None))


def _status_in(field: object) -> int | None:
    if isinstance(field, str) and len(field) == 3 and field.isdecimal():
        field = int(field)
    return field if isinstance(field, int) and 400 <= field < 600 else None


class _ErrorBody(Shape):
    error: Any = None
    code: Any = None
    status: Any = None
    type: Any = None


_decode = Decoder(_ErrorBody).decode


def read_error_body(facts: Facts, document: bytes) -> None:
    """An error whose fields may be nested under `error` or flat."""
    body = _decode(document)
    flat = {"code": body.code, "status": body.status, "type": None if body.type == "error" else body.type}
    if nested := failure_of(body.error):
        facts.fail(Failure(nested.names, nested.status or _status_in(body.status)))
    facts.fail(failure_of(flat) or Failure())


def openai_envelope(status: int, code: str, message: str) -> dict[str, Any]:
    kind = "server_error" if status >= 500 else "invalid_request_error"
    return {"error": {"message": message, "type": kind, "code": code}}


def anthropic_envelope(status: int, code: str, message: str) -> dict[str, Any]:
    kinds = {400: "invalid_request_error", 403: "permission_error", 404: "not_found_error", 504: "timeout_error"}
    return {"type": "error", "error": {"type": kinds.get(status, "api_error"), "message": message}}


def google_envelope(status: int, code: str, message: str) -> dict[str, Any]:
    kinds = {400: "INVALID_ARGUMENT", 403: "PERMISSION_DENIED", 404: "NOT_FOUND", 504: "DEADLINE_EXCEEDED"}
    return {"error": {"code": status, "message": message, "status": kinds.get(status, "UNAVAILABLE")}}


def flat_envelope(status: int, code: str, message: str) -> dict[str, Any]:
    return {"message": message, "code": code}
