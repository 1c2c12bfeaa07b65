"""One direction of a WebSocket, turned into one message on each line. A message of any size passes in slices."""

import zlib
from collections.abc import Iterator
from typing import Any

from whystop.wire.codings import inflate, slices
from whystop.wire.limits import MAX_INFLATED, Fault, UnreadableError

CLOSE = b"\r<close>"  # starts the line that stands for a close frame, as no message can; its code and reason follow

_CLOSE_OPCODE = 8
_NO_CLOSE_CODE = 1005
_LONGEST_CLOSE = 125
_DEFLATE_TRAILER = b"\x00\x00\xff\xff"  # RFC 7692 leaves it off every message


class Unframer:
    __slots__ = ("_close", "_deflated", "_first", "_head", "_inflated", "_inflater", "_left", "_mask")

    def __init__(self) -> None:
        self._head = b""  # an unfinished frame header
        self._first = 0  # the first byte of the current frame
        self._left: int | None = None  # of its payload; None between frames
        self._mask = b""
        self._close = b""
        self._deflated = False
        self._inflater: Any = None
        self._inflated = 0

    def __call__(self, data: bytes) -> Iterator[bytes]:
        try:
            for piece in slices(data):
                yield from self._frames(piece)
        except zlib.error:
            raise UnreadableError(Fault.ENCODING) from None

    def _frames(self, data: bytes) -> Iterator[bytes]:
        data, self._head = self._head + data, b""
        position = 0
        while position < len(data):
            if self._left is None:
                size = self._start_frame(data[position : position + 14])
                if not size:
                    self._head = data[position:]
                    return
                position += size
            assert self._left is not None
            payload = self._unmask(data[position : position + self._left])
            position += len(payload)
            self._left = self._left - len(payload) or None
            opcode = self._first & 0x0F
            if opcode < _CLOSE_OPCODE:
                yield from self._message_part(payload, last=self._left is None and self._first >= 0x80)
            elif opcode == _CLOSE_OPCODE:
                self._close = (self._close + payload)[:_LONGEST_CLOSE]
                if self._left is None:
                    code, reason = int.from_bytes(self._close[:2]) or _NO_CLOSE_CODE, _on_one_line(self._close[2:])
                    yield b"\n%b%d %b\n" % (CLOSE, code, reason)
            else:
                yield b""  # a ping or pong, which still counts as work done

    def _start_frame(self, head: bytes) -> int:
        """Read a frame header and return its size, or 0 if some of it is still to come."""
        if len(head) < 2:
            return 0
        length = head[1] & 0x7F
        mask_start = {126: 4, 127: 10}.get(length, 2)
        size = mask_start + (4 if head[1] & 0x80 else 0)
        if len(head) < size:
            return 0
        self._first = head[0]
        self._left = int.from_bytes(head[2:mask_start]) if mask_start > 2 else length
        self._mask = head[mask_start:size]
        if 0 < self._first & 0x0F < _CLOSE_OPCODE:
            self._deflated, self._inflated = bool(self._first & 0x40), 0
        return size

    def _unmask(self, payload: bytes) -> bytes:
        if not self._mask:
            return payload
        size = len(payload)
        key = self._mask * (size // 4 + 2)
        self._mask = key[size : size + 4]
        return (int.from_bytes(payload) ^ int.from_bytes(key[:size])).to_bytes(size)

    def _message_part(self, payload: bytes, *, last: bool) -> Iterator[bytes]:
        if self._deflated:
            if self._inflater is None:
                self._inflater = zlib.decompressobj(-zlib.MAX_WBITS)
            if self._inflater.eof:  # zlib would hoard whatever follows a final block
                payload = b""
            for piece in inflate(self._inflater, payload + _DEFLATE_TRAILER if last else payload):
                self._inflated += len(piece)
                if self._inflated > MAX_INFLATED:
                    raise UnreadableError(Fault.TOO_LARGE)
                yield _on_one_line(piece)
            if last and self._inflater.eof:
                self._inflater = None
            payload = b""
        yield _on_one_line(payload) + b"\n" * last


def _on_one_line(data: bytes) -> bytes:
    """In JSON a line break can only be white space."""
    return data.replace(b"\n", b" ").replace(b"\r", b" ")
