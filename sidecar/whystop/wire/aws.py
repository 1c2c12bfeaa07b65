"""AWS event-stream frames. The name of an event is in a frame header, so each becomes `{name: payload}`."""

import json
import struct
import zlib
from functools import lru_cache

from whystop.wire.document import TOO_LARGE, Document
from whystop.wire.limits import KB, Fault, UnreadableError

_PRELUDE = struct.Struct(">III")  # total length, length of the headers, CRC of those two
_CRC_SIZE = 4
_MAX_HEADERS = 4 * KB
_FIXED_VALUE_SIZES = {0: 0, 1: 0, 2: 1, 3: 2, 4: 4, 5: 8, 8: 8, 9: 16}  # other types state their size


class FrameFramer:
    __slots__ = ("_frame", "_lost", "_prelude", "_size")
    streams = True
    has_stray_text = False

    def __init__(self) -> None:
        self._prelude = b""
        self._size = 0  # of the frame that is being collected
        self._frame = Document(abridge=False)
        self._lost = False

    @property
    def cut(self) -> bool:
        return bool(self._prelude or self._size)

    def feed(self, data: bytes) -> list[bytes]:
        if self._lost:
            raise UnreadableError(Fault.INVALID)
        data, self._prelude = self._prelude + data, b""
        documents = []
        position = 0
        while position < len(data):
            if not self._size:
                if len(data) - position < _PRELUDE.size:
                    self._prelude = data[position:]
                    break
                size, _, crc = _PRELUDE.unpack_from(data, position)
                if size < _PRELUDE.size + _CRC_SIZE or crc != zlib.crc32(data[position : position + 8]):
                    self._lost = True  # with no length there is no finding the next frame
                    break
                self._size = size
            end = position + self._size - self._frame.size
            self._frame.add(data[position:end])
            position = end
            if self._frame.size == self._size:
                self._size = 0
                documents.append(_document_of(self._frame.take()))
        return documents

    def close(self) -> list[bytes]:
        if self._lost:
            raise UnreadableError(Fault.INVALID)
        return []


def _document_of(frame: bytes) -> bytes:
    if frame == TOO_LARGE:
        return frame
    headers_size = _PRELUDE.unpack_from(frame)[1]
    if headers_size > _MAX_HEADERS or zlib.crc32(frame[:-_CRC_SIZE]) != int.from_bytes(frame[-_CRC_SIZE:]):
        return b""
    payload_start = _PRELUDE.size + headers_size
    opening, is_error = _opening(frame[_PRELUDE.size : payload_start])
    payload = frame[payload_start:-_CRC_SIZE] or b"{}"
    if is_error:  # its payload need not be JSON
        return b"%s%s}}" % (opening, json.dumps(payload.decode(errors="replace")).encode())
    return opening and b"%s%s}" % (opening, payload)


@lru_cache(maxsize=64)
def _opening(raw_headers: bytes) -> tuple[bytes, bool]:
    """How the frame's document starts, which is nothing if its headers are malformed, and whether it is an error."""
    headers = {}
    try:
        while raw_headers:
            name_end = 1 + raw_headers[0]
            name, kind, rest = raw_headers[1:name_end], raw_headers[name_end], raw_headers[name_end + 1 :]
            size = _FIXED_VALUE_SIZES.get(kind)
            if size is None:
                size, rest = int.from_bytes(rest[:2]), rest[2:]
            headers[name], raw_headers = rest[:size].decode(errors="replace"), rest[size:]
    except IndexError:
        return b"", False
    if headers.get(b":message-type", "event") == "event":
        return b"{%s:" % json.dumps(headers.get(b":event-type", "")).encode(), False
    kind_of_error = headers.get(b":exception-type") or headers.get(b":error-code") or "exception"
    return b'{"error":{"type":%s,"message":' % json.dumps(kind_of_error).encode(), True
