"""The proxy port: accepts requests, runs an exchange for each, and answers itself when no upstream can."""

import asyncio
from collections.abc import Callable, Iterable

from aiohttp import web

from whystop.config.settings import Settings
from whystop.proxy.exchange import Exchange
from whystop.proxy.listening import Listener, server_context
from whystop.proxy.routing import HOST_REFUSAL, RefusedError, Router
from whystop.proxy.upstream import Upstream, make_connector
from whystop.proxy.watching import Observer
from whystop.stops.facts import Ending

_POLL_SECONDS = 0.02
_CAUSES = {
    "connect": "the connection was refused or failed",
    "dns": "its name does not resolve",
    "tls": "its certificate is not trusted, or the TLS handshake failed",
    "proxy": "the HTTP proxy refused or could not be reached",
    "timeout": "it did not answer in time",
    "disconnected": "it closed the connection without answering",
    "invalid_response": "its answer was not valid HTTP",
}


class _AlreadySent(web.StreamResponse):
    """Tells aiohttp what to do with the connection once an exchange has written the response."""

    def __init__(self, *, keep_alive: bool) -> None:
        super().__init__()
        self._keep_alive = keep_alive

    async def prepare(self, request: web.BaseRequest) -> None:
        pass

    async def write_eof(self, data: bytes = b"") -> None:
        pass


_SENT = {keep_alive: _AlreadySent(keep_alive=keep_alive) for keep_alive in (False, True)}


class Relay:
    def __init__(self, settings: Settings, observer: Observer, on_refusal: Callable[[str], None]) -> None:
        self._on_refusal = on_refusal
        options = self._options = settings.options
        self._observer = observer
        self._routes = settings.routes
        self._router = Router(settings.routes)
        self._tls = server_context(options.tls_cert, options.tls_key) if options.tls_cert and options.tls_key else None
        self._listener = Listener(self._handle, settings.listen, options.allowed_hosts)
        self._connector = make_connector(options.ca_file)
        self._upstreams = {route: Upstream(route, self._connector, options.connect_timeout) for route in self._routes}
        self._exchanges: set[Exchange] = set()
        self._watchdog: asyncio.Task[None] | None = None
        self._draining = False

    @property
    def url(self) -> str:
        return self._listener.address.url("https" if self._tls else "http")

    @property
    def in_flight(self) -> int:
        return len(self._exchanges)

    async def start(self) -> None:
        await self._listener.open("--listen", self._tls)
        self._watchdog = asyncio.create_task(self._check_exchanges())

    async def stop(self, grace: float) -> None:
        """Let calls in flight finish for `grace` seconds, then cancel the rest."""
        self._draining = True
        self._listener.stop_accepting()
        for exchange in self._exchanges:
            exchange.keep_alive = False
        deadline = asyncio.get_running_loop().time() + grace
        while self._exchanges and asyncio.get_running_loop().time() < deadline:
            _cancel(exchange for exchange in self._exchanges if exchange.watch.between_turns)
            await asyncio.sleep(_POLL_SECONDS)
        _cancel(self._exchanges)
        for _ in range(50):  # each exchange records itself as it unwinds
            if self._exchanges:
                await asyncio.sleep(_POLL_SECONDS)
        await self._listener.until_sent(deadline - asyncio.get_running_loop().time())
        self._listener.close()
        if self._watchdog:
            self._watchdog.cancel()
        for upstream in self._upstreams.values():
            upstream.close()
        await self._connector.close(abort_ssl=True)

    async def _handle(self, request: web.BaseRequest) -> web.StreamResponse:
        try:
            destination = self._router.resolve(request.method, request.raw_path)
            if destination.host is None and not self._listener.allows(request):
                raise RefusedError(403, "unknown_host", HOST_REFUSAL)
        except RefusedError as refusal:
            self._on_refusal(refusal.code)
            return self._error(request, request.raw_path, refusal)
        client, route, headers = request.transport, destination.route, request.headers
        if client is None:
            return _SENT[False]
        websocket = "Upgrade" in headers and _asks_for_websocket(request)
        watch = self._observer.watch(route, request.method, destination.target, headers, websocket)
        exchange = Exchange(request, client, watch)
        exchange.keep_alive &= not self._draining
        self._exchanges.add(exchange)
        try:
            await exchange.run(self._upstreams[route], destination, websocket=websocket)
            if exchange.answered or exchange.ending not in (Ending.BROKEN, Ending.STALLED):
                if not exchange.keep_alive or client.get_write_buffer_size():
                    await exchange.see_off(self._options.idle_timeout)
                return _SENT[exchange.keep_alive]
        finally:
            self._exchanges.discard(exchange)
        status, code = (504, "upstream_timeout") if exchange.ending is Ending.STALLED else (502, "upstream_unreachable")
        message = f"whystop got no answer from the upstream '{route.provider}': {_CAUSES[exchange.cause or 'timeout']}."
        return self._error(request, destination.target, RefusedError(status, code, message))

    def _error(self, request: web.BaseRequest, target: str, error: RefusedError) -> web.Response:
        body = self._observer.error_body(request.method, target, error.status, error.code, error.message)
        response = web.json_response(body, status=error.status, headers={"x-whystop-error": error.code})
        if self._draining or request.method == "CONNECT":
            response.force_close()
        return response

    async def _check_exchanges(self) -> None:
        """One sweep for all exchanges costs less than a timer for each piece."""
        limit = self._options.idle_timeout
        period = min(1.0, limit / 4)
        while True:
            await asyncio.sleep(period)
            for exchange in list(self._exchanges):
                exchange.check(period, limit)


def _asks_for_websocket(request: web.BaseRequest) -> bool:
    """Other upgrades, such as h2c, are declined by leaving the header out."""
    headers = request.headers
    upgrades = headers["Upgrade"].lower() == "websocket" and "upgrade" in headers.get("Connection", "").lower()
    return upgrades and not request.body_exists


def _cancel(exchanges: Iterable[Exchange]) -> None:
    for exchange in list(exchanges):
        exchange.finish(Ending.SHUTDOWN)
