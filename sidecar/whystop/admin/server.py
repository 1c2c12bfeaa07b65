"""Answers on the admin port."""

from aiohttp import web

from whystop.admin.live import LivePage
from whystop.admin.metrics_page import MetricsPage
from whystop.config.address import is_loopback
from whystop.config.settings import Settings
from whystop.proxy.listening import Listener
from whystop.proxy.opening import Opening
from whystop.proxy.routing import HOST_REFUSAL
from whystop.proxy.serving import Handler, http_server

_CLOSING_SECONDS = 0.1


class Admin:
    def __init__(self, settings: Settings, metrics_page: MetricsPage, live_page: LivePage) -> None:
        self.ready = False
        self.pages: dict[str, Handler] = {
            "/": live_page.document,
            "/live.json": live_page.figures,
            "/metrics": metrics_page.answer,
            "/healthz": self._live,
            "/readyz": self._ready,
        }
        # Probes and scrapers come by whatever name the cluster gives them, so only loopback is guarded.
        allowed = settings.options.allowed_hosts if is_loopback(settings.admin_listen.host) else ()
        self._server = http_server(self._handle)
        self._listener = Listener(self._serve, settings.admin_listen, allowed)

    @property
    def url(self) -> str:
        return self._listener.address.url()

    async def start(self) -> None:
        await self._listener.open("--admin-listen")

    async def stop(self) -> None:
        self._listener.close()
        await self._server.shutdown(_CLOSING_SECONDS)

    async def _serve(self, opening: Opening) -> None:
        if not opening.transport.is_closing():
            opening.hand_to(self._server())

    async def _handle(self, request: web.BaseRequest) -> web.StreamResponse:
        if not self._listener.allows(request):
            return web.Response(status=403, text=HOST_REFUSAL + "\n")
        if request.path not in self.pages:
            return web.Response(status=404, text=f"This is whystop's admin port: {', '.join(self.pages)}\n")
        if request.method not in ("GET", "HEAD"):
            return web.Response(status=405, headers={"Allow": "GET, HEAD"})
        return await self.pages[request.path](request)

    async def _live(self, request: web.BaseRequest) -> web.Response:
        return web.Response(text="ok\n")

    async def _ready(self, request: web.BaseRequest) -> web.Response:
        return web.Response(text="ready\n") if self.ready else web.Response(status=503, text="not ready\n")
