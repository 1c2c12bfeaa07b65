"""Answers on the admin port."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from aiohttp import web
from prometheus_client.exposition import choose_encoder

from whystop.admin.live import LivePage
from whystop.config.address import is_loopback
from whystop.config.settings import Settings
from whystop.proxy import transports
from whystop.proxy.listening import Listener
from whystop.proxy.opening import Opening
from whystop.proxy.routing import HOST_REFUSAL
from whystop.proxy.serving import Handler, http_server
from whystop.telemetry.hub import Telemetry

_CLOSING_SECONDS = 0.1
_SCRAPE_PATIENCE = 60.0  # seconds for a scraper to take the last bytes


class Admin:
    def __init__(self, settings: Settings, telemetry: Telemetry, live_page: LivePage) -> None:
        self.ready = False
        self.pages: dict[str, Handler] = {
            "/": live_page.document,
            "/live.json": live_page.figures,
            "/metrics": self._metrics,
            "/healthz": self._live,
            "/readyz": self._ready,
        }
        self._telemetry = telemetry
        # Probes and scrapers come by whatever name the cluster gives them, so only loopback is guarded.
        allowed = settings.options.allowed_hosts if is_loopback(settings.admin_listen.host) else ()
        self._server = http_server(self._handle)
        self._listener = Listener(self._serve, settings.admin_listen, allowed)
        self._renderer = ThreadPoolExecutor(1, "scrapes")  # rendering many series would stall every stream
        self._scraped = asyncio.Event()

    @property
    def url(self) -> str:
        return self._listener.address.url()

    async def start(self) -> None:
        await self._listener.open("--admin-listen")

    async def wait_for_scrape(self, patience: float) -> None:
        """Until a scrape that starts from now on has been answered."""
        self._scraped = asyncio.Event()
        with suppress(TimeoutError):
            async with asyncio.timeout(patience):
                await self._scraped.wait()

    async def stop(self) -> None:
        self._listener.close()
        await self._server.shutdown(_CLOSING_SECONDS)
        self._renderer.shutdown(wait=False, cancel_futures=True)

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

    async def _metrics(self, request: web.BaseRequest) -> web.StreamResponse:
        scraped = self._scraped
        self._telemetry.prepare_scrape()
        encode, content_type = choose_encoder(request.headers.get("Accept", ""))
        body = await asyncio.get_running_loop().run_in_executor(self._renderer, encode, self._telemetry.registry)
        response = web.Response(body=body, headers={"Content-Type": content_type})
        await response.prepare(request)
        await response.write_eof()
        if request.transport:
            await transports.until_sent(request.transport, _SCRAPE_PATIENCE)
        scraped.set()
        return response

    async def _live(self, request: web.BaseRequest) -> web.Response:
        return web.Response(text="ok\n")

    async def _ready(self, request: web.BaseRequest) -> web.Response:
        return web.Response(text="ready\n") if self.ready else web.Response(status=503, text="not ready\n")
