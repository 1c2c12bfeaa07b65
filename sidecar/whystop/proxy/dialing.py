"""Opens connections: by name, through an HTTP proxy if there is one, and with verified TLS."""

import asyncio
import ipaddress
import socket
import ssl
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any
from urllib.request import proxy_bypass_environment  # type: ignore[attr-defined]

from aiohappyeyeballs import start_connection
from yarl import URL

from whystop.config.routes import parse_url
from whystop.proxy import descriptors, heads, transports
from whystop.proxy.opening import Opening
from whystop.proxy.responses import InvalidResponseError, ResponseParser

_NEXT_ADDRESS_AFTER = 0.25  # seconds, as RFC 8305 advises
_KEEP_ADDRESSES = 1.0  # seconds; short, so that a name still spreads connections over its addresses


class ConnectError(Exception):
    """Says only which step failed. The text of the exception behind it can hold credentials."""

    def __init__(self, cause: str) -> None:
        self.cause = cause


def proxy_for(url: URL, proxies: Mapping[str, str]) -> URL | None:
    """`proxies` is what `urllib.request.getproxies_environment` gives.

    Its documented twin, and that of `proxy_bypass_environment`, would also obey macOS's system settings.
    """
    kind = url.scheme if url.scheme in proxies else "all"
    proxy = proxies.get(kind)
    if not proxy or any(_exempts(entry.strip(), url) for entry in proxies.get("no", "").split(",")):
        return None
    return parse_url(proxy if "://" in proxy else f"http://{proxy}", f"{kind.upper()}_PROXY")


def _exempts(no_proxy_entry: str, url: URL) -> bool:
    """urllib knows neither networks nor `*.example.com`, which Node and Go take."""
    with suppress(ValueError):
        return ipaddress.ip_address(url.host or "") in ipaddress.ip_network(no_proxy_entry.strip("[]"), strict=False)
    return bool(proxy_bypass_environment(f"{url.host}:{url.port}", {"no": no_proxy_entry.removeprefix("*.")}))


class Dialer:
    """Its methods raise ConnectError."""

    def __init__(self, trust: ssl.SSLContext, timeout: float) -> None:
        self._trust = trust
        self._timeout = timeout
        self._lookups: dict[tuple[str, int], asyncio.Task[Any]] = {}

    async def open(self, url: URL, proxy: URL | None) -> Opening:
        """A connection that takes HTTP requests for `url`. A proxy takes plain ones itself, and tunnels the others."""
        try:
            async with asyncio.timeout(self._timeout):
                if proxy and url.scheme == "http":
                    return await self._open_proxy(proxy)
                opening = await self.open_raw(url, proxy)
                return await self._secure(opening, url)
        except TimeoutError:
            raise ConnectError("timeout") from None

    async def open_raw(self, url: URL, proxy: URL | None) -> Opening:
        """A connection that takes any bytes to the URL's host and port. The caller limits the time."""
        if proxy is None:
            return await self._open_tcp(url)
        opening = await self._open_proxy(proxy)
        try:
            with _failing_as("proxy"):
                await _ask_for_tunnel(opening, url, proxy)
        except BaseException:
            opening.transport.abort()
            raise
        return opening

    async def _open_proxy(self, proxy: URL) -> Opening:
        try:
            return await self._secure(await self._open_tcp(proxy), proxy)
        except ConnectError as error:
            raise ConnectError("descriptors" if error.cause == "descriptors" else "proxy") from None

    async def _open_tcp(self, url: URL) -> Opening:
        addresses = await self._look_up(url.raw_host or "", url.port or 0)
        with _failing_as("connect"):
            sock = await start_connection(addresses, happy_eyeballs_delay=_NEXT_ADDRESS_AFTER)
            transports.keep_alive(sock)
            return await Opening.of(sock)

    async def _secure(self, opening: Opening, url: URL) -> Opening:
        if url.scheme != "https":
            return opening
        with _failing_as("tls"):
            return await opening.start_tls(self._trust, (url.raw_host or "").rstrip("."))

    async def _look_up(self, host: str, port: int) -> Any:
        """Callers share a look-up, as the loop has few threads for them."""
        lookup = self._lookups.get((host, port))
        if lookup is None:
            lookup = self._lookups[host, port] = asyncio.create_task(_addresses_of(host, port))
            lookup.add_done_callback(partial(self._forget_in_time, (host, port)))
        return await asyncio.shield(lookup)

    def _forget_in_time(self, name: tuple[str, int], lookup: asyncio.Task[Any]) -> None:
        if lookup.cancelled() or lookup.exception():
            del self._lookups[name]
        else:
            asyncio.get_running_loop().call_later(_KEEP_ADDRESSES, self._lookups.pop, name)


async def _addresses_of(host: str, port: int) -> Any:
    try:
        return await asyncio.get_running_loop().getaddrinfo(host, port, type=socket.SOCK_STREAM)
    except (OSError, UnicodeError) as error:
        # A resolver that cannot open its files reports an unknown name.
        ours = descriptors.none_left() or getattr(error, "errno", None) == socket.EAI_MEMORY
        raise ConnectError("descriptors" if ours else "dns") from None


async def _ask_for_tunnel(opening: Opening, url: URL, proxy: URL) -> None:
    authority = f"{url.host_subcomponent}:{url.port}".encode()
    credentials = heads.basic_auth(b"Proxy-Authorization", proxy)
    if not opening.transport.is_closing():
        opening.transport.write(b"CONNECT %b HTTP/1.1\r\nHost: %b\r\n%b\r\n" % (authority, authority, credentials))
    parser, head = ResponseParser(), None
    while head is None or head.status < 200:
        await opening.read_some()
        head, opening.received = parser.read_head(opening.received)
    if head.status >= 300:
        raise ConnectError("proxy")


@contextmanager
def _failing_as(cause: str) -> Iterator[None]:
    try:
        yield
    except TimeoutError:
        raise ConnectError("timeout") from None
    except OSError as error:
        raise ConnectError("descriptors" if descriptors.is_shortage(error) else cause) from None
    except (InvalidResponseError, ValueError):  # the second is for a name that TLS cannot carry
        raise ConnectError(cause) from None
