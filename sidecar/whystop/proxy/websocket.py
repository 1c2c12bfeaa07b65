"""An exchange that asks for a WebSocket. After the handshake its bytes pass as they are, frames and all."""

import asyncio
from collections.abc import Callable
from enum import Enum, auto

from aiohttp import web

from whystop.proxy import heads, transports
from whystop.proxy.client import ClientConnection
from whystop.proxy.exchange import Exchange, Phase, response_head
from whystop.proxy.frames import FrameTracker, going_away
from whystop.proxy.reading import Reading
from whystop.proxy.responses import ResponseHead
from whystop.proxy.upstream import Upstream, UpstreamConnection
from whystop.stops.facts import Ending

CLOSING_SECONDS = 1.0  # for frames that are under way to end, and for both sides to answer our close frames


def asks_for_websocket(request: web.BaseRequest) -> bool:
    """Other upgrades, such as h2c, are declined by leaving the header out."""
    headers = request.headers
    if headers.get("upgrade", "").lower() != "websocket":
        return False
    return "upgrade" in headers.get("connection", "").lower() and not request.body_exists


class _State(Enum):
    OPEN = auto()
    CLOSING = auto()  # our close frame waits for the end of the frame that is under way
    CLOSED = auto()  # nothing more passes


class _Direction:
    __slots__ = ("_frames", "_read", "_send", "_state", "_to_server")

    def __init__(self, send: Callable[[bytes], None], read: Callable[[bytes], None], *, to_server: bool) -> None:
        self._send = send
        self._read = read
        self._to_server = to_server
        self._frames = FrameTracker()
        self._state = _State.OPEN

    @property
    def is_done(self) -> bool:
        """We have closed it, and its sender has closed too."""
        return self._state is _State.CLOSED and self._frames.saw_close

    def relay(self, data: bytes) -> None:
        if self._state is _State.OPEN:
            self._send(data)
            self._read(data)
        elif self._state is _State.CLOSING:
            end = self._frames.follow_one_frame(data)
            self._send(data[:end])
            self._read(data[:end])
            self.close()
            data = data[end:]
        self._frames.follow(data)

    def close(self) -> None:
        if not self._frames.between_frames:
            self._state = _State.CLOSING
            return
        self._state = _State.CLOSED
        if not self._frames.saw_close:
            self._send(going_away(masked=self._to_server))


class WebSocketExchange(Exchange):
    __slots__ = ("_closing", "_down", "_early_frames", "_up")

    may_upgrade = True

    def __init__(
        self, request: web.BaseRequest, client: ClientConnection, upstream: Upstream, reading: Reading, early: bytes
    ) -> None:
        """`early` is what the client has sent after its request."""
        super().__init__(request, client, upstream, reading)
        self.keep_alive = False
        self._early_frames = early
        self._up: _Direction | None = None
        self._down: _Direction | None = None
        self._closing: asyncio.TimerHandle | None = None
        client.divert(self._on_client_data)

    def _on_client_data(self, data: bytes) -> None:
        if self.ending is not None:
            return
        if self._up:
            self._relay(self._up, data)
        else:  # an upstream that refuses the upgrade would take these bytes for a request
            self._early_frames += data
            self.client.transport.pause_reading()

    def on_answer(self, head: ResponseHead | None, data: bytes, *, last: bool) -> None:
        if head and head.status == 101 and self._connection:
            self._open(head, self._connection)
        if self._down is None:
            super().on_answer(head, data, last=last)
        elif last:
            self.finish(Ending.COMPLETE)
        elif data:
            self._relay(self._down, data)

    def _open(self, head: ResponseHead, connection: UpstreamConnection) -> None:
        self.phase = Phase.ANSWERING
        self.client.send(response_head(head, heads.UPGRADE))
        self.reading.response_head(head.status, head.headers)
        self._up = _Direction(connection.send, self.reading.request_piece, to_server=True)
        self._down = _Direction(self.client.send, self.reading.response_piece, to_server=False)
        early, self._early_frames = self._early_frames, b""
        if early:
            self._relay(self._up, early)

    def _relay(self, direction: _Direction, data: bytes) -> None:
        self._quiet_seconds = 0
        direction.relay(data)
        self.adjust_flow()
        if self._closing and self._up and self._up.is_done and self._down and self._down.is_done:
            self.finish(Ending.SHUTDOWN)

    def adjust_flow(self) -> None:
        super().adjust_flow()
        if self._up and self._connection:
            held_back = self._connection.is_full or self.reading.holds_request_back
            transports.set_reading(self.client.transport, not held_back)

    def check(self, elapsed: float, idle_timeout: float) -> None:
        super().check(elapsed, idle_timeout)
        if self._connection and self._connection.is_full and transports.was_reset(self.client.transport):
            self.finish(Ending.CLIENT_LEFT)

    def shut_down(self) -> None:
        """Tell both sides that we are going away."""
        if self._up is None or self._down is None:
            super().shut_down()
        elif self._closing is None and self.ending is None:
            self._closing = asyncio.get_running_loop().call_later(CLOSING_SECONDS, self.finish, Ending.SHUTDOWN)
            self._up.close()
            self._down.close()

    def finish(self, ending: Ending) -> None:
        if self._closing:  # whoever hangs up now does so because we asked
            self._closing.cancel()
            ending = Ending.SHUTDOWN
        super().finish(ending)
        self.client.transport.resume_reading()  # a close with bytes unread would be a reset

    async def deliver_last_bytes(self, patience: float) -> None:
        await super().deliver_last_bytes(patience)
        self.client.transport.close()
