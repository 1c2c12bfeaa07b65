"""What SDKs return, turned back into the JSON that it came from. No SDK is imported."""

import json
from base64 import b64encode
from collections.abc import Mapping
from contextlib import suppress
from enum import Enum
from typing import Any, NamedTuple

from whystop.library.frameworks import completion_of, event_of, field
from whystop.saved.encoding import as_utf8, dedented
from whystop.saved.response import NotAResponseError, load_json

TEXT = (str, bytes, bytearray, memoryview)
_FIELDS = (b"data:", b"event:", b"id:", b"retry:", b":")


class Unpacked(NamedTuple):
    body: bytes
    status: int | None = None
    headers: Mapping[str, str] = {}
    request: bytes | None = None
    framework: str | None = None


def unpack(response: Any) -> Unpacked:
    if isinstance(response, TEXT):
        return Unpacked(b"".join(dedented(as_utf8(iter([as_bytes(response)])))))
    if isinstance(response, list | tuple) and response and all(isinstance(item, TEXT) for item in response):
        return unpack(_joined([as_bytes(item) for item in response]))
    if hasattr(response, "status_code") and isinstance(content := getattr(response, "content", None), bytes):
        return Unpacked(content, response.status_code, response.headers, _request_of(response))  # httpx or requests
    if isinstance(response, Mapping) and (metadata := response.get("ResponseMetadata")):  # botocore
        if "body" in response or "stream" in response:
            raise NotAResponseError("botocore has not read this body. Pass what read() gives, or feed a Stream")
        return Unpacked(document_of(response), metadata.get("HTTPStatusCode"), metadata.get("HTTPHeaders", {}))
    response = getattr(response, "_raw_response", None) or response  # where instructor's manual says to look
    if completion := completion_of(response):
        return Unpacked(document_of(completion.document), framework=completion.framework)
    return Unpacked(document_of(response))


def error_body(body: object) -> bytes:
    """SDKs keep the whole body of an error, or the error inside it, or only its message."""
    if isinstance(body, TEXT):
        return as_bytes(body)
    return document_of({"error": field(body, "error") or body})


def _request_of(response: Any) -> bytes | None:
    # httpx raises where a response has no request, or the request's body was streamed.
    with suppress(RuntimeError, AttributeError):
        sent = getattr(response.request, "body", None) or response.request.content
        return as_bytes(sent) if isinstance(sent, TEXT) else None
    return None


def request_body(request: Any) -> bytes:
    """The body that was sent, or the arguments of an SDK's method, which mostly have the same names."""
    if isinstance(request, TEXT):
        return as_bytes(request)
    if isinstance(request, Mapping):
        request = {**request, **(request.get("extra_body") or {})}
        # Google's SDK gathers the body's settings under `config`.
        if config := load_json(document_of(request.get("config") or {})):
            request = {**request, **config, "generationConfig": config}
        # OpenAI's and Anthropic's `parse` take a class, for which they ask for JSON.
        if any(isinstance(request.get(name), type) for name in ("response_format", "text_format", "output_format")):
            wanted = {"type": "json_schema"}
            request = {**request, "response_format": wanted, "output_format": wanted, "text": {"format": wanted}}
    return document_of(request)


def document_of(value: Any) -> bytes:
    if not (isinstance(value, Mapping | list | tuple) or hasattr(value, "model_dump")):
        raise TypeError(f"expected bytes, a str, a dict or an SDK's object, not {type(value).__name__}")
    value = [_unwrapped(item) for item in value] if isinstance(value, list | tuple) else _unwrapped(value)
    return json.dumps(value, default=_plain, skipkeys=True).encode()


def _unwrapped(event: Any) -> Any:
    """OpenAI's stream helper wraps each chunk, and frameworks have their own."""
    kind = field(event, "type")
    return (field(event, "chunk") if kind == "chunk" else event_of(event, kind)) or event


def as_bytes(text: str | bytes | bytearray | memoryview) -> bytes:
    return text.encode(errors="replace") if isinstance(text, str) else bytes(text)


def _joined(pieces: list[bytes]) -> bytes:
    """The pieces are events as JSON, lines without their breaks, or a body cut anywhere."""
    filled = [piece for piece in map(bytes.strip, pieces) if piece]
    if len(filled) > 1:
        with suppress(ValueError, TypeError, RecursionError):
            events = [piece if piece == b"[DONE]" else document_of(load_json(piece)) for piece in filled]
            return b"".join(b"data: %s\n\n" % event for event in events)
    are_lines = all(piece.startswith(_FIELDS) for piece in filled) and not any(b"\n" in piece for piece in pieces)
    return (b"\n" if are_lines else b"").join(pieces)


def _plain(value: Any) -> Any:
    if hasattr(value, "model_dump") and not isinstance(value, type):
        # Stream helpers repeat the answer so far in every event.
        return value.model_dump(by_alias=True, exclude_none=True, exclude={"snapshot"}, warnings=False)
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, bytes):
        return b64encode(value).decode()
    return value.value if isinstance(value, Enum) else None
