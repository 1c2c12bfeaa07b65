"""Reads a provider's error object. The shapes mix freely behind gateways, so all dialects share this."""

from collections.abc import Iterator, Mapping
from typing import Any

from whystop.stops.choice import MAX_VALUE_LENGTH
from whystop.stops.facts import Facts
from whystop.stops.failure import Failure
from whystop.wire.decoding import Decoder, Shape

MAX_MESSAGE = 2048
_MAX_DETAILS = 8
_SUCCESS_CODES = ("0", "200", "ok", "success")
_CODE_FIELDS = ("code", "error_type", "error_code", "reason")
_MESSAGE_FIELDS = ("message", "Message", "msg", "detail", "error_msg", "raw")
_NESTED_FIELDS = ("metadata", "details", "innererror", "detail")


def failure_of(error: object) -> Failure | None:
    if not error:
        return None
    if not isinstance(error, dict):
        return Failure(message=error[:MAX_MESSAGE] if isinstance(error, str) else "")
    if not any(error.values()):  # some servers send a blank error with every success
        return None
    fields = [error.get(name) for name in ("code", "status", "type")]
    names = tuple(field[:MAX_VALUE_LENGTH] for field in fields if field and isinstance(field, str))
    statuses = map(_status_in, (*fields, error.get("http_status_code"), error.get("status_code")))
    parts = [error, *_nested_parts(error)]
    hints = [part.get(name) for part in parts for name in _CODE_FIELDS]
    messages = [part.get(name) for part in parts for name in _MESSAGE_FIELDS]
    return Failure(
        names,
        next(filter(None, statuses), None),
        tuple(str(hint)[:MAX_VALUE_LENGTH] for hint in hints if type(hint) in (str, int) and hint not in names),
        " ".join(text[:MAX_MESSAGE] for text in (*_quota_names(parts), *messages) if isinstance(text, str))[
            :MAX_MESSAGE
        ],
    )


def _nested_parts(error: dict[str, Any]) -> Iterator[dict[str, Any]]:
    for name in _NESTED_FIELDS:
        value = error.get(name)
        # A list under `detail` is a validator's, and quotes the request.
        items = value[:_MAX_DETAILS] if isinstance(value, list) and name != "detail" else [value]
        yield from (item for item in items if isinstance(item, dict))


def _quota_names(parts: list[dict[str, Any]]) -> Iterator[object]:
    """Google words every quota alike. Only its name says whether it lasts a minute or a day."""
    for part in parts:
        if isinstance(violations := part.get("violations"), list):
            yield from (each.get("quotaId") for each in violations[:_MAX_DETAILS] if isinstance(each, dict))


def _status_in(field: object) -> int | None:
    if isinstance(field, str) and len(field) == 3 and field.isdecimal():
        field = int(field)
    return field if isinstance(field, int) and 400 <= field < 600 else None


class BaseResponse(Shape):
    """MiniMax says here, under a 200, whether the call failed."""

    status_code: int | None = None
    status_msg: str | None = None


def failure_in(base: BaseResponse | None) -> Failure | None:
    return (
        failure_of({"code": str(base.status_code), "message": base.status_msg}) if base and base.status_code else None
    )


class _ErrorBody(Shape):
    error: Any = None
    errors: Any = None  # Cloudflare
    base_resp: BaseResponse | None = None
    # Where the error is not nested
    code: Any = None
    status: Any = None
    type: Any = None
    error_type: Any = None
    error_code: Any = None
    message: Any = None
    Message: Any = None
    msg: Any = None
    error_msg: Any = None
    detail: Any = None


_decode = Decoder(_ErrorBody).decode


def read_error_body(facts: Facts, document: bytes) -> None:
    """An error whose fields may be nested under `error` or flat."""
    body = _decode(document)
    flat = {name: getattr(body, name) for name in body.__struct_fields__}
    if body.type == "error":
        del flat["type"]
    facts.fail(failure_of(body.error))
    facts.fail(failure_of(body.errors[0]) if body.errors and isinstance(body.errors, list) else None)
    facts.fail(failure_in(body.base_resp))
    facts.fail(failure_of(flat) or Failure())


def read_bare_error(facts: Facts, document: bytes) -> None:
    """Baidu and some gateways answer 200 with only a code and a message."""
    body = _decode(document)
    code, message = body.error_code or body.code, body.error_msg or body.msg or body.message
    if code and str(code).lower() not in _SUCCESS_CODES and isinstance(message, str):
        read_error_body(facts, document)


def read_error_headers(facts: Facts, headers: Mapping[str, str]) -> None:
    facts.should_retry = {"true": True, "false": False}.get(headers.get("x-should-retry", "").lower())
    if error_type := headers.get("x-amzn-errortype"):
        facts.fail(failure_of({"type": error_type.partition(":")[0]}))
