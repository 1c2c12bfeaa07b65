"""Connections to one upstream: through the right proxy, verified, and reused only while that is safe."""

import asyncio
import ipaddress
import ssl
from base64 import b64encode
from contextlib import suppress
from functools import partial
from time import monotonic
from typing import Any, cast
from urllib.request import getproxies_environment, proxy_bypass_environment  # type: ignore[attr-defined]

import aiohttp
from aiohttp.connector import Connection
from yarl import URL

from whystop.config.errors import UserError
from whystop.config.routes import Route, parse_url
from whystop.proxy.link import Link

_FIRST_REUSE_LIMIT = 0.9  # seconds idle; below every common server's keep-alive timeout
_LONGEST_IDLE = 60.0


def make_connector(ca_file: str | None) -> aiohttp.TCPConnector:
    context = ssl.create_default_context()
    context.set_alpn_protocols(["http/1.1"])
    if ca_file:
        try:
            context.load_verify_locations(ca_file)
        except OSError as error:
            cause = "it holds no PEM certificate" if isinstance(error, ssl.SSLError) else error.strerror
            raise UserError(f"cannot use --ca-file {ca_file}: {cause}") from None
    connector = aiohttp.TCPConnector(limit=0, ssl=context, keepalive_timeout=_LONGEST_IDLE)
    connector._factory = cast(Any, partial(Link, asyncio.get_running_loop()))
    return connector


def proxy_for(url: URL) -> URL | None:
    proxies = getproxies_environment()
    kind = url.scheme if url.scheme in proxies else "all"
    proxy = proxies.get(kind)
    if not proxy or proxy_bypass_environment(f"{url.host}:{url.port}", proxies):
        return None
    for entry in proxies.get("no", "").split(","):
        with suppress(ValueError):
            if ipaddress.ip_address(url.host or "") in ipaddress.ip_network(entry.strip(" []"), strict=False):
                return None
    return parse_url(proxy if "://" in proxy else f"http://{proxy}", f"{kind.upper()}_PROXY")


def cause_of(error: BaseException) -> str:
    """A short class for a failure to connect. The exception's own text can hold credentials."""
    if isinstance(error, TimeoutError):
        return "timeout"
    if isinstance(error, aiohttp.ClientSSLError):
        return "tls"
    if isinstance(error, aiohttp.ClientProxyConnectionError | aiohttp.ClientHttpProxyError):
        return "proxy"
    return "dns" if isinstance(error, aiohttp.ClientConnectorDNSError) else "connect"


class Upstream:
    """A request sent just as the upstream closes an idle connection is lost, and we may not send it again.

    So we reuse a connection for only half as long as the upstream is known to keep one. To find that out, one
    connection that is too old to use is left open as a probe.
    """

    def __init__(self, route: Route, connector: aiohttp.TCPConnector, connect_timeout: float) -> None:
        url, proxy = route.url, proxy_for(route.url)
        self._connector = connector
        self._timeout = aiohttp.ClientTimeout(connect=connect_timeout, ceil_threshold=float("inf"))
        # It only tells the connector where to go, and is never sent.
        self._address = aiohttp.ClientRequest("GET", url.origin(), proxy=proxy, loop=asyncio.get_running_loop())
        self._reuse_limit = _FIRST_REUSE_LIMIT
        self._probe: Connection | None = None

        self.host = url.host_port_subcomponent or ""
        self.authorization = _basic_auth(b"Authorization", url)
        plain_proxy = proxy if url.scheme == "http" else None
        self.target_prefix = f"http://{self.host}" if plain_proxy else ""
        self.proxy_authorization = _basic_auth(b"Proxy-Authorization", plain_proxy)

    async def connect(self) -> tuple[Connection, Link]:
        while True:
            connection = await self._connector.connect(self._address, [], self._timeout)
            link = cast(Link, connection.protocol)
            link.on_idle_close = self._learn_from_close
            if link.idle_since is None or self._may_reuse(monotonic() - link.idle_since):
                return connection, link
            if self._probe:
                link.on_idle_close = None
                connection.close()
            else:
                self._probe = connection
                asyncio.get_running_loop().call_later(_LONGEST_IDLE, self._end_probe, connection)

    def close(self) -> None:
        if self._probe:
            self._end_probe(self._probe)

    def _may_reuse(self, idle: float) -> bool:
        if idle > self._reuse_limit and self._probe:
            self._reuse_limit = max(self._reuse_limit, _idle_time(cast(Link, self._probe.protocol)) / 2)
        return idle <= self._reuse_limit

    def _learn_from_close(self, link: Link) -> None:
        if link.idle_since is not None:
            self._reuse_limit = min(self._reuse_limit, _idle_time(link) / 2)
        if self._probe and self._probe.protocol is link:
            self._end_probe(self._probe)

    def _end_probe(self, probe: Connection) -> None:
        if probe is self._probe:
            link = cast(Link, probe.protocol)
            self._reuse_limit = min(_idle_time(link), _LONGEST_IDLE) / 2
            self._probe = link.on_idle_close = None
            probe.close()


def _idle_time(link: Link) -> float:
    return monotonic() - (link.idle_since or 0)


def _basic_auth(name: bytes, url: URL | None) -> bytes:
    if url is None or not (url.user or url.password):
        return b""
    return b"%b: Basic %b\r\n" % (name, b64encode(f"{url.user or ''}:{url.password or ''}".encode()))
