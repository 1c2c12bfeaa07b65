"""What the calls of one group came to. Shares are of choices, so a call with several counts several times."""

from collections.abc import Hashable, Iterator
from typing import Generic, NamedTuple, TypeVar

from whystop.analysis.lengths import Lengths
from whystop.record import Generation
from whystop.stops.vocabulary import Advice, Detail, ErrorKind, Reason, Stop

MAX_ENDINGS = 100  # past this, a new raw value is counted as MORE_VALUES
MORE_VALUES = "…"

Kind = tuple[Reason, Detail | None, ErrorKind | None]  # the vocabulary bounds their number
_Key = tuple[Reason, Detail | None, Advice | None, ErrorKind | None, bool, str | None]
K = TypeVar("K", bound=Hashable)


def kind_of(stop: Stop) -> Kind:
    return stop.reason, stop.detail, stop.error_kind


class Ending(NamedTuple):
    stop: Stop  # without its text from the wire
    stream: bool
    raw: str | None  # the stop value, or else the error type
    choices: int


class Tally:
    def __init__(self) -> None:
        self.calls = 0
        self.choices = 0
        self.abnormal = 0
        self.truncated = 0
        self.priced_calls = 0
        self.partly_priced_calls = 0  # of those
        self.cost = 0.0
        self.abnormal_cost = 0.0
        self.lengths = Lengths()
        self._endings: dict[_Key, int] = {}

    def add(self, generation: Generation) -> None:
        self.calls += 1
        endings = self._endings
        for stop in generation.stops:
            self.choices += 1
            if stop.abnormal:
                self.abnormal += 1
                self.truncated += stop.truncated
            raw = stop.raw_reason or stop.error_type
            key: _Key = stop.reason, stop.detail, stop.advice, stop.error_kind, generation.stream, raw
            if raw and len(endings) >= MAX_ENDINGS and key not in endings:
                key = (*key[:-1], MORE_VALUES)
            endings[key] = endings.get(key, 0) + 1
        if (cost := generation.estimated_cost_usd) is not None:
            self.priced_calls += 1
            self.partly_priced_calls += generation.lost_its_output_count
            self.cost += cost
            if generation.stop.abnormal:
                self.abnormal_cost += cost
        self.lengths.add(generation)

    def absorb(self, other: "Tally") -> None:
        self.calls += other.calls
        self.choices += other.choices
        self.abnormal += other.abnormal
        self.truncated += other.truncated
        self.priced_calls += other.priced_calls
        self.partly_priced_calls += other.partly_priced_calls
        self.cost += other.cost
        self.abnormal_cost += other.abnormal_cost
        self.lengths.absorb(other.lengths)
        for key, choices in other._endings.items():
            self._endings[key] = self._endings.get(key, 0) + choices

    def endings(self) -> Iterator[Ending]:
        for (reason, detail, advice, error_kind, stream, raw), choices in self._endings.items():
            yield Ending(Stop(reason, None, detail, advice, error_kind=error_kind), stream, raw, choices)

    def reasons(self) -> dict[Reason, int]:
        """From most to least severe."""
        counts = dict.fromkeys(Reason, 0)
        for (reason, *_), choices in self._endings.items():
            counts[reason] += choices
        return {reason: choices for reason, choices in counts.items() if choices}

    def badness(self) -> tuple[float, float, int]:
        """A key for sorting: the truncated share, then the abnormal share, then the number of calls."""
        return self.truncated / self.choices, self.abnormal / self.choices, self.calls


class Groups(Generic[K]):
    """A tally for each of the first `most` keys, and one for all the rest."""

    def __init__(self, most: int) -> None:
        self._most = most
        self.named: dict[K, Tally] = {}
        self.rest = Tally()

    def add(self, key: K, generation: Generation) -> None:
        tally = self.named.get(key)
        if tally is None:
            tally = self.named.setdefault(key, Tally()) if len(self.named) < self._most else self.rest
        tally.add(generation)

    def total(self) -> Tally:
        total = Tally()
        for tally in (*self.named.values(), self.rest):
            total.absorb(tally)
        return total

    def worst_first(self) -> list[tuple[K, Tally]]:
        return sorted(self.named.items(), key=lambda group: group[1].badness(), reverse=True)
