"""The metrics in the formats that Prometheus scrapes."""

from collections.abc import Iterator
from itertools import accumulate
from math import inf

from prometheus_client.core import Exemplar, Metric
from prometheus_client.registry import Collector
from prometheus_client.utils import floatToGoString

from whystop.telemetry import series
from whystop.telemetry.series import Point, Reading, Registry


class Exposition(Collector):
    """The first `released` series to be born have their true values, and any later one is at zero."""

    def __init__(self, registry: Registry, released: float = inf) -> None:
        self._registry = registry
        self._released = released

    def collect(self) -> Iterator[Metric]:
        for reading in self._registry.read():
            points = [point if point.birth < self._released else point.at_zero() for point in reading.points]
            yield _histogram(reading, points) if reading.kind == "histogram" else _numbers(reading, points)


def _numbers(reading: Reading, points: list[Point]) -> Metric:
    family = Metric(reading.name.removesuffix("_total"), reading.text, reading.kind)
    for point in points:
        family.add_sample(reading.name, point.labels, point.value, exemplar=_exemplar(point.exemplars[0]))
    return family


def _histogram(reading: Reading, points: list[Point]) -> Metric:
    name = reading.name
    family = Metric(name, reading.text, reading.kind)
    bounds = [floatToGoString(bound) for bound in (*reading.bounds, inf)]  # type: ignore[no-untyped-call]
    for point in points:
        for bound, count, exemplar in zip(bounds, accumulate(point.counts), point.exemplars, strict=True):
            family.add_sample(f"{name}_bucket", {**point.labels, "le": bound}, count, exemplar=_exemplar(exemplar))
        family.add_sample(f"{name}_count", point.labels, sum(point.counts))
        family.add_sample(f"{name}_sum", point.labels, point.value)
    return family


def _exemplar(exemplar: series.Exemplar | None) -> Exemplar | None:
    if exemplar is None:
        return None
    trace_id, value, at = exemplar
    return Exemplar({"trace_id": trace_id}, value, at)
