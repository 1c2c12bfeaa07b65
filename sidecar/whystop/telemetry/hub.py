"""Hands each record to every output."""

import asyncio
import logging
from collections.abc import Callable, Iterable
from functools import partial
from time import monotonic
from typing import TYPE_CHECKING

from msgspec.structs import replace

from whystop.config.errors import UserError
from whystop.config.settings import Settings
from whystop.record import Generation
from whystop.telemetry.backlog import Backlog
from whystop.telemetry.health import Health
from whystop.telemetry.labels import label_text
from whystop.telemetry.logs import Logs
from whystop.telemetry.metrics import Metrics
from whystop.telemetry.prices import Prices
from whystop.telemetry.series import Registry
from whystop.telemetry.tracing import parent_of, spans_are_wanted

if TYPE_CHECKING:
    from whystop.telemetry.spans import Spans

Listener = Callable[[Generation], None]  # runs on the event loop, so it must not block

_FLUSH_SECONDS = 2.0
_log = logging.getLogger(__name__)


class Telemetry:
    def __init__(self, settings: Settings, listeners: Iterable[Listener], *, log: bool) -> None:
        attribution = settings.attribution
        self.registry = Registry({name: label_text(attribution.fixed_values[name]) for name in attribution.labels})
        self.health = Health(self.registry)
        self._metrics = Metrics(self.registry, self.health, attribution)
        self._prices = Prices(settings.options.prices, self._publish)
        self._listeners = list(listeners)
        self._backlogs: list[Backlog[Generation]] = []
        self._spans = _start_spans(partial(self.health.dropped, "spans")) if spans_are_wanted() else None
        if self._spans:
            self._backlogs.append(self._spans.backlog)
        if log:
            self._backlogs.append(Logs(settings.options.log_format, partial(self.health.dropped, "logs")).backlog)
            self._listeners.insert(0, self._backlogs[-1].put)
        self.request = self._metrics.request
        self.reader_fault = self.health.reader_fault

    def generation(self, generation: Generation) -> None:
        parent = parent_of(generation.origin.traceparent)
        trace_id, span_id = parent.trace_id if parent else None, None
        if self._spans:
            trace_id, span_id = self._spans.new_ids(generation.origin, trace_id)
        if trace_id:
            generation = replace(generation, trace_id=trace_id, span_id=span_id)
        self._metrics.generation(generation)
        self._prices.price(generation)

    async def flush(self) -> None:
        """Deliver what is queued, without waiting long for an output that is stuck."""
        await self._prices.close(_FLUSH_SECONDS)
        deadline = monotonic() + _FLUSH_SECONDS
        for backlog in self._backlogs:
            backlog.close()
        for backlog in self._backlogs:
            await asyncio.to_thread(backlog.wait, deadline - monotonic())

    def _publish(self, generation: Generation, cost: float | None) -> None:
        if cost is not None:
            generation = replace(generation, estimated_cost_usd=cost)
        self._metrics.cost(generation)
        if self._spans and generation.span_id:
            self._spans.backlog.put(generation)
        for listener in self._listeners:
            try:
                listener(generation)
            except Exception:
                _log.exception("an output failed to take a record")


def _start_spans(on_drop: Callable[[int], None]) -> "Spans | None":
    """No OTEL_* value stops us, as the specification asks. It may well be meant for another program."""
    try:
        from whystop.telemetry.spans import Spans  # the SDK reads some of the variables as it is imported

        return Spans(on_drop)
    except UserError as error:
        _log.warning("%s. whystop exports no spans", error)
    except Exception as error:
        _log.warning("an OTEL_* variable is not valid (%s). whystop exports no spans", type(error).__name__)
    return None
