"""Events to bytes: SSE, NDJSON, a JSON array and AWS event-stream frames."""

import json
import struct
import zlib
from collections.abc import Callable
from dataclasses import dataclass

from whystop.mock.answer import Json

_AWS_STRING_HEADER = 7


@dataclass(frozen=True)
class Framing:
    content_type: str
    encode: Callable[[Json], bytes]
    opener: bytes = b""
    separator: bytes = b""
    closer: bytes = b""


def dump(document: Json) -> bytes:
    return json.dumps(document, separators=(",", ":")).encode()


def sse(name_field: str | None = None, closer: bytes = b"") -> Framing:
    def encode(event: Json) -> bytes:
        name = f"event: {event[name_field]}\n".encode() if name_field else b""
        return name + b"data: " + dump(event) + b"\n\n"

    return Framing("text/event-stream", encode, closer=closer)


def ndjson(content_type: str) -> Framing:
    return Framing(content_type, lambda event: dump(event) + b"\n")


JSON_ARRAY = Framing("application/json", lambda event: json.dumps(event, indent=2).encode(), b"[", b",\r\n", b"]")


def aws_frame(headers: dict[str, str], payload: bytes) -> bytes:
    packed = b"".join(
        bytes([len(name)]) + name.encode() + struct.pack(">BH", _AWS_STRING_HEADER, len(value)) + value.encode()
        for name, value in headers.items()
    )
    # The total counts the two lengths and the two checksums, four bytes each.
    prelude = _with_checksum(struct.pack(">II", 16 + len(packed) + len(payload), len(packed)))
    return _with_checksum(prelude + packed + payload)


def _with_checksum(data: bytes) -> bytes:
    return data + struct.pack(">I", zlib.crc32(data))
