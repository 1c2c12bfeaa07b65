"""Two connections joined, with nothing read."""

import asyncio
import math
from typing import cast

from whystop.proxy import transports
from whystop.proxy.opening import Opening


class _End(asyncio.Protocol):
    """Writes what its own connection receives to the other one."""

    def __init__(self, other: asyncio.Transport, ended: asyncio.Queue[Exception | None]) -> None:
        self._other = other
        self._ended = ended
        self._sent_all = False

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._own = cast(asyncio.Transport, transport)

    def data_received(self, data: bytes) -> None:
        if not self._other.is_closing():
            self._other.write(data)

    def eof_received(self) -> bool:
        """One direction can end while the other goes on, unless either leg is TLS to an https:// proxy."""
        self._sent_all = True
        other_end = self._other.get_protocol()
        if self._other.is_closing() or self._other.get_extra_info("sslcontext") or cast(_End, other_end)._sent_all:
            return False
        self._other.write_eof()
        return True

    def connection_lost(self, exc: Exception | None) -> None:
        if exc:
            for data in transports.unread_bytes(self._own):
                self.data_received(data)
        self._ended.put_nowait(exc)

    def pause_writing(self) -> None:
        self._other.pause_reading()

    def resume_writing(self) -> None:
        self._other.resume_reading()


async def until_either_speaks(client: Opening, server: Opening) -> None:
    """Or hangs up. In some protocols, such as SMTP, the server speaks first."""
    reads = [asyncio.create_task(opening.read_some()) for opening in (client, server)]
    try:
        await asyncio.wait(reads, return_when=asyncio.FIRST_COMPLETED)
    finally:
        for read in reads:
            read.cancel()
        await asyncio.gather(*reads, return_exceptions=True)


async def join(client: Opening, server: Opening) -> None:
    """Returns when one side has gone, and the other has taken its last bytes and been left in the same way."""
    ended: asyncio.Queue[Exception | None] = asyncio.Queue()
    ends = {client: _End(server.transport, ended), server: _End(client.transport, ended)}
    if not server.transport.is_closing():
        server.transport.set_protocol(ends[server])  # the client's first bytes can already be too many for it
    for opening, end in ends.items():
        opening.hand_to(end)
    was_reset = await ended.get()
    for transport in (client.transport, server.transport):
        await transports.until_sent(transport, math.inf)
        if was_reset:
            transports.reset(transport)
        else:
            transport.close()
