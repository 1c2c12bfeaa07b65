"""The body of a request, on its way from the client to the upstream."""

import asyncio
from enum import Enum, auto

from aiohttp import web

from whystop.proxy import background, heads, transports
from whystop.proxy.client import ClientConnection
from whystop.proxy.reading import Reading
from whystop.proxy.upstream import UpstreamConnection

_LARGE_PIECE = 64 * 1024


class State(Enum):
    NOT_STARTED = auto()
    SENDING = auto()
    SENT = auto()
    FAILED = auto()


class Upload:
    """Most bodies come with their head and are sent with it. The others get a task."""

    __slots__ = (
        "_body",
        "_chunked",
        "_client",
        "_first_piece",
        "_reading",
        "_room",
        "_task",
        "_upstream",
        "size",
        "state",
    )

    def __init__(self, request: web.BaseRequest, client: ClientConnection, reading: Reading) -> None:
        self.state = State.NOT_STARTED
        self.size = 0  # so far
        self._body = request.content
        self._chunked = "transfer-encoding" in request.headers
        self._client = client
        self._reading = reading
        self._upstream: UpstreamConnection | None = None
        self._task: asyncio.Task[None] | None = None
        self._room: asyncio.Event | None = None
        # Taken now, as aiohttp drops it if the client leaves while we connect, and it names the model.
        self._first_piece = self._body.read_nowait()
        if len(self._first_piece) > _LARGE_PIECE and not self._body.at_eof():
            client.transport.pause_reading()

    @property
    def has_failed(self) -> bool:
        """Neither a malformed chunk nor a reset while we hold the client back raises an event."""
        if self.state is State.SENDING and not self._body.is_eof():
            return self._client.framing.body_is_malformed or transports.was_reset(self._client.transport)
        return self.state is State.FAILED

    def start(self, upstream: UpstreamConnection | None, head: bytes = b"") -> None:
        """With no upstream, the body is only read."""
        self.state = State.SENDING
        self._upstream = upstream
        piece, self._first_piece = self._first_piece, b""
        self._pass_on(piece, head)
        if self.state is State.SENDING:
            self._task = background.spawn(self._pass_the_rest_on())

    def adjust_flow(self) -> None:
        if self._room and not self._is_held_back():
            self._room.set()

    def detach(self) -> None:
        """The upstream takes no more."""
        self._upstream = None
        self.adjust_flow()

    async def until_read(self, patience: float) -> None:
        if self._task and self.state is State.SENDING:
            await asyncio.wait([self._task], timeout=patience)

    def stop(self) -> None:
        """aiohttp discards whatever is left."""
        if self.state is State.NOT_STARTED:
            self._reading.request_piece(self._first_piece)
            if self._body.at_eof():
                self._reading.request_end()
        if self._task:
            self._task.cancel()
            self._task = None
            self._client.transport.resume_reading()

    async def _pass_the_rest_on(self) -> None:
        try:
            while self.state is State.SENDING:
                await self._until_room()
                self._pass_on(await self._body.readany())
        except Exception:
            self.state = State.FAILED
        else:
            self._task = None

    def _pass_on(self, piece: bytes, head: bytes = b"") -> None:
        self.size += len(piece)
        last = self._body.at_eof()
        if self._upstream:
            self._upstream.send(head + (heads.framed(piece, last=last) if self._chunked else piece))
        if piece:
            self._reading.request_piece(piece)
        if last:
            self.state = State.SENT
            self._reading.request_end()

    def _is_held_back(self) -> bool:
        return self._reading.holds_request_back or (self._upstream is not None and self._upstream.is_full)

    async def _until_room(self) -> None:
        """Meanwhile the rest waits in the kernel, and not in aiohttp's buffer."""
        if self._is_held_back():
            self._client.transport.pause_reading()
            self._room = asyncio.Event()
            await self._room.wait()
            self._room = None
        self._client.transport.resume_reading()
