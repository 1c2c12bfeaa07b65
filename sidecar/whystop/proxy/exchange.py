"""One request and its response, or one WebSocket, relayed byte for byte.

Response pieces are written from the upstream's read callback. `run` wakes only to apply backpressure, to give
the observer another turn, and at the end.
"""

import asyncio
from contextlib import suppress

from aiohttp import StreamReader, web
from aiohttp.connector import Connection
from aiohttp.http import HttpVersion11, RawResponseMessage

from whystop.proxy import heads, transports
from whystop.proxy.link import Link
from whystop.proxy.routing import Destination
from whystop.proxy.upstream import Upstream, cause_of
from whystop.proxy.watching import Watch
from whystop.stops.facts import Ending

_UPLOAD_PATIENCE = 1.0  # seconds to read the rest of a request that is already answered, for the model that it names
_LAST_FRAMES_PATIENCE = 60.0  # seconds for an upstream to take what a WebSocket client sent before it left

_closing: set[asyncio.Task[None]] = set()  # the loop itself keeps no task alive


class _TunnelReader(StreamReader):
    """Takes the place of aiohttp's WebSocket parser, so that the client's frames reach us as bytes."""

    def feed_data(self, data: bytes, size: int = 0) -> tuple[bool, bytes]:  # type: ignore[override]
        super().feed_data(data)
        return False, b""

    def rest(self) -> bytes:
        return b"".join(self._buffer)


class Exchange:
    __slots__ = (
        "_chunked",
        "_client",
        "_connection",
        "_frames",
        "_link",
        "_paused",
        "_request",
        "_request_sent",
        "_upload",
        "_wake",
        "answered",
        "cause",
        "ending",
        "keep_alive",
        "quiet_seconds",
        "tunnel",
        "watch",
    )

    def __init__(self, request: web.BaseRequest, client: asyncio.Transport, watch: Watch) -> None:
        self.watch = watch
        self.ending: Ending | None = None
        self.cause: str | None = None  # why no upstream answered
        self.answered = False
        self.tunnel = False
        self.keep_alive = request.keep_alive and request.version == HttpVersion11
        self.quiet_seconds = 0.0
        self._request = request
        self._client = client
        self._connection: Connection | None = None
        self._link: Link | None = None
        self._frames: _TunnelReader | None = None
        self._upload: asyncio.Task[None] | None = None
        self._wake: asyncio.Future[None] | None = None
        self._request_sent = False
        self._chunked = False
        self._paused = False

    async def run(self, upstream: Upstream, destination: Destination, *, websocket: bool) -> None:
        try:
            await self._start(upstream, destination, websocket)
            while self.ending is None:
                if self._paused:
                    await self._resume()
                else:
                    self._wake = asyncio.get_running_loop().create_future()
                    await self._wake
            if self._upload and not self.tunnel and self.ending in (Ending.COMPLETE, Ending.BROKEN):
                await asyncio.wait([self._upload], timeout=_UPLOAD_PATIENCE)
            if self._upload or self._paused:
                await self._wind_up()
        except BaseException:  # aiohttp cancels us when the client leaves
            self.finish(Ending.CLIENT_LEFT)
            await self._wind_up()
            raise
        finally:
            self.watch.end(self.ending or Ending.CLIENT_LEFT, self.cause)

    async def _wind_up(self) -> None:
        if self._upload and self._upload.cancel():
            await asyncio.wait([self._upload])
            self._paused = True
        if self._paused:
            await self._catch_up()

    # Client to upstream

    async def _start(self, upstream: Upstream, destination: Destination, websocket: bool) -> None:
        request = self._request
        headers = request.headers
        if "Expect" in headers and request.version == HttpVersion11 and not request.content.is_eof():
            self._client.write(b"HTTP/1.1 100 Continue\r\n\r\n")
        body = request.content.read_nowait()
        whole = self._request_sent = request.content.at_eof()
        chunked = "Transfer-Encoding" in headers
        try:
            try:
                self._connection, link = await upstream.connect()
            except Exception as error:
                self.cause = cause_of(error)
                self.finish(Ending.STALLED if self.cause == "timeout" else Ending.BROKEN)
            else:
                self._link = link
                link.expect_response(self, has_body=request.method != "HEAD", may_upgrade=websocket)
                if self.ending is None and link.is_connected():
                    head = _request_head(request, upstream, destination, websocket)
                    link.send(head + (heads.framed(body, last=whole) if chunked else body))
                else:
                    self._release(reusable=False)
                    self.on_broken("disconnected")
        finally:
            behind = self.watch.request_piece(body)
            if whole and not behind:
                self.watch.request_end()
        if behind or not whole:
            self._upload = asyncio.create_task(self._relay_upload(request.content, chunked))

    async def _relay_upload(self, source: StreamReader, chunked: bool) -> None:
        try:
            while not self._request_sent:
                piece = await source.readany()
                self.quiet_seconds = 0
                self._request_sent = source.at_eof()
                if self._link:
                    self._link.send(heads.framed(piece, last=self._request_sent) if chunked else piece)
                if self.watch.request_piece(piece):
                    await self._catch_up()
                del piece  # an idle socket must not hold on to its last message
                if self._link and self._link.writing_paused:
                    with suppress(ConnectionError):
                        await self._link.drained()
            await self._catch_up()
        except Exception:
            self.finish(Ending.CLIENT_LEFT)
        else:
            self.watch.request_end()

    # Upstream to client

    def on_response(self, head: RawResponseMessage | None, data: bytes, *, last: bool) -> None:
        self.quiet_seconds = 0
        client = self._client
        if client.is_closing():
            self.finish(Ending.CLIENT_LEFT)
            return
        out = self._head_for(head) if head else b""
        out += heads.framed(data, last=last) if self._chunked else data
        if out:
            client.write(out)
        if head and self.answered:
            self.watch.response_head(head.code, head.headers)
            if self.tunnel:
                self._open_tunnel()
        behind = self.watch.response_piece(data) if data else False
        if last:
            self._paused |= behind
            self.finish(Ending.COMPLETE)
        elif (behind or self._request.protocol.writing_paused) and not self._paused:
            self._paused = True
            if self._link and self._link.transport:
                self._link.transport.pause_reading()
            self._notify()

    def on_broken(self, cause: str) -> None:
        if self.ending is None and not self.answered:
            self.cause = cause
        self.finish(Ending.BROKEN)

    def _head_for(self, head: RawResponseMessage) -> bytes:
        modern = self._request.version == HttpVersion11
        framing = b""
        if head.code == 101:
            self.answered = self.tunnel = True
            self.keep_alive = False
            framing = heads.UPGRADE
        elif head.code >= 200:
            self.answered = True
            self._chunked = modern and "Content-Length" not in head.headers and bool(self._link and self._link.has_body)
            framing = (heads.chunked(head.headers) if self._chunked else b"") + (
                b"" if self.keep_alive else heads.CLOSE
            )
        elif head.code == 100 or not modern:
            return b""
        reason = head.reason.encode(errors="surrogateescape")
        fields = heads.end_to_end(head.raw_headers, head.headers, request=False)
        return b"HTTP/1.1 %d %b\r\n%b%b\r\n" % (head.code, reason, fields, framing)

    def _open_tunnel(self) -> None:
        protocol = self._request.protocol
        transports.pause_at_the_socket(self._client)
        frames = self._frames = _TunnelReader(protocol, 64 * 1024, loop=asyncio.get_running_loop())
        protocol.set_parser(frames)  # type: ignore[arg-type]
        self._request_sent = False
        self._upload = asyncio.create_task(self._relay_upload(frames, chunked=False))

    async def _resume(self) -> None:
        await self._request.writer.drain()
        await self._catch_up()
        self._paused = False
        self.quiet_seconds = 0
        if self._link and self._link.is_connected() and self._link.transport:
            self._link.transport.resume_reading()

    async def _catch_up(self) -> None:
        more = True
        while more:
            await asyncio.sleep(0)
            more = self.watch.resume()

    # The end

    def check(self, elapsed: float, idle_timeout: float) -> None:
        """Look for the failures that raise no event. `elapsed` is the time since the last check."""
        uploading = not (self._request_sent or self._request.content.is_eof())
        if self.quiet_seconds >= idle_timeout:
            self._time_out()
        # aiohttp queues a malformed chunk as the next request, and leaves this one waiting.
        elif uploading and (self._request.protocol._messages or transports.was_reset(self._client)):
            self.finish(Ending.CLIENT_LEFT)
        self.quiet_seconds += elapsed

    def _time_out(self) -> None:
        """The side that we are waiting for is at fault."""
        upstream_is_full = self._link is not None and self._link.writing_paused
        if self._request.protocol.writing_paused or not (self._request_sent or upstream_is_full or self.answered):
            self.finish(Ending.CLIENT_LEFT)
        else:
            self.finish(Ending.STALLED)

    def finish(self, ending: Ending) -> None:
        """The first ending stands."""
        if self.ending is not None:
            return
        self.ending = ending
        self._release(reusable=ending is Ending.COMPLETE and self._request_sent)
        if ending is not Ending.COMPLETE:
            self.keep_alive = False
        if ending is Ending.CLIENT_LEFT or (ending is Ending.SHUTDOWN and self._request.protocol.writing_paused):
            self._client.abort()
        self._notify()

    def _release(self, *, reusable: bool) -> None:
        link, connection, self._link, self._connection = self._link, self._connection, None, None
        if link is None or connection is None:
            return
        link.detach()
        if reusable and link.transport and not (link.should_close or link.transport.get_write_buffer_size()):
            if self._paused:
                link.transport.resume_reading()
            connection.release()
            return
        link.on_idle_close = None
        if self._frames and link.is_connected() and link.transport:
            link.send(self._frames.rest())
            task = asyncio.create_task(_close_when_sent(connection, link.transport))
            _closing.add(task)
            task.add_done_callback(_closing.discard)
        else:
            link.abort()
            connection.close()

    async def see_off(self, patience: float) -> None:
        """Let the client take what arrived. If that was not all, break the connection so that it can tell."""
        client = self._client
        await transports.until_sent(client, patience)
        if client.is_closing():
            return
        if self.ending is not Ending.COMPLETE and self._request.version != HttpVersion11:
            transports.reset(client)  # in HTTP/1.0 a close is the normal end
        elif self.ending is not Ending.COMPLETE or self.tunnel:
            client.close()

    def _notify(self) -> None:
        if self._wake and not self._wake.done():
            self._wake.set_result(None)


def _request_head(request: web.BaseRequest, upstream: Upstream, destination: Destination, websocket: bool) -> bytes:
    headers = request.headers
    line = f"{request.method} {upstream.target_prefix}{destination.target} HTTP/1.1\r\n"
    parts = (
        f"{line}Host: {destination.host or upstream.host}\r\n".encode(errors="surrogateescape"),
        heads.end_to_end(request.raw_headers, headers, request=True),
        # A web page, which always sends Origin with a POST, may not borrow the URL's credentials.
        b"" if "Authorization" in headers or "Origin" in headers else upstream.authorization,
        upstream.proxy_authorization,
        heads.UPGRADE if websocket else heads.chunked(headers) if "Transfer-Encoding" in headers else b"",
        b"\r\n",
    )
    return b"".join(parts)


async def _close_when_sent(connection: Connection, transport: asyncio.Transport) -> None:
    try:
        await transports.until_sent(transport, _LAST_FRAMES_PATIENCE)
    finally:
        connection.close()
