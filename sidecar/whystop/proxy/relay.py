"""Serves client connections: runs an exchange for each request, and answers itself when no upstream can."""

import asyncio
import logging
from collections.abc import Callable
from functools import partial
from time import monotonic
from typing import cast

from aiohttp import web

from whystop.proxy import background, transports
from whystop.proxy.client import Chooser, ClientConnection
from whystop.proxy.exchange import Exchange
from whystop.proxy.opening import Opening
from whystop.proxy.reading import Reading, ReadingQueue
from whystop.proxy.routing import Destination, RefusedError
from whystop.proxy.serving import AlreadySent, http_server
from whystop.proxy.watching import Observer
from whystop.proxy.websocket import CLOSING_SECONDS, WebSocketExchange, asks_for_websocket
from whystop.stops.facts import Ending

_POLL_SECONDS = 0.02
_UNWINDING_SECONDS = CLOSING_SECONDS + 0.5  # for calls that are cut at shutdown to close and be recorded
_LEAST_PATIENCE = 0.1
SETTLING_STEP_SECONDS = 0.001
_SETTLING_STEPS = 500
_CAUSES = {
    "connect": "the connection was refused or failed",
    "dns": "its name does not resolve",
    "tls": "its certificate is not trusted, or the TLS handshake failed",
    "proxy": "the HTTP proxy refused or could not be reached",
    "timeout": "it did not answer in time",
    "disconnected": "it closed the connection without answering",
    "invalid_response": "its answer was not valid HTTP",
    "descriptors": "whystop itself has run out of file descriptors or memory",
}
_SENT = {keep_alive: AlreadySent(keep_alive=keep_alive) for keep_alive in (False, True)}

_log = logging.getLogger(__name__)


class Relay:
    def __init__(self, observer: Observer, on_refusal: Callable[[str], None], idle_timeout: float) -> None:
        self._observer = observer
        self._on_refusal = on_refusal
        self._idle_timeout = idle_timeout
        self._server = http_server(self._handle, partial(on_refusal, "malformed"))
        self._clients: set[ClientConnection] = set()
        self._exchanges: set[Exchange] = set()
        self._reading_queue = ReadingQueue()
        self._long_lived: set[Exchange] = set()
        self._draining = False
        # One sweep over all exchanges costs less than a timer for each piece.
        period = min(1.0, idle_timeout / 4)
        self._sweep = background.repeat(partial(self._check_exchanges, period), period, "the check for timeouts")

    @property
    def in_flight(self) -> int:
        return len(self._exchanges)

    def serve(self, opening: Opening, choose: Chooser) -> ClientConnection:
        """Take over a connection, and relay each of its requests to where `choose` says."""
        client = ClientConnection(self._server(), choose, self._clients.discard)
        if not opening.transport.is_closing():
            self._clients.add(client)
            opening.hand_to(client)
        return client

    async def settle(self) -> None:
        """Wait until the calls whose clients are done have been read. One that stays open is waited for only once."""
        for _ in range(_SETTLING_STEPS):
            if self._exchanges <= self._long_lived:
                break
            await asyncio.sleep(SETTLING_STEP_SECONDS)
        self._long_lived = set(self._exchanges)
        while self._reading_queue:  # noqa: ASYNC110  # an event would cost every call something
            await asyncio.sleep(SETTLING_STEP_SECONDS)

    async def stop(self, grace: float) -> None:
        """Let calls in flight finish for `grace` seconds, then cut the rest."""
        self._draining = True
        for exchange in self._exchanges:
            exchange.keep_alive = False
        deadline = monotonic() + grace
        while self._exchanges and monotonic() < deadline:
            for exchange in [exchange for exchange in self._exchanges if exchange.reading.between_turns]:
                exchange.shut_down()
            await asyncio.sleep(_POLL_SECONDS)
        unwound_by = max(deadline, monotonic() + _UNWINDING_SECONDS)
        while (self._exchanges or self._reading_queue) and monotonic() < unwound_by:
            for exchange in list(self._exchanges):
                exchange.shut_down()
            await asyncio.sleep(_POLL_SECONDS)
        patience = max(deadline - monotonic(), _LEAST_PATIENCE)
        await asyncio.gather(*[transports.close_when_sent(client.transport, patience) for client in self._clients])
        self._sweep.cancel()

    async def _handle(self, request: web.BaseRequest) -> web.StreamResponse:
        transport = request.transport
        if transport is None or transport.is_closing():
            return _SENT[False]
        client = cast(ClientConnection, transport.get_protocol())
        early_frames = client.framing.take_early_frames()
        try:
            destination, upstream = client.choose(request)
        except RefusedError as refusal:
            self._on_refusal(refusal.code)
            return self._error(request, request.raw_path, refusal, close=request.method == "CONNECT")
        websocket = asks_for_websocket(request)
        watch = self._observer.watch(destination.route, request.method, destination.target, request.headers, websocket)
        reading = Reading(watch, self._reading_queue)
        if websocket:
            return await self._run(WebSocketExchange(request, client, upstream, reading, early_frames), destination)
        return await self._run(Exchange(request, client, upstream, reading), destination)

    async def _run(self, exchange: Exchange, destination: Destination) -> web.StreamResponse:
        exchange.keep_alive &= not self._draining
        self._exchanges.add(exchange)
        try:
            await exchange.run(destination)
            if exchange.needs_error_response:
                return self._no_answer(exchange, destination)
            if not exchange.keep_alive or exchange.client.transport.get_write_buffer_size():
                await exchange.deliver_last_bytes(self._idle_timeout)
            if exchange.keep_alive and exchange.reading.is_behind:  # or one client could pile up unread calls
                await exchange.reading.until_caught_up()
            return _SENT[exchange.keep_alive]
        finally:
            self._exchanges.discard(exchange)

    def _no_answer(self, exchange: Exchange, destination: Destination) -> web.StreamResponse:
        if destination.transparent:
            transports.reset(exchange.client.transport)
            return _SENT[False]
        status, code = (504, "upstream_timeout") if exchange.ending is Ending.STALLED else (502, "upstream_unreachable")
        why = _CAUSES[exchange.cause or "timeout"]
        message = f"whystop got no answer from the upstream '{destination.route.provider}': {why}."
        close = exchange.may_upgrade or exchange.cause == "descriptors"
        return self._error(exchange.request, destination.target, RefusedError(status, code, message), close=close)

    def _error(self, request: web.BaseRequest, target: str, error: RefusedError, *, close: bool) -> web.Response:
        body = self._observer.error_body(request.method, target, error.status, error.code, error.message)
        response = web.json_response(body, status=error.status, headers={"x-whystop-error": error.code})
        if close or self._draining:
            response.force_close()
        return response

    def _check_exchanges(self, elapsed: float) -> None:
        for exchange in list(self._exchanges):
            try:
                exchange.check(elapsed, self._idle_timeout)
            except Exception:
                _log.exception("a fault in checking one call for a timeout")
