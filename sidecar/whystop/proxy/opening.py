"""The start of a connection, on either side, before it is handed to the protocol that will serve it."""

import asyncio
import socket
import ssl
from typing import cast

from whystop.proxy.tls import TlsTransport


class Opening(asyncio.Protocol):
    """Keeps what arrives in `received`, and reads no further until it is asked to."""

    __slots__ = ("_change", "_lost", "received", "transport")

    transport: asyncio.Transport

    def __init__(self) -> None:
        self.received = b""
        self._lost: Exception | None = None
        self._change: asyncio.Future[None] | None = None

    @staticmethod
    async def of(sock: socket.socket) -> "Opening":
        """Takes over a connected socket."""
        _, opening = await asyncio.get_running_loop().connect_accepted_socket(Opening, sock)
        return opening

    async def read_more(self) -> None:
        """Until `received` has grown. Raises OSError if the connection ends first."""
        size = len(self.received)
        self.transport.resume_reading()
        while len(self.received) == size:
            await self._until_changed()

    async def read_some(self) -> None:
        """Until `received` is not empty. Raises OSError if the connection ends first."""
        if not self.received:
            await self.read_more()

    async def start_tls(self, context: ssl.SSLContext, server_name: str | None = None) -> "Opening":
        """The connection inside TLS, as the client of `server_name` or else as the server. Raises OSError."""
        inside = Opening()
        try:
            self.hand_to(TlsTransport(inside, context, server_name))
            await inside._until_changed()
            if inside._lost and not inside.received:
                raise inside._lost
        except BaseException:
            self.transport.abort()
            raise
        return inside

    def hand_to(self, protocol: asyncio.Protocol) -> None:
        """The protocol hears all that has happened so far, as if it had been there from the start."""
        received, self.received = self.received, b""
        self.transport.resume_reading()
        if self._lost is None:
            self.transport.set_protocol(protocol)
        protocol.connection_made(self.transport)
        if received:
            protocol.data_received(received)
        if self._lost:
            protocol.connection_lost(None)

    async def _until_changed(self) -> None:
        if self._lost:
            raise self._lost
        self._change = asyncio.get_running_loop().create_future()
        await self._change

    def _announce_change(self) -> None:
        change, self._change = self._change, None
        if change and not change.done():
            change.set_result(None)

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.transport = cast(asyncio.Transport, transport)
        self._announce_change()

    def data_received(self, data: bytes) -> None:
        self.received += data
        self.transport.pause_reading()
        self._announce_change()

    def connection_lost(self, exc: Exception | None) -> None:
        self._lost = exc or ConnectionResetError()
        self._announce_change()
