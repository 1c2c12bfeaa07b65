"""The metrics over OTLP. They keep their whole Prometheus names and have no unit, so that no receiver renames them."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from time import time_ns

from opentelemetry.sdk.metrics import Exemplar
from opentelemetry.sdk.metrics.export import (
    AggregationTemporality,
    Gauge,
    Histogram,
    HistogramDataPoint,
    Metric,
    MetricsData,
    NumberDataPoint,
    ResourceMetrics,
    ScopeMetrics,
    Sum,
)

from whystop.telemetry.otlp import SCOPE, Destination, ExportError
from whystop.telemetry.series import Point, Reading, Registry
from whystop.telemetry.variables import number, otlp_setting

_INTERVAL_MILLISECONDS = 15_000  # the SDK's 60 s would leave too few samples for the alerts' short windows
_POINTS_IN_A_REQUEST = 2000  # gRPC servers take 4 MiB


class PushedMetrics:
    """`refresh` is called on the event loop before each reading."""

    def __init__(self, registry: Registry, refresh: Callable[[], None]) -> None:
        self._registry = registry
        self._refresh = refresh
        self._destination = Destination("METRICS", max_export_batch_size=_POINTS_IN_A_REQUEST)
        self._is_delta = otlp_setting("METRICS", "TEMPORALITY_PREFERENCE").lower() in ("delta", "lowmemory")
        self._started_at = self._pushed_at = time_ns()
        self._pushed_births = 0
        self._pushed: dict[tuple[str, int], Point] = {}  # for deltas, by name and birth
        self._interval = number("OTEL_METRIC_EXPORT_INTERVAL", _INTERVAL_MILLISECONDS) / 1000
        self.backlog = self._destination.backlog("metrics", self._export, capacity=1, linger=0)
        self._timer = asyncio.get_running_loop().call_later(self._interval, self._tick)

    def push_for_the_last_time(self) -> None:
        self._timer.cancel()
        self._push()

    def _tick(self) -> None:
        self._timer = asyncio.get_running_loop().call_later(self._interval, self._tick)
        self._push()

    def _push(self) -> None:
        self._refresh()
        self.backlog.put(None)

    def _export(self, requests: list[None]) -> None:
        now, births = time_ns(), self._registry.births
        readings = [
            replace(reading, points=[point for point in reading.points if point.birth < births])
            for reading in self._registry.read()
        ]
        if self._is_delta:
            since, self._pushed_at = self._pushed_at, now
            self._send([self._changes(reading) for reading in readings], since, now)
            return
        if births > self._pushed_births:
            # For `increase()`, a new series is first sent as it stood at the last push. That has a request of its own,
            # as some receivers take one point for each series, and its loss must not hold back the true values.
            with suppress(ExportError):
                self._send([self._new_at_zero(reading) for reading in readings], self._started_at, self._pushed_at)
        self._send(readings, self._started_at, now)
        self._pushed_at, self._pushed_births = now, births

    def _new_at_zero(self, reading: Reading) -> Reading:
        new = [point.at_zero() for point in reading.points if point.birth >= self._pushed_births]
        return replace(reading, points=new)

    def _changes(self, reading: Reading) -> Reading:
        if reading.kind == "gauge":
            return reading
        changes = []
        for point in reading.points:
            before = self._pushed.get((reading.name, point.birth)) or point.at_zero()
            self._pushed[reading.name, point.birth] = point
            if (point.value, point.counts) != (before.value, before.counts):
                counts = tuple(count - earlier for count, earlier in zip(point.counts, before.counts, strict=True))
                changes.append(point._replace(value=point.value - before.value, counts=counts))
        return replace(reading, points=changes)

    def _send(self, readings: list[Reading], since: int, at: int) -> None:
        temporality = AggregationTemporality.DELTA if self._is_delta else AggregationTemporality.CUMULATIVE
        metrics = [
            Metric(reading.name, reading.text, "", _data(reading, temporality, since, at))
            for reading in readings
            if reading.points
        ]
        scopes = [ScopeMetrics(SCOPE, metrics, "")]
        self._destination.export(MetricsData([ResourceMetrics(self._destination.resource, scopes, "")]))


def _data(reading: Reading, temporality: AggregationTemporality, since: int, at: int) -> Gauge | Histogram | Sum:
    if reading.kind == "histogram":
        return Histogram([_buckets(point, reading.bounds, since, at) for point in reading.points], temporality)
    numbers = [
        NumberDataPoint(point.labels, since, at, float(point.value), _exemplars(point)) for point in reading.points
    ]
    return Gauge(numbers) if reading.kind == "gauge" else Sum(numbers, temporality, is_monotonic=True)


def _buckets(point: Point, bounds: tuple[float, ...], since: int, at: int) -> HistogramDataPoint:
    return HistogramDataPoint(
        point.labels, since, at, sum(point.counts), point.value, point.counts, bounds, None, None, _exemplars(point)
    )


def _exemplars(point: Point) -> list[Exemplar]:
    return [
        Exemplar({"trace_id": trace_id}, float(value), int(at * 1e9))
        for trace_id, value, at in filter(None, point.exemplars)
    ]
