"""Hands each record to every output."""

import asyncio
import logging
from collections.abc import Callable, Iterable
from functools import partial
from time import monotonic
from typing import TYPE_CHECKING, Any, TypeVar

from msgspec.structs import replace

from whystop.config.errors import UserError
from whystop.config.settings import Settings
from whystop.record import Call, Generation, Request, StoplessCall
from whystop.telemetry.health import Health
from whystop.telemetry.labels import label_text
from whystop.telemetry.logs import Logs
from whystop.telemetry.metrics import STALL_SECONDS, Metrics
from whystop.telemetry.prices import Prices
from whystop.telemetry.series import Registry
from whystop.telemetry.tracing import parent_of
from whystop.telemetry.variables import Signal, is_pushed

if TYPE_CHECKING:
    from whystop.telemetry.pushed_logs import PushedLogs
    from whystop.telemetry.pushed_metrics import PushedMetrics
    from whystop.telemetry.spans import Spans

T = TypeVar("T")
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
        self.find_silent_calls: Callable[[float], Iterable[Request]] = lambda seconds: ()
        dropped_logs = partial(self.health.dropped, "logs")
        logs = Logs(settings.options.log_format, dropped_logs) if log else None
        pushed_logs = _start_pushing("LOGS", "logs", _pushed_logs, dropped_logs)
        self._spans = _start_pushing("TRACES", "spans", _spans, partial(self.health.dropped, "spans"))
        self._pushed_metrics = _start_pushing("METRICS", "metrics", _pushed_metrics, self.registry, self.refresh)
        self.pushes_metrics = self._pushed_metrics is not None
        self._listeners = [*(output.add for output in (logs, pushed_logs) if output), *listeners]
        self._backlogs = [output.backlog for output in (logs, pushed_logs, self._spans, self._pushed_metrics) if output]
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

    def stopless_call(self, call: StoplessCall) -> None:
        self._metrics.stopless_call(call)
        self._prices.price(call)

    def refresh(self) -> None:
        """Call it on the event loop before the metrics are read."""
        self.health.refresh()
        self._metrics.stalled(self.find_silent_calls(STALL_SECONDS))

    @property
    def is_behind(self) -> bool:
        """Whether some record has yet to reach the listeners."""
        return self._prices.is_behind

    async def flush(self) -> None:
        """Deliver what is queued, without waiting long for an output that is stuck."""
        await self._prices.close(_FLUSH_SECONDS)
        if self._pushed_metrics:
            self._pushed_metrics.push_for_the_last_time()
        deadline = monotonic() + _FLUSH_SECONDS
        for backlog in self._backlogs:
            backlog.close()
        for backlog in self._backlogs:
            await asyncio.to_thread(backlog.wait, deadline - monotonic())
            backlog.report_if_stuck()

    def _publish(self, call: Call, cost: float | None) -> None:
        self._metrics.cost(call, cost)
        if not isinstance(call, Generation):
            return
        generation = call if cost is None else replace(call, estimated_cost_usd=cost)
        if self._spans and generation.span_id:
            self._spans.backlog.put(generation)
        for listener in self._listeners:
            try:
                listener(generation)
            except Exception:
                _log.exception("an output failed to take a record")


def _start_pushing(signal: Signal, what: str, start: Callable[..., T], *arguments: Any) -> T | None:
    """No OTEL_* value stops us, as the specification asks. It may well be meant for another program."""
    try:
        return start(*arguments) if is_pushed(signal) else None
    except UserError as error:
        _log.warning("%s. whystop exports no %s", error, what)
    except Exception as error:
        _log.warning("an OTEL_* variable is not valid (%s). whystop exports no %s", type(error).__name__, what)
    return None


# The SDK is imported only when it is needed: it is large, and reads some of the variables as it loads.


def _spans(on_drop: Callable[[int], None]) -> "Spans":
    from whystop.telemetry.spans import Spans

    return Spans(on_drop)


def _pushed_logs(on_drop: Callable[[int], None]) -> "PushedLogs":
    from whystop.telemetry.pushed_logs import PushedLogs

    return PushedLogs(on_drop)


def _pushed_metrics(registry: Registry, refresh: Callable[[], None]) -> "PushedMetrics":
    from whystop.telemetry.pushed_metrics import PushedMetrics

    return PushedMetrics(registry, refresh)
