"""Opens the TLS connections to watched hosts, where that changes nothing for the client."""

import asyncio
import socket
import ssl
from contextlib import suppress
from typing import NamedTuple

from yarl import URL

from whystop.proxy.dialing import ConnectError
from whystop.proxy.opening import Opening
from whystop.run.authority import Authority
from whystop.run.destinations import Destinations
from whystop.run.handshakes import ClientHello, asks_for_certificate, read_hello
from whystop.run.unread import Unread, Why
from whystop.run.watch_list import Host

_JUDGING_SECONDS = 3.0  # a client that hangs up later has only left a spare connection unused


class _Caller(NamedTuple):
    """As near as we can tell one client from another. One that rejects us must not hide the others' calls."""

    host: Host
    ciphers: tuple[int, ...]


class _GaveUpError(OSError):
    """The client left with our certificate unread, as one does that has timed out."""


class Interceptor:
    def __init__(self, authority: Authority, destinations: Destinations, unread: Unread, timeout: float) -> None:
        self._authority = authority
        self._destinations = destinations
        self._unread = unread
        self._timeout = timeout
        self._trials: dict[Host, asyncio.Task[Why | None]] = {}
        self._have_trusted: set[_Caller] = set()
        self._hung_up: set[_Caller] = set()  # in their latest handshake
        self._rejecting: set[_Caller] = set()

    async def open(self, client: Opening, url: URL) -> Opening | None:
        """The connection inside TLS, or None if it needs a tunnel. Raises OSError if the client goes or rejects us."""
        host, hello = Host.of(url), await read_hello(client)
        client.transport.resume_reading()  # so as to notice a client that gives up before we answer
        if hello is None:
            self._unread.note_watched(host, Why.NOT_HTTP)
        elif why := self._objection_to_client(hello, host) or await self._objection_to_server(url):
            self._unread.note_watched(host, why)
        else:
            return await self._shake_hands(client, _Caller(host, hello.ciphers))
        return None

    def _objection_to_client(self, hello: ClientHello, host: Host) -> Why | None:
        if hello.protocols and b"http/1.1" not in hello.protocols:
            return Why.NOT_HTTP
        if hello.from_chromium:
            return Why.CHROMIUM
        if hello.server_name not in (None, host.name):
            return Why.OTHER_NAME
        return Why.REJECTED if _Caller(host, hello.ciphers) in self._rejecting else None

    async def _objection_to_server(self, url: URL) -> Why | None:
        if self._destinations.is_redirected(url):
            return None
        host = Host.of(url)
        if host not in self._trials:
            self._trials[host] = asyncio.create_task(self._try_server(url))
        return await asyncio.shield(self._trials[host])

    async def _try_server(self, url: URL) -> Why | None:
        """One handshake of our own with each host. The verdict stands for the run, if there is one."""
        host = Host.of(url)
        try:
            async with asyncio.timeout(self._timeout):
                server = await self._destinations.dial(url)
                try:
                    asks = await asks_for_certificate(server, host.name, self._destinations.trust)
                finally:
                    server.transport.close()
        except ssl.SSLError:
            return Why.UNVERIFIED
        except (OSError, ConnectError):
            # Reading the call lets us record its failure. Should it get through, it is still verified.
            del self._trials[host]
            return None
        return Why.CLIENT_CERTIFICATE if asks else None

    async def _shake_hands(self, client: Opening, caller: _Caller) -> Opening:
        """Many clients reject a certificate by hanging up, which is also how a call is cancelled."""
        if client.transport.is_closing():
            raise ConnectionResetError
        hung_up_last_time, inside = caller in self._hung_up, None
        try:
            inside = await _start_tls(client, self._authority.context_for(caller.host.name))
            await _until_accepted(inside)
        except OSError as error:
            gave_up, has_trusted = isinstance(error, _GaveUpError), caller in self._have_trusted
            if gave_up and has_trusted:
                raise
            self._hung_up.add(caller)
            # After the handshake, a client that checks a pin leaves, but so does one that only tests the connection.
            may_be_innocent = (gave_up or has_trusted or inside) and not isinstance(error, ssl.SSLError)
            if hung_up_last_time or not may_be_innocent:
                self._rejecting.add(caller)
                self._unread.note_watched(caller.host, Why.REJECTED)
            raise
        self._have_trusted.add(caller)
        self._hung_up.discard(caller)
        self._rejecting.discard(caller)
        return inside


async def _start_tls(client: Opening, context: ssl.SSLContext) -> Opening:
    """A reset shows that our bytes went unread. The transport can close without seeing it, so we keep the socket."""
    with client.transport.get_extra_info("socket").dup() as sock:
        try:
            return await client.start_tls(context)
        except OSError as error:
            was_reset = error.errno or sock.getsockopt(socket.SOL_SOCKET, socket.SO_ERROR)
            if was_reset and not isinstance(error, ssl.SSLError):
                raise _GaveUpError from None
            raise


async def _until_accepted(inside: Opening) -> None:
    """Until the client sends a request, or has stayed for a while. Raises OSError if it hangs up first."""
    with suppress(TimeoutError):
        async with asyncio.timeout(_JUDGING_SECONDS):
            await inside.read_some()
