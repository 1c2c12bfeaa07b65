"""Where metrics are kept: plain numbers that the event loop changes without locks, and any thread may read."""

from bisect import bisect_left
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from math import inf
from time import monotonic
from typing import Any, ClassVar, Generic, NamedTuple, TypeVar

from prometheus_client import ProcessCollector

from whystop.telemetry.labels import NONE, OVERFLOW

Exemplar = tuple[str, float, float]  # trace id, value and Unix time
Key = tuple[Any, ...]  # label values, which may be grouped in tuples


class Point(NamedTuple):
    """One series at one moment."""

    birth: int  # how many series came before it; -1 for one that has no zero to start from
    labels: dict[str, str]
    value: float  # for a histogram, the sum
    counts: tuple[int, ...] = ()  # of each bucket by itself
    exemplars: tuple[Exemplar | None, ...] = (None,)  # a histogram has one for each bucket

    def at_zero(self) -> "Point":
        return Point(self.birth, self.labels, 0, (0,) * len(self.counts), (None,) * len(self.exemplars))


@dataclass(frozen=True)
class Reading:
    """One metric at one moment."""

    name: str
    kind: str  # counter, gauge or histogram
    text: str
    bounds: tuple[float, ...]
    points: list[Point]


class Counter:
    kind: ClassVar = "counter"
    __slots__ = ("birth", "exemplar", "value")

    def __init__(self, birth: int, bounds: tuple[float, ...]) -> None:
        self.birth = birth
        self.value: float = 0
        self.exemplar: Exemplar | None = None

    def point(self, labels: dict[str, str]) -> Point:
        return Point(self.birth, labels, self.value, (), (self.exemplar,))


class Gauge:
    kind: ClassVar = "gauge"
    __slots__ = ("expires_at", "value")

    def __init__(self, birth: int, bounds: tuple[float, ...]) -> None:
        self.value: float | None = None
        self.expires_at = inf

    def point(self, labels: dict[str, str]) -> Point | None:
        return Point(-1, labels, self.value) if self.value is not None and monotonic() < self.expires_at else None


class Histogram:
    kind: ClassVar = "histogram"
    __slots__ = ("_birth", "_bounds", "_counts", "_exemplars", "_sum")

    def __init__(self, birth: int, bounds: tuple[float, ...]) -> None:
        self._birth = birth
        self._bounds = bounds
        self._sum = 0.0
        self._counts = [0] * (len(bounds) + 1)
        self._exemplars: list[Exemplar | None] = [None] * len(self._counts)

    def observe(self, value: float, trace_id: str | None = None, at: float = 0.0) -> None:
        bucket = bisect_left(self._bounds, value)
        self._counts[bucket] += 1
        self._sum += value
        if trace_id:
            self._exemplars[bucket] = trace_id, value, at

    def point(self, labels: dict[str, str]) -> Point:
        return Point(self._birth, labels, self._sum, tuple(self._counts), tuple(self._exemplars))


S = TypeVar("S", Counter, Gauge, Histogram)


class Ceiling(NamedTuple):
    """Past `series` of them, a new series keeps only the values of the labels in `kept`."""

    series: int
    kept: Collection[str]
    on_overflow: Callable[[], None]


class Metric(dict[Key, S], Generic[S]):
    """The series of one metric. Finding one takes a single look-up, as its key is spelt out only when it is new."""

    def __init__(
        self,
        registry: "Registry",
        kind: type[S],
        name: str,
        text: str,
        labels: tuple[str, ...] = (),
        *,
        bounds: tuple[float, ...] = (),
        left_out: Collection[str] = (),
        ceiling: Ceiling | None = None,
    ) -> None:
        self._registry = registry
        self._kind: type[S] = kind
        self._name = name
        self._text = text
        self._key_labels = labels  # of two with one name, the later stands
        self._labels = [label for label in dict.fromkeys(labels) if label not in left_out]
        self._bounds = bounds
        self._left_out = left_out
        self._ceiling = ceiling
        self._series: dict[tuple[str, ...], S] = {}  # by label values; several keys can lead to one
        registry.metrics.append(self)

    def __missing__(self, key: Key) -> S:
        values = dict(zip(self._key_labels, _spelt(key), strict=True))
        named = [(label, values[label]) for label in self._labels]
        ceiling = self._ceiling
        if ceiling and len(self) >= ceiling.series:
            ceiling.on_overflow()
            return self._series_of(tuple(value if label in ceiling.kept else OVERFLOW for label, value in named))
        series = self[key] = self._series_of(tuple(value for _, value in named))
        return series

    def read(self) -> Reading:
        fixed = {label: value for label, value in self._registry.labels.items() if label not in self._left_out}
        points = (
            series.point(fixed | dict(zip(self._labels, values, strict=True)))
            for values, series in self._series.copy().items()
        )
        return Reading(self._name, self._kind.kind, self._text, self._bounds, list(filter(None, points)))

    def _series_of(self, values: tuple[str, ...]) -> S:
        if values not in self._series:
            self._series[values] = self._kind(self._registry.births, self._bounds)
            self._registry.births += 1
        return self._series[values]


def _spelt(key: Key) -> Iterator[str]:
    for value in key:
        if isinstance(value, tuple):
            yield from _spelt(value)
        elif isinstance(value, bool):
            yield "true" if value else "false"
        else:
            yield str(value or NONE)


class Registry:
    def __init__(self, labels: dict[str, str]) -> None:
        self.labels = labels  # for every series that has no label of its own by that name
        self.metrics: list[Metric[Any]] = []
        self.births = 0  # of series
        self._process = ProcessCollector(registry=None)

    def read(self) -> Iterator[Reading]:
        """Slow for many series, so not for the event loop."""
        for family in self._process.collect():
            [sample] = family.samples
            yield Reading(sample.name, family.type, family.documentation, (), [Point(-1, self.labels, sample.value)])
        for metric in self.metrics:
            yield metric.read()
