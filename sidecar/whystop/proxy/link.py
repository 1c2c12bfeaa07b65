"""One connection to an upstream.

aiohttp opens and pools it, and aiohttp's parser reads it. We take each piece straight from that parser: a client
session would add headers, replay requests, lose buffered bytes on an error and wake a task for every piece.
"""

import asyncio
import re
import socket
import sys
from collections.abc import Callable
from time import monotonic
from typing import Any, Protocol

from aiohttp import StreamReader
from aiohttp.client_proto import ResponseHandler
from aiohttp.http import HttpResponseParser, RawResponseMessage

from whystop.proxy import transports
from whystop.proxy.listening import MAX_HEADER_SIZE, MAX_HEADERS

if sys.platform == "darwin":
    _KEEPALIVE_OPTION = socket.TCP_KEEPALIVE
else:
    _KEEPALIVE_OPTION = socket.TCP_KEEPIDLE

_BLANK_LINE = re.compile(rb"\n\r?\n")
_TLS_RECORD = 16 * 1024
_NO_BODY = (204, 304)
_KEEPALIVE_SECONDS = 60  # a long call can be silent for longer than a NAT remembers a connection


class Receiver(Protocol):
    def on_response(self, head: RawResponseMessage | None, data: bytes, *, last: bool) -> None:
        """The head if it is new, and body bytes. An interim head comes alone."""

    def on_broken(self, cause: str) -> None: ...


class _NoFlowControl:
    """Stands in for the protocol that the parser's buffer would pause and resume. We pause the socket ourselves."""

    def resume_reading(self, resume_parser: bool = True) -> None:
        pass


_NO_FLOW_CONTROL: Any = _NoFlowControl()


class _Pieces(StreamReader):
    """What the parser's buffer becomes. It is called three times for each HTTP chunk, so it does the least it can."""

    __slots__ = ()
    begin_http_chunk_receiving = end_http_chunk_receiving = tuple  # type: ignore[assignment]  # a no-op in C

    def feed_data(self, data: bytes, size: int = 0) -> bool:
        self._buffer.append(data)
        return False

    def take(self) -> bytes:
        data = b"".join(self._buffer)
        self._buffer.clear()
        return data


def _end_of_head(data: bytes) -> int:
    if data[0] in b"\r\n":  # the blank line may have begun in the last piece
        return 1
    blank = _BLANK_LINE.search(data)
    return blank.end() if blank else len(data)


class Link(ResponseHandler):
    def __init__(self, loop: asyncio.AbstractEventLoop) -> None:
        super().__init__(loop)
        self.idle_since: float | None = None  # None until it has carried a call
        self.on_idle_close: Callable[[Link], None] | None = None
        self.has_body = True
        self._receiver: Receiver | None = None
        self._reader: Any = None
        self._body: _Pieces | None = None
        self._ends_at_close = False
        self._may_upgrade = False
        self._tunnel = False

    def __bool__(self) -> bool:
        return True  # the base class is also a queue, and would be false when empty

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        super().connection_made(transport)
        transports.pause_at_the_socket(transport)
        if sock := transport.get_extra_info("socket"):
            sock.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
            sock.setsockopt(socket.IPPROTO_TCP, _KEEPALIVE_OPTION, _KEEPALIVE_SECONDS)

    def expect_response(self, receiver: Receiver, *, has_body: bool, may_upgrade: bool) -> None:
        self._may_upgrade = may_upgrade
        self._receiver = receiver
        self.has_body = has_body
        self._reader = HttpResponseParser(
            _NO_FLOW_CONTROL,
            self._loop,
            2**29,
            response_with_body=has_body,
            read_until_eof=True,
            auto_decompress=False,
            max_line_size=MAX_HEADER_SIZE,
            max_field_size=MAX_HEADER_SIZE,
            max_headers=MAX_HEADERS,
        )

    def send(self, data: bytes) -> None:
        transport = self.transport
        if transport is None or transport.is_closing():
            return
        if len(data) > _TLS_RECORD and transport.get_extra_info("sslcontext"):
            # OpenSSL's buffer keeps the size of the largest write for as long as the connection lives.
            for start in range(0, len(data), _TLS_RECORD):
                if not transport.is_closing():
                    transport.write(data[start : start + _TLS_RECORD])
        elif data:
            transport.write(data)

    def detach(self) -> None:
        self._receiver = self._reader = self._body = None
        self.idle_since = monotonic()

    async def drained(self) -> None:
        await self._drain_helper()

    def data_received(self, data: bytes) -> None:
        receiver = self._receiver
        if receiver is None:
            if self.idle_since is None:
                super().data_received(data)  # a proxy's answer to CONNECT
            elif not self._tunnel:
                self.abort()  # nobody asked
        elif self._tunnel:
            receiver.on_response(None, data, last=False)
        elif self._body is not None:
            self._read_body(receiver, self._body, None, data)
        else:
            self._read_head(receiver, data)

    def _read_head(self, receiver: Receiver, data: bytes) -> None:
        while data and self._receiver:
            # The head goes in by itself: the parser would drop it along with a malformed body.
            end = _end_of_head(data)
            try:
                messages, _, tail = self._reader.feed_data(data[:end])
            except Exception:
                receiver.on_broken("invalid_response")
                return
            data = tail + data[end:]
            for head, body in messages:
                if head.should_close or head.code == 101:
                    self.force_close()
                if head.code < 100 or (head.code == 101 and not self._may_upgrade):
                    receiver.on_broken("invalid_response")
                elif head.code == 101:
                    self._tunnel = True
                    receiver.on_response(head, data, last=False)
                elif head.code < 200:
                    receiver.on_response(head, b"", last=False)
                    continue
                elif head.code in _NO_BODY or not self.has_body:
                    self.has_body = False
                    if data or not body.is_eof():
                        self.force_close()
                    receiver.on_response(head, b"", last=True)
                else:
                    body.__class__ = _Pieces
                    self._body = body
                    self._ends_at_close = not head.chunked and "Content-Length" not in head.headers
                    self._read_body(receiver, body, head, data)
                return

    def _read_body(self, receiver: Receiver, body: _Pieces, head: RawResponseMessage | None, data: bytes) -> None:
        try:
            malformed = bool(self._reader.feed_data(data)[0])  # a second response
        except Exception:
            malformed = True
        if malformed:
            self.force_close()
        last = body.is_eof()
        receiver.on_response(head, body.take(), last=last)
        if malformed and not last:
            receiver.on_broken("invalid_response")

    def connection_lost(self, exc: BaseException | None) -> None:
        if exc and self._receiver and self.transport:  # such as an early 413, from a server that then closed
            for data in transports.unread_bytes(self.transport):
                self.data_received(data)
        super().connection_lost(exc)
        self._exception = None  # unused here, and its traceback would hold on to us
        answered = self._tunnel or self._body is not None
        if self.on_idle_close and not answered:  # also if a request has just crossed the close
            self.on_idle_close(self)
        if receiver := self._receiver:
            if exc is None and answered and (self._tunnel or self._ends_at_close):
                receiver.on_response(None, b"", last=True)
            else:
                receiver.on_broken("disconnected")
