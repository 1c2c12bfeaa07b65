"""Metrics about the sidecar itself."""

import asyncio
import platform
import threading
from collections.abc import Callable
from time import monotonic

from whystop.telemetry.series import Counter, Gauge, Histogram, Metric, Registry
from whystop.version import __version__

LAG_PERIOD = 0.25

_LAG_SECONDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5)


class Health:
    def __init__(self, registry: Registry) -> None:
        def counter(name: str, text: str, *labels: str) -> Metric[Counter]:
            return Metric(registry, Counter, f"whystop_{name}_total", text, labels)

        def gauge(name: str, text: str, **labels: str) -> Gauge:
            return Metric(registry, Gauge, f"whystop_{name}", text, tuple(labels))[tuple(labels.values())]

        gauge(
            "build_info", "The running version.", version=__version__, python_version=platform.python_version()
        ).value = 1
        self.count_in_flight: Callable[[], int] = lambda: 0
        self._in_flight = gauge("requests_in_flight", "Open exchanges, WebSockets included.")
        self._tasks = gauge("event_loop_tasks", "Tasks that are alive on the event loop.")
        self._faults = counter(
            "reader_faults", "Events or documents that were relayed but not read.", "dialect", "fault"
        )
        self._refusals = counter(
            "refused_requests", "Requests that were malformed, or meant for no configured upstream.", "cause"
        )
        dropped = counter("telemetry_dropped", "Log lines and spans that could not be delivered.", "signal")
        self._dropped = {signal: dropped[signal,] for signal in ("logs", "spans")}
        self._dropping = threading.Lock()
        self._overflows = counter("label_overflow", "Times that a label value was replaced by overflow.", "label")
        for label in ("model", "response_model", "raw_reason", "error_type", "series"):
            self._overflows[label,].value = 0
        self._lag = Metric(
            registry,
            Histogram,
            "whystop_event_loop_lag_seconds",
            "How late the event loop runs a timer: the delay that the sidecar adds to every stream.",
            bounds=_LAG_SECONDS,
        )[()]
        self._lag_measured_at: float | None = None

    def reader_fault(self, dialect: str, fault: str, count: int) -> None:
        self._faults[dialect, fault].value += count

    def refusal(self, cause: str) -> None:
        self._refusals[cause,].value += 1

    def label_overflow(self, label: str) -> None:
        self._overflows[label,].value += 1

    def dropped(self, signal: str, count: int) -> None:
        """For any thread."""
        with self._dropping:
            self._dropped[signal].value += count

    def measure_lag(self) -> None:
        """Call it LAG_PERIOD after the last call."""
        last, self._lag_measured_at = self._lag_measured_at, monotonic()
        if last is not None:
            self._lag.observe(max(0.0, self._lag_measured_at - last - LAG_PERIOD))

    def refresh(self) -> None:
        self._in_flight.value = self.count_in_flight()
        self._tasks.value = len(asyncio.all_tasks())
