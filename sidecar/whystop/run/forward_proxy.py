"""The port of a run: the command's HTTP proxy, which also serves the run's base URLs."""

import asyncio
import re
import secrets
from base64 import b64encode
from functools import partial

from aiohttp import web
from yarl import URL

from whystop.config.settings import Settings
from whystop.proxy import transports
from whystop.proxy.dialing import ConnectError
from whystop.proxy.listening import Listener
from whystop.proxy.opening import Opening
from whystop.proxy.relay import Relay
from whystop.proxy.routing import HOST_REFUSAL, Destination, RefusedError
from whystop.proxy.upstream import Upstream, UpstreamConnection
from whystop.run import tunnel
from whystop.run.destinations import Destinations, origin_of, split_absolute
from whystop.run.interception import Interceptor
from whystop.run.peers import is_from_our_user
from whystop.run.unread import Unread
from whystop.run.watch_list import Host, WatchList

_USER = "whystop"
_LONGEST_HEAD = 256 * 1024
_END_OF_HEAD = re.compile(rb"\r?\n\r?\n")
_TO_A_PROXY = re.compile(rb"CONNECT (\S+)|[A-Z-]+ (\w+://[^/?#\s]+)")
_CREDENTIALS = re.compile(rb"\nproxy-authorization:[ \t]*basic +(\S+)", re.IGNORECASE)
_PLAIN_HTTP = re.compile(rb"(GET|HEAD|POST|PUT|PATCH|DELETE|OPTIONS) /")

_CONNECTED = b"HTTP/1.1 200 Connection established\r\n\r\n"
_NOTHING_MORE = b"Content-Length: 0\r\nConnection: close\r\n\r\n"
_BAD_REQUEST = b"HTTP/1.1 400 Bad Request\r\n" + _NOTHING_MORE
_NO_PASSWORD = (
    b'HTTP/1.1 407 Proxy Authentication Required\r\nProxy-Authenticate: Basic realm="whystop"\r\n' + _NOTHING_MORE
)
_UNREACHABLE = b"HTTP/1.1 502 Bad Gateway\r\n" + _NOTHING_MORE


class ForwardProxy:
    def __init__(
        self,
        settings: Settings,
        relay: Relay,
        watch_list: WatchList,
        destinations: Destinations,
        interceptor: Interceptor,
        unread: Unread,
    ) -> None:
        self._relay = relay
        self._watch_list = watch_list
        self._destinations = destinations
        self._interceptor = interceptor
        self._unread = unread
        self._listener = Listener(self._serve, settings.listen, settings.options.allowed_hosts)
        self._password = secrets.token_hex(16)  # or every user of the machine could use us, and the user's own proxy
        self._credentials = b64encode(f"{_USER}:{self._password}".encode())

    @property
    def url(self) -> str:
        return self._listener.address.url()

    @property
    def url_with_password(self) -> str:
        return f"http://{_USER}:{self._password}@{self._listener.address}"

    async def open(self) -> None:
        await self._listener.open("--listen")
        self._own_origin = origin_of(self.url)

    def close(self) -> None:
        """Tunnels end with the event loop."""
        self._listener.close()

    async def _serve(self, client: Opening) -> None:
        head = await _read_head(client)
        request = _TO_A_PROXY.match(head)
        if request is None:
            self._relay.serve(client, self._choose_route)
            return
        try:
            origin = origin_of((request[2] or b"https://" + request[1]).decode(errors="replace"))
        except RefusedError:
            _turn_away(client, _BAD_REQUEST)
            return
        admitted = self._admits(client, head)
        self._unread.note_password(Host.of(origin), given=admitted)
        if not admitted:
            _turn_away(client, _NO_PASSWORD)
        elif request[2]:
            self._relay.serve(client, self._choose_by_target)
        else:
            client.received = client.received[len(head) :]
            await self._connect(client, origin)

    def _admits(self, client: Opening, head: bytes) -> bool:
        if given := _CREDENTIALS.search(head):
            return secrets.compare_digest(given[1], self._credentials)
        # Chromium takes no password from a proxy's URL, so without us it could not use the user's credentials either.
        return not self._destinations.lends_credentials and is_from_our_user(client.transport)

    async def _connect(self, client: Opening, origin: URL) -> None:
        plain = URL.build(scheme="http", host=origin.host or "", port=origin.port)
        if plain == self._own_origin or self._watch_list.has(Host.of(plain)):
            await self._connect_to_watched(client, origin, plain)
            return
        try:
            server = await self._destinations.dial(origin)
        except ConnectError:
            self._unread.note_tunnel(Host.of(origin))
            _turn_away(client, _UNREACHABLE)
            return
        try:
            _send(client, _CONNECTED)
            await tunnel.until_either_speaks(client, server)
            if _PLAIN_HTTP.match(client.received) and not self._watch_list.excludes(Host.of(plain)):
                self._serve_plain(client, plain, server)
            else:
                self._unread.note_tunnel(Host.of(origin))
                await tunnel.join(client, server)
        except BaseException:
            server.transport.abort()
            raise

    async def _connect_to_watched(self, client: Opening, origin: URL, plain: URL) -> None:
        """We answer before we dial, so that a call to a host that is down can be recorded."""
        _send(client, _CONNECTED)
        await client.read_some()
        if _PLAIN_HTTP.match(client.received):
            self._serve_plain(client, plain, None)
        elif self._watch_list.has(Host.of(origin)) and (inside := await self._interceptor.open(client, origin)):
            self._relay.serve(inside, partial(self._choose_at, origin))
        else:
            try:
                await tunnel.join(client, await self._destinations.dial(origin))
            except ConnectError:
                transports.reset(client.transport)

    def _serve_plain(self, client: Opening, origin: URL, server: Opening | None) -> None:
        """Node asks for a tunnel even for plain HTTP."""
        served = self._relay.serve(client, partial(self._choose_at, origin))
        if server is None:
            return
        if self._destinations.proxy_for(origin):  # which takes plain requests itself
            server.transport.close()
        else:
            server.hand_to(connection := UpstreamConnection())
            served.keep_upstream(self._destinations.direct(origin)[1], connection)

    def _choose_route(self, request: web.BaseRequest) -> tuple[Destination, Upstream]:
        if not self._listener.allows(request):
            raise RefusedError(403, "unknown_host", HOST_REFUSAL)
        return self._destinations.by_route(request.method, request.raw_path)

    def _choose_at(self, origin: URL, request: web.BaseRequest) -> tuple[Destination, Upstream]:
        return self._choose(origin, request, request.raw_path)

    def _choose_by_target(self, request: web.BaseRequest) -> tuple[Destination, Upstream]:
        origin, target = split_absolute(request.raw_path)
        return self._choose(origin, request, target)

    def _choose(self, origin: URL, request: web.BaseRequest, target: str) -> tuple[Destination, Upstream]:
        if origin == self._own_origin:  # a client sends our own base URLs through its proxy like any others
            return self._destinations.by_route(request.method, target)
        return self._destinations.by_origin(origin, request, target)


async def _read_head(client: Opening) -> bytes:
    """It stays in `received`. Empty if there is none, in which case the relay says what is wrong."""
    await client.read_some()
    while client.received[:1].isupper() and len(client.received) < _LONGEST_HEAD:
        if end := _END_OF_HEAD.search(client.received):
            return client.received[: end.end()]
        await client.read_more()
    return b""


def _send(client: Opening, data: bytes) -> None:
    if not client.transport.is_closing():
        client.transport.write(data)


def _turn_away(client: Opening, response: bytes) -> None:
    """The client hangs up. If we did, with a body still unread, it might never see the response."""
    _send(client, response)
    client.hand_to(asyncio.Protocol())
    if not client.transport.is_closing():
        client.transport.write_eof()
