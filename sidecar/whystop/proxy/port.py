"""The proxy port: gives each connection to the relay, with the configured routes as its only destinations."""

import asyncio
from urllib.request import getproxies_environment

from aiohttp import web

from whystop.config.routes import Route
from whystop.config.settings import Options, Settings
from whystop.proxy.certificates import ServerCertificate, client_context
from whystop.proxy.dialing import Dialer, proxy_for
from whystop.proxy.listening import Listener
from whystop.proxy.opening import Opening
from whystop.proxy.relay import Relay
from whystop.proxy.routing import HOST_REFUSAL, Destination, RefusedError, Router
from whystop.proxy.upstream import Upstream

_HANDSHAKE_SECONDS = 60.0


class ProxyPort:
    def __init__(self, settings: Settings, relay: Relay) -> None:
        self._certificate = _certificate_of(settings.options)
        self._relay = relay
        self._router = Router(settings.routes)
        self._listener = Listener(self._serve, settings.listen, settings.options.allowed_hosts)
        self._upstreams = _upstreams_of(settings)

    @property
    def url(self) -> str:
        return self._listener.address.url("https" if self._certificate else "http")

    async def open(self) -> None:
        await self._listener.open("--listen")

    def close(self) -> None:
        """Connections that are open stay with the relay."""
        self._listener.close()

    async def _serve(self, opening: Opening) -> None:
        if self._certificate:
            async with asyncio.timeout(_HANDSHAKE_SECONDS):
                opening = await opening.start_tls(self._certificate.current_context())
        self._relay.serve(opening, self._choose)

    def _choose(self, request: web.BaseRequest) -> tuple[Destination, Upstream]:
        destination = self._router.resolve(request.method, request.raw_path)
        if destination.host is None and not self._listener.allows(request):
            raise RefusedError(403, "unknown_host", HOST_REFUSAL)
        return destination, self._upstreams[destination.route]


def check_settings(settings: Settings) -> None:
    """Raises the UserError that a certificate or a proxy variable would cause at start-up."""
    _certificate_of(settings.options)
    _upstreams_of(settings)


def _certificate_of(options: Options) -> ServerCertificate | None:
    return ServerCertificate(options.tls_cert, options.tls_key) if options.tls_cert and options.tls_key else None


def _upstreams_of(settings: Settings) -> dict[Route, Upstream]:
    dialer = Dialer(client_context(settings.options.ca_file), settings.options.connect_timeout)
    proxies = getproxies_environment()
    return {route: Upstream(route.url, proxy_for(route.url, proxies), dialer) for route in settings.routes}
