"""What SDKs return, turned back into the JSON that it came from. No SDK is imported."""

import json
from base64 import b64encode
from collections.abc import Mapping
from enum import Enum
from typing import Any, NamedTuple

from sidecar.saved.encoding import as_utf8
from sidecar.saved.response import NotAResponseError


class Unpacked(NamedTuple):
    body: bytes
    status: int | None = None
    headers: Mapping[str, str] = {}


def unpack(response: Any) -> Unpacked:
    if isinstance(response, str):
        return Unpacked(response.encode(errors="replace"))
    if isinstance(response, bytes | bytearray | memoryview):
        return Unpacked(b"".join(as_utf8(iter([bytes(response)]))))
    if hasattr(response, "status_code") and isinstance(content := getattr(response, "content", None), bytes):
        return Unpacked(content, response.status_code, response.headers)  # httpx or requests
    if isinstance(response, Mapping) and (metadata := response.get("ResponseMetadata")):  # botocore
        if "body" in response or "stream" in response:
            raise NotAResponseError("botocore has not read this body. Pass what read() gives, or feed a Stream")
        return Unpacked(document_of(response), metadata.get("HTTPStatusCode"), metadata.get("HTTPHeaders", {}))
    return Unpacked(document_of(response))


def document_of(value: Any) -> bytes:
    if not (isinstance(value, Mapping | list | tuple) or hasattr(value, "model_dump")):
        raise TypeError(f"expected bytes, a str, a dict or an SDK's object, not {type(value).__name__}")
    if getattr(value, "type", None) == "chunk":  # OpenAI's stream helper wraps each chunk
        value = value.chunk
    return json.dumps(value, default=_plain, skipkeys=True).encode()


def _plain(value: Any) -> Any:
    if hasattr(value, "model_dump"):
        # Stream helpers repeat the answer so far in every event.
        return value.model_dump(by_alias=True, exclude_none=True, exclude={"snapshot"}, warnings=False)
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, bytes):
        return b64encode(value).decode()
    return value.value if isinstance(value, Enum) else None
