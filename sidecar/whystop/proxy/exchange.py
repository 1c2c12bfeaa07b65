"""One request and its response, relayed byte for byte.

The answer is written from the upstream's read callback. `run` wakes only at the end.
"""

import asyncio
from enum import Enum, auto

from aiohttp import HttpVersion11, web

from whystop.proxy import heads, transports, upload
from whystop.proxy.client import ClientConnection
from whystop.proxy.dialing import ConnectError
from whystop.proxy.reading import Reading
from whystop.proxy.responses import ResponseHead
from whystop.proxy.routing import Destination
from whystop.proxy.upstream import Upstream, UpstreamConnection, has_body
from whystop.stops.facts import Ending

_UPLOAD_PATIENCE = 1.0  # seconds to read the rest of a request that is already answered, for the model that it names


class Phase(Enum):
    """How far an exchange got. It stays there when it ends."""

    CONNECTING = auto()
    AWAITING_ANSWER = auto()
    ANSWERING = auto()


class Exchange:
    __slots__ = (
        "_chunked",
        "_connection",
        "_ended",
        "_quiet_seconds",
        "_size_uploaded",
        "_upload",
        "_upstream",
        "cause",
        "client",
        "ending",
        "keep_alive",
        "phase",
        "reading",
        "request",
    )

    may_upgrade = False

    def __init__(self, request: web.BaseRequest, client: ClientConnection, upstream: Upstream, reading: Reading):
        self.phase = Phase.CONNECTING
        self.ending: Ending | None = None
        self.cause: str | None = None  # why no upstream answered
        self.keep_alive = request.keep_alive and request.version == HttpVersion11
        self.reading = reading
        self.request = request
        self.client = client
        self._upstream = upstream
        self._connection: UpstreamConnection | None = None
        self._upload = upload.Upload(request, client, reading)
        self._chunked = False  # how we frame the answer
        self._ended: asyncio.Future[None] = client.loop.create_future()
        self._quiet_seconds = 0.0
        self._size_uploaded = 0  # at the last check

    @property
    def needs_error_response(self) -> bool:
        return self.phase is not Phase.ANSWERING and self.ending in (Ending.BROKEN, Ending.STALLED)

    async def run(self, destination: Destination) -> None:
        self.client.writer = self
        self.reading.on_caught_up = self.adjust_flow
        try:
            self._ask_for_body()
            self._send_request(self.client.take_upstream(self._upstream) or await self._connect(), destination)
            await self._ended
            if self._upload.state is upload.State.SENDING and self.ending in (Ending.COMPLETE, Ending.BROKEN):
                await self._upload.until_read(_UPLOAD_PATIENCE)
        finally:
            self.finish(Ending.CLIENT_LEFT)  # aiohttp cancels us when the client leaves
            self.client.writer = self.reading.on_caught_up = None
            self._upload.stop()
            self.reading.end(self.ending or Ending.CLIENT_LEFT, self.cause)

    # Client to upstream

    def _ask_for_body(self) -> None:
        request = self.request
        if "expect" in request.headers and request.version == HttpVersion11 and not request.content.is_eof():
            self.client.send(b"HTTP/1.1 100 Continue\r\n\r\n")

    async def _connect(self) -> UpstreamConnection | None:
        """With None, the exchange has ended."""
        try:
            connection = await self._upstream.connect()
        except ConnectError as error:
            self.on_broken(error.cause)
            return None
        if self.ending is None and connection.is_ready:
            return connection
        connection.close()
        self.on_broken("disconnected")
        return None

    def _send_request(self, connection: UpstreamConnection | None, destination: Destination) -> None:
        if connection is None:
            self._upload.start(None)
            return
        self.phase, self._connection = Phase.AWAITING_ANSWER, connection
        connection.expect_answer(self, is_head_request=self.request.method == "HEAD", may_upgrade=self.may_upgrade)
        self._upload.start(connection, self._request_head(destination))

    def _request_head(self, destination: Destination) -> bytes:
        request, upstream = self.request, self._upstream
        headers = request.headers
        line = f"{request.method} {upstream.target_prefix}{destination.target} HTTP/1.1\r\n"
        parts = (
            f"{line}Host: {destination.host or upstream.host}\r\n".encode(errors="surrogateescape"),
            heads.end_to_end(request.raw_headers, headers, request=True),
            # A web page, which always sends Origin with a POST, may not borrow the URL's credentials.
            b"" if "authorization" in headers or "origin" in headers else upstream.authorization,
            upstream.proxy_authorization,
            heads.UPGRADE if self.may_upgrade else b"",
            heads.chunked(headers) if "transfer-encoding" in headers else b"",
            b"\r\n",
        )
        return b"".join(parts)

    # Upstream to client

    def on_interim(self, head: ResponseHead) -> None:
        self._quiet_seconds = 0
        if head.status != 100 and self.request.version == HttpVersion11:
            self.client.send(response_head(head, b""))
            self.adjust_flow()

    def on_answer(self, head: ResponseHead | None, data: bytes, *, last: bool) -> None:
        self._quiet_seconds = 0
        client, reading = self.client, self.reading
        if client.transport.is_closing():
            self.finish(Ending.CLIENT_LEFT)
            return
        start = self._begin_answer(head) if head else b""
        client.transport.write(start + (heads.framed(data, last=last) if self._chunked else data))
        if head:
            reading.response_head(head.status, head.headers)
        if data:
            reading.response_piece(data)
        if last:
            self.finish(Ending.COMPLETE)
        elif client.is_full or reading.is_behind:
            self.adjust_flow()

    def _begin_answer(self, head: ResponseHead) -> bytes:
        self.phase = Phase.ANSWERING
        request = self.request
        if request.version == HttpVersion11 and "content-length" not in head.headers:
            self._chunked = has_body(head, is_head_request=request.method == "HEAD")
        framing = heads.chunked(head.headers) if self._chunked else b""
        return response_head(head, framing if self.keep_alive else framing + heads.CLOSE)

    def on_broken(self, cause: str) -> None:
        if self.ending is None and self.phase is not Phase.ANSWERING:
            self.cause = cause
        self.finish(Ending.STALLED if cause == "timeout" else Ending.BROKEN)

    def adjust_flow(self) -> None:
        """Read from each side only while the other side, and the reading, keep up."""
        self._upload.adjust_flow()
        if self._connection:
            held_back = self.client.is_full or self.reading.holds_answer_back
            transports.set_reading(self._connection.transport, not held_back)

    # The end

    def check(self, elapsed: float, idle_timeout: float) -> None:
        """Look for the failures that raise no event. `elapsed` is the time since the last check."""
        if self._upload.size != self._size_uploaded:
            self._size_uploaded, self._quiet_seconds = self._upload.size, 0
        if self._quiet_seconds >= idle_timeout:
            self.finish(Ending.CLIENT_LEFT if self._waits_for_client() else Ending.STALLED)
        self._quiet_seconds += elapsed
        if self._upload.has_failed:
            self.finish(Ending.CLIENT_LEFT)

    def _waits_for_client(self) -> bool:
        upstream_is_full = self._connection is not None and self._connection.is_full
        waits_for_body = self.phase is Phase.AWAITING_ANSWER and self._upload.state is upload.State.SENDING
        return self.client.is_full or (waits_for_body and not upstream_is_full)

    def shut_down(self) -> None:
        self.finish(Ending.SHUTDOWN)

    def finish(self, ending: Ending) -> None:
        """The first ending stands."""
        if self.ending is not None:
            return
        self.ending = ending
        self._release_upstream()
        if ending is not Ending.COMPLETE:
            self.keep_alive = False
        cannot_wait = ending is Ending.SHUTDOWN and (self.client.is_full or self.phase is Phase.CONNECTING)
        if ending is Ending.CLIENT_LEFT or cannot_wait:
            self.client.transport.abort()
        if not self._ended.done():
            self._ended.set_result(None)

    def _release_upstream(self) -> None:
        connection, self._connection = self._connection, None
        if connection is None:
            return
        connection.detach()
        self._upload.detach()
        if connection.is_ready and self._upload.state is upload.State.SENT:
            self.client.keep_upstream(self._upstream, connection)
        else:
            connection.close()

    async def deliver_last_bytes(self, patience: float) -> None:
        """Let the client take what arrived. If that was not all, break the connection so that it can tell."""
        transport = self.client.transport
        await transports.until_sent(transport, patience)
        if self.ending is Ending.COMPLETE:
            return
        if self.request.version == HttpVersion11:
            transport.close()
        else:
            transports.reset(transport)  # in HTTP/1.0 a close is the normal end


def response_head(head: ResponseHead, framing: bytes) -> bytes:
    fields = heads.end_to_end(head.fields, head.headers, request=False)
    return b"HTTP/1.1 %d %b\r\n%b%b\r\n" % (head.status, head.reason, fields, framing)
