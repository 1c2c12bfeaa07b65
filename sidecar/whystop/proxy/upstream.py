"""A server that we relay to, and one connection to it.

It is our own client, because client libraries edit headers, replay requests and lose buffered bytes on an error.
"""

import asyncio
import math
from enum import Enum, auto
from typing import Protocol, cast

from yarl import URL

from whystop.proxy import background, heads, transports
from whystop.proxy.dialing import Dialer
from whystop.proxy.responses import InvalidResponseError, ResponseHead, ResponseParser

_NO_BODY = (204, 304)
_LAST_BYTES_PATIENCE = 60.0  # seconds for an upstream to take what a WebSocket client sent before it left


class Upstream:
    """Holds no connection, so one can be made at any time and simply dropped."""

    def __init__(self, url: URL, proxy: URL | None, dialer: Dialer) -> None:
        self._url = url
        self._proxy = proxy
        self._dialer = dialer
        self.host = url.host_port_subcomponent or ""
        self.authorization = heads.basic_auth(b"Authorization", url)
        plain_proxy = proxy if url.scheme == "http" else None
        self.target_prefix = f"http://{self.host}" if plain_proxy else ""
        self.proxy_authorization = heads.basic_auth(b"Proxy-Authorization", plain_proxy)

    async def connect(self) -> "UpstreamConnection":
        """Raises ConnectError."""
        opening = await self._dialer.open(self._url, self._proxy)
        connection = UpstreamConnection()
        opening.hand_to(connection)
        return connection


class Receiver(Protocol):
    def on_interim(self, head: ResponseHead) -> None: ...

    def on_answer(self, head: ResponseHead | None, data: bytes, *, last: bool) -> None:
        """The head if it is new, and body bytes. After a 101, the body is all that follows."""

    def on_broken(self, cause: str) -> None: ...

    def adjust_flow(self) -> None:
        """The connection has room again."""


class State(Enum):
    IDLE = auto()
    AWAITING_HEAD = auto()
    READING_BODY = auto()
    TUNNEL = auto()
    SPENT = auto()  # closed, or fit for no other request


class UpstreamConnection(asyncio.Protocol):
    """Carries one request at a time, and passes each piece of the answer on from the read callback."""

    __slots__ = (
        "_after_body",
        "_ends_at_close",
        "_is_head_request",
        "_may_upgrade",
        "_parser",
        "_receiver",
        "is_full",
        "keep_alive_seconds",
        "state",
        "transport",
    )

    def __init__(self) -> None:
        self.state = State.IDLE
        self.is_full = False  # it has more to send than it should hold
        self.keep_alive_seconds = math.inf
        self._receiver: Receiver | None = None

    @property
    def is_ready(self) -> bool:
        """Whether it can take a request."""
        transport = self.transport
        return self.state is State.IDLE and not transport.is_closing() and not transport.get_write_buffer_size()

    def expect_answer(self, receiver: Receiver, *, is_head_request: bool, may_upgrade: bool) -> None:
        self.state = State.AWAITING_HEAD
        self._receiver = receiver
        self._is_head_request = is_head_request
        self._may_upgrade = may_upgrade
        self._parser = ResponseParser()

    def send(self, data: bytes) -> None:
        if not self.transport.is_closing():
            self.transport.write(data)

    def detach(self) -> None:
        """The receiver hears no more. Reading goes on, so that we see the upstream close."""
        self._receiver = None
        self.transport.resume_reading()

    def close(self) -> None:
        """At once, except that the last frames of a WebSocket still go out."""
        state, self.state = self.state, State.SPENT
        if state is State.TUNNEL:
            background.spawn(transports.close_when_sent(self.transport, _LAST_BYTES_PATIENCE))
        elif state is State.IDLE and not self.transport.get_write_buffer_size():
            self.transport.close()
        else:
            self.transport.abort()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.transport = cast(asyncio.Transport, transport)

    def data_received(self, data: bytes) -> None:
        receiver, state = self._receiver, self.state
        if receiver is None:
            if state is State.IDLE:
                self.close()  # nobody asked
        elif state is State.READING_BODY:
            self._read_body(receiver, None, data)
        elif state is State.AWAITING_HEAD:
            self._read_heads(receiver, data)
        elif state is State.TUNNEL:
            receiver.on_answer(None, data, last=False)

    def _read_heads(self, receiver: Receiver, data: bytes) -> None:
        while data and self.state is State.AWAITING_HEAD:
            try:
                head, data = self._parser.read_head(data)
            except InvalidResponseError:
                self._break(receiver, "invalid_response")
                return
            if head is None:
                return
            self.keep_alive_seconds = head.keep_alive_seconds
            if head.status < 100 or (head.status == 101 and not self._may_upgrade):
                self._break(receiver, "invalid_response")
            elif head.status == 101:
                self.state = State.TUNNEL
                receiver.on_answer(head, data, last=False)
            elif head.status < 200:
                receiver.on_interim(head)
            elif has_body(head, is_head_request=self._is_head_request):
                self.state = State.READING_BODY
                self._after_body = State.IDLE if head.keep_alive else State.SPENT
                self._ends_at_close = head.ends_at_close
                self._read_body(receiver, head, data)
            else:
                self.state = State.IDLE if head.keep_alive and not data else State.SPENT
                receiver.on_answer(head, b"", last=True)

    def _read_body(self, receiver: Receiver, head: ResponseHead | None, data: bytes) -> None:
        parser = self._parser
        body = parser.read_body(data)
        last = parser.complete
        if last:
            self.state = State.SPENT if parser.malformed else self._after_body
        receiver.on_answer(head, body, last=last)
        if parser.malformed and not last:
            self._break(receiver, "invalid_response")

    def _break(self, receiver: Receiver, cause: str) -> None:
        self.state = State.SPENT
        receiver.on_broken(cause)

    def eof_received(self) -> None:
        self._end(clean=True)  # the transport would first wait to send the rest of an upload

    def connection_lost(self, exc: Exception | None) -> None:
        if exc and self._receiver:  # such as an early 401, from a server that then closed
            for data in transports.unread_bytes(self.transport):
                self.data_received(data)
        self._end(clean=exc is None)

    def _end(self, *, clean: bool) -> None:
        state, self.state = self.state, State.SPENT
        if self._receiver is None or state is State.SPENT:
            return
        if clean and (state is State.TUNNEL or (state is State.READING_BODY and self._ends_at_close)):
            self._receiver.on_answer(None, b"", last=True)
        else:
            self._receiver.on_broken("disconnected")

    def pause_writing(self) -> None:
        self.is_full = True

    def resume_writing(self) -> None:
        self.is_full = False
        if self._receiver:
            self._receiver.adjust_flow()


def has_body(head: ResponseHead, *, is_head_request: bool) -> bool:
    return not is_head_request and head.status not in _NO_BODY
