"""Answers /metrics."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from math import inf

from aiohttp import web
from prometheus_client.exposition import choose_encoder

from whystop.admin.scrapers import Scraper, Scrapers, Visit
from whystop.proxy import transports
from whystop.telemetry.exposition import Exposition
from whystop.telemetry.hub import Telemetry

_TIMEOUT_HEADER = "X-Prometheus-Scrape-Timeout-Seconds"
_SCRAPE_PATIENCE = 60.0  # seconds for a scraper to take the last bytes
_LONGEST_PAUSE = 1.0
_POLL_SECONDS = 0.05


class MetricsPage:
    def __init__(self, telemetry: Telemetry) -> None:
        self._telemetry = telemetry
        self._scrapers = Scrapers()
        self._renderer = ThreadPoolExecutor(1, "scrapes")  # rendering many series would stall every stream
        self._values_are_final = False
        self._someone_is_done = False

    async def answer(self, request: web.BaseRequest) -> web.StreamResponse:
        scraper = await self._scraper_of(request)
        self._telemetry.refresh()
        registry = self._telemetry.registry
        births, is_final = registry.births, self._values_are_final and request.method == "GET"
        released = scraper.released if scraper else inf
        encode, content_type = choose_encoder(request.headers.get("Accept", ""))
        body = await asyncio.get_running_loop().run_in_executor(self._renderer, encode, Exposition(registry, released))
        response = web.Response(body=body, headers={"Content-Type": content_type})
        await response.prepare(request)
        await response.write_eof()
        # A scraper that gives up cancels this handler, and is shown the same zeros next time.
        if scraper:
            scraper.introduced = births
        if request.transport:
            await transports.until_sent(request.transport, _SCRAPE_PATIENCE)
        if is_final and released >= births:
            self._someone_is_done = True
            if scraper:
                scraper.is_done = True
        return response

    async def wait_for_final_scrapes(self, patience: float) -> None:
        """Until every scraper that is expected has had the values as they are now, or anybody has if none is."""
        self._values_are_final = True
        with suppress(TimeoutError):
            async with asyncio.timeout(patience):
                while not self._all_are_done():  # noqa: ASYNC110 - time alone can end the wait for a scraper
                    await asyncio.sleep(_POLL_SECONDS)

    def close(self) -> None:
        self._renderer.shutdown(wait=False, cancel_futures=True)

    def _all_are_done(self) -> bool:
        return self._someone_is_done and all(scraper.is_done for scraper in self._scrapers.expected())

    async def _scraper_of(self, request: web.BaseRequest) -> Scraper | None:
        headers = request.headers
        if _TIMEOUT_HEADER not in headers or request.method != "GET" or not request.transport:
            return None
        signature = hash((headers[_TIMEOUT_HEADER], headers.get("User-Agent"), request.query_string))
        visit, pause = Visit(signature, request.remote, request.transport), 0.0
        if self._scrapers.is_in_doubt(visit):
            with suppress(ValueError):
                pause = max(0.0, min(float(headers[_TIMEOUT_HEADER]) / 2, _LONGEST_PAUSE))
            await asyncio.sleep(pause)
        return self._scrapers.admit(visit, self._telemetry.registry.births, pause)
