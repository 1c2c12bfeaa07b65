"""One connection from a client, with the upstream connections that serve it."""

import asyncio
from collections.abc import Callable
from time import monotonic
from typing import Protocol, cast

from aiohttp import web

from whystop.proxy.request_framing import RequestFraming
from whystop.proxy.routing import Destination
from whystop.proxy.upstream import Upstream, UpstreamConnection

# Says where a request goes, or raises RefusedError. Connections are reused for as long as it gives the same Upstream.
Chooser = Callable[[web.BaseRequest], tuple[Destination, Upstream]]

_LONGEST_SET_ASIDE = 4.0  # seconds; the SDKs themselves keep an idle connection for 4 or 5
_TRAVEL_SECONDS = 0.5  # for the last answer to have reached us, and the next request to arrive


class Writer(Protocol):
    def adjust_flow(self) -> None:
        """The connection has room again."""


class ClientConnection(asyncio.Protocol):
    """Stands between the transport and aiohttp's protocol, which sees no more bytes once a WebSocket takes over.

    Its upstream connections are its own and close with it, so an upstream sees the client's own habits of reuse.
    """

    __slots__ = (
        "_http",
        "_idle_upstreams",
        "_last_upstream",
        "_on_closed",
        "_tunnel",
        "choose",
        "framing",
        "is_full",
        "loop",
        "transport",
        "writer",
    )

    def __init__(
        self, http: asyncio.Protocol, choose: Chooser, on_closed: Callable[["ClientConnection"], None]
    ) -> None:
        self.choose = choose
        self.framing = RequestFraming()
        self.is_full = False  # it has more to send than it should hold
        self.loop = asyncio.get_running_loop()  # which takes a system call on Python 3.11
        self.writer: Writer | None = None
        self._http = http
        self._on_closed = on_closed
        self._tunnel: Callable[[bytes], None] | None = None
        self._idle_upstreams: dict[Upstream, tuple[UpstreamConnection, float]] = {}  # and since when
        self._last_upstream: Upstream | None = None

    def send(self, data: bytes) -> None:
        if not self.transport.is_closing():
            self.transport.write(data)

    def divert(self, tunnel: Callable[[bytes], None]) -> None:
        self._tunnel = tunnel

    def keep_upstream(self, upstream: Upstream, connection: UpstreamConnection) -> None:
        if self.transport.is_closing():
            connection.close()
        else:
            self._idle_upstreams[upstream] = connection, monotonic()

    def take_upstream(self, upstream: Upstream) -> UpstreamConnection | None:
        """An idle connection to it, if we have one that is fit to use."""
        if upstream is not self._last_upstream:
            self._last_upstream = upstream
            self._close_set_aside()
        if upstream not in self._idle_upstreams:
            return None
        connection, idle_since = self._idle_upstreams.pop(upstream)
        if connection.is_ready and monotonic() - idle_since < connection.keep_alive_seconds - _TRAVEL_SECONDS:
            return connection
        connection.close()
        return None

    def _close_set_aside(self) -> None:
        """A client that is busy with one upstream keeps its connection to us. It would have dropped the others."""
        for upstream, (connection, idle_since) in list(self._idle_upstreams.items()):
            if monotonic() - idle_since > _LONGEST_SET_ASIDE:
                del self._idle_upstreams[upstream]
                connection.close()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.transport = cast(asyncio.Transport, transport)
        self._http.connection_made(transport)

    def data_received(self, data: bytes) -> None:
        if self._tunnel:
            self._tunnel(data)
        else:
            self.framing.follow(data)
            self._http.data_received(data)

    def connection_lost(self, exc: Exception | None) -> None:
        self._http.connection_lost(exc)  # which cancels the request's handler
        self._tunnel = None
        while self._idle_upstreams:
            _, (connection, _) = self._idle_upstreams.popitem()
            connection.close()
        self._on_closed(self)

    def pause_writing(self) -> None:
        self.is_full = True
        self._http.pause_writing()

    def resume_writing(self) -> None:
        self.is_full = False
        self._http.resume_writing()
        if self.writer:
            self.writer.adjust_flow()
