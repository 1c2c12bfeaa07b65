"""Wires the parts together, and starts and stops them in order."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from contextlib import asynccontextmanager
from typing import NamedTuple, Protocol

from whystop.admin.activity import Activity
from whystop.admin.live import LivePage
from whystop.admin.metrics_page import MetricsPage
from whystop.admin.server import Admin
from whystop.config.settings import Settings
from whystop.observe.observer import Observer
from whystop.proxy import background
from whystop.proxy.port import ProxyPort
from whystop.proxy.relay import SETTLING_STEP_SECONDS, Relay
from whystop.telemetry.health import LAG_PERIOD
from whystop.telemetry.hub import Listener, Telemetry


class Running(NamedTuple):
    proxy: str  # the URL, as is the next
    admin: str
    settle: Callable[[], Awaitable[None]]  # until the listeners have the records of the calls that are over


class Port(Protocol):
    """Accepts clients and gives them to the relay."""

    @property
    def url(self) -> str: ...

    async def open(self) -> None: ...
    def close(self) -> None: ...


@asynccontextmanager
async def sidecar(
    settings: Settings,
    *,
    listeners: Iterable[Listener] = (),
    log: bool = True,
    make_port: Callable[[Settings, Relay], Port] = ProxyPort,
) -> AsyncIterator[Running]:
    """A running sidecar. Leaving the block drains the calls in flight and flushes the telemetry."""
    activity = Activity()
    live_page = LivePage(activity)
    telemetry = Telemetry(settings, [activity.add, *listeners], log=log)
    observer = Observer(telemetry, settings.tables, settings.attribution)

    def on_refusal(cause: str) -> None:
        telemetry.health.refusal(cause)
        live_page.refusal(cause)

    async def settle() -> None:
        await relay.settle()
        while telemetry.is_behind:  # noqa: ASYNC110  # an event would cost every call something
            await asyncio.sleep(SETTLING_STEP_SECONDS)

    relay = Relay(observer, on_refusal, settings.options.idle_timeout)
    port = make_port(settings, relay)
    metrics_page = MetricsPage(telemetry)
    admin = Admin(settings, metrics_page, live_page)
    telemetry.health.count_in_flight = live_page.count_in_flight = lambda: relay.in_flight
    telemetry.find_silent_calls = observer.silent_calls
    lag = background.repeat(telemetry.health.measure_lag, LAG_PERIOD, "the measuring of lag")
    started = False
    try:
        await port.open()
        live_page.offer(settings.routes, port.url)
        await admin.start()
        admin.ready = started = True
        yield Running(port.url, admin.url, settle)
    finally:
        admin.ready = False
        live_page.draining = True
        port.close()
        await relay.stop(settings.options.shutdown_grace)
        await telemetry.flush()
        if started and not telemetry.pushes_metrics:
            await metrics_page.wait_for_final_scrapes(settings.options.final_scrape)
        await admin.stop()
        metrics_page.close()
        lag.cancel()
