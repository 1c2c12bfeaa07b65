"""Metrics about the sidecar itself."""

import platform
from time import monotonic

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

from whystop.version import __version__

LAG_PERIOD = 0.25


class Health:
    def __init__(self, registry: CollectorRegistry) -> None:
        ProcessCollector(registry=registry)
        build = Gauge("whystop_build_info", "The running version.", ("version", "python_version"), registry=registry)
        build.labels(__version__, platform.python_version()).set(1)
        self.in_flight = Gauge("whystop_requests_in_flight", "Open exchanges, WebSockets included.", registry=registry)
        self._faults = Counter(
            "whystop_reader_faults_total",
            "Events or documents that were relayed but not read.",
            ("dialect", "fault"),
            registry=registry,
        )
        self._refusals = Counter(
            "whystop_refused_requests_total",
            "Requests that were malformed, or meant for no configured upstream.",
            ("cause",),
            registry=registry,
        )
        dropped = Counter(
            "whystop_telemetry_dropped_total",
            "Log lines and spans that could not be delivered.",
            ("signal",),
            registry=registry,
        )
        self.dropped_logs, self.dropped_spans = dropped.labels("logs"), dropped.labels("spans")
        self._overflows = Counter(
            "whystop_label_overflow_total",
            "Times that a label value was replaced by overflow.",
            ("label",),
            registry=registry,
        )
        for label in ("model", "response_model", "raw_reason", "error_type", "series"):
            self._overflows.labels(label)
        self._lag = Histogram(
            "whystop_event_loop_lag_seconds",
            "How late the event loop runs a timer: the delay that the sidecar adds to every stream.",
            buckets=(0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5),
            registry=registry,
        )
        self._lag_measured_at: float | None = None
        self.tasks = Gauge("whystop_event_loop_tasks", "Tasks that are alive on the event loop.", registry=registry)

    def reader_fault(self, dialect: str, fault: str, count: int) -> None:
        self._faults.labels(dialect, fault).inc(count)

    def refusal(self, cause: str) -> None:
        self._refusals.labels(cause).inc()

    def label_overflow(self, label: str) -> None:
        self._overflows.labels(label).inc()

    def measure_lag(self) -> None:
        """Call it LAG_PERIOD after the last call."""
        last, self._lag_measured_at = self._lag_measured_at, monotonic()
        if last is not None:
            self._lag.observe(max(0.0, self._lag_measured_at - last - LAG_PERIOD))
