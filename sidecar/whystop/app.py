"""Wires the parts together, and starts and stops them in order."""

import asyncio
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager
from typing import NamedTuple

from whystop.admin.activity import Activity
from whystop.admin.live import LivePage
from whystop.admin.server import Admin
from whystop.config.settings import Settings
from whystop.observe.observer import Observer
from whystop.proxy.relay import Relay
from whystop.telemetry.hub import Listener, Telemetry


class Urls(NamedTuple):
    proxy: str
    admin: str


@asynccontextmanager
async def sidecar(settings: Settings, *, listeners: Iterable[Listener] = (), log: bool = True) -> AsyncIterator[Urls]:
    """A running sidecar. Leaving the block drains the calls in flight and flushes the telemetry."""
    activity = Activity()
    live_page = LivePage(activity)
    telemetry = Telemetry(settings, [activity.add, *listeners], log=log)
    relay = Relay(settings, Observer(telemetry, settings.tables, settings.label_headers), telemetry.health.refusal)
    admin = Admin(settings, telemetry, live_page)
    telemetry.health.in_flight.set_function(lambda: relay.in_flight)
    lag = asyncio.create_task(telemetry.health.measure_lag())
    started = False
    try:
        await relay.start()
        live_page.offer(settings.routes, relay.url)
        await admin.start()
        admin.ready = started = True
        yield Urls(relay.url, admin.url)
    finally:
        admin.ready = False
        await relay.stop(settings.options.shutdown_grace)
        await telemetry.flush()
        if started:
            await admin.wait_for_scrape(settings.options.final_scrape)
        admin.stop()
        lag.cancel()
