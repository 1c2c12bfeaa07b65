"""How long the answers were, and which output limit would fit them."""

from bisect import bisect_left
from collections import Counter, defaultdict
from itertools import accumulate
from math import ceil
from typing import NamedTuple

from whystop.record import Generation
from whystop.stops.vocabulary import Detail, Reason, Stop

EXACT_VALUES = 500  # once so many different lengths are held, a new one is rounded up
_KEPT_BITS = 8  # so that rounding adds less than 1%

ENOUGH_ANSWERS = 20  # to suggest a limit
_HEADROOM_PERCENT = 25


class Percentiles(NamedTuple):
    p50: int
    p99: int
    max: int


class Limit(NamedTuple):
    """An output limit for a group of calls. With neither number, the calls are too few or have no token counts."""

    suggested: int | None = None
    at_least: int | None = None  # given when cut answers hide how much is needed

    def __str__(self) -> str:
        if self.suggested:
            return f"{self.suggested:,}"
        return f"cannot tell, at least {self.at_least:,}" if self.at_least else "cannot tell"


class _Histogram:
    def __init__(self) -> None:
        self.counts = defaultdict[int, int](int)
        self.largest = 0

    def add(self, value: int, count: int = 1) -> None:
        if value > self.largest:
            self.largest = value
        if len(self.counts) >= EXACT_VALUES and value not in self.counts:
            value = _rounded_up(value, _KEPT_BITS)
        self.counts[value] += count

    def absorb(self, other: "_Histogram") -> None:
        largest = max(self.largest, other.largest)
        for value, count in other.counts.items():
            self.add(value, count)
        self.largest = largest  # and not what that was rounded up to


class Lengths:
    def __init__(self) -> None:
        self._whole = _Histogram()  # answers that ran to their own end
        self._others = _Histogram()
        self._longest_cut = 0  # of the answers that a higher limit would have helped
        self._has_unmeasured_cut = False

    def add(self, generation: Generation) -> None:
        if generation.origin.injected:  # its tokens are made up
            return
        tokens = generation.answer_tokens
        # The limit is for each choice, and the count is for all of them.
        single = len(generation.stops) == 1
        if generation.stop.abnormal:
            if any(map(_needs_a_higher_limit, generation.stops)):
                cut_at = (single and tokens) or generation.max_tokens or 0
                self._longest_cut = max(self._longest_cut, cut_at)
                self._has_unmeasured_cut |= not cut_at
        elif single and tokens is not None:
            self._whole.add(tokens)
            return
        if tokens is not None:
            self._others.add(tokens)

    def absorb(self, other: "Lengths") -> None:
        self._whole.absorb(other._whole)
        self._others.absorb(other._others)
        self._longest_cut = max(self._longest_cut, other._longest_cut)
        self._has_unmeasured_cut |= other._has_unmeasured_cut

    def percentiles(self) -> Percentiles | None:
        """By nearest rank, over every call whose output tokens are known."""
        counts = Counter(self._whole.counts)
        counts.update(self._others.counts)
        if not counts:
            return None
        values = sorted(counts)
        ranks = list(accumulate(counts[value] for value in values))
        largest = max(self._whole.largest, self._others.largest)

        def at(percent: int) -> int:
            return min(largest, values[bisect_left(ranks, ceil(ranks[-1] * percent / 100))])

        return Percentiles(at(50), at(99), largest)

    def limit(self) -> Limit:
        """A cut answer shows only that it needed more, so only whole answers that are longer still can say how much."""
        if self._has_unmeasured_cut:
            return Limit()
        # A length that was rounded up past the cut proves nothing.
        beyond = _rounded_up(self._longest_cut, _KEPT_BITS)
        if sum(count for tokens, count in self._whole.counts.items() if tokens > beyond) >= ENOUGH_ANSWERS:
            return Limit(suggested=_rounded_up(self._whole.largest * (100 + _HEADROOM_PERCENT) // 100, bits=4))
        return Limit(at_least=max(self._longest_cut + 1, self._whole.largest)) if self._longest_cut else Limit()


def _needs_a_higher_limit(stop: Stop) -> bool:
    return stop.truncated and stop.reason is not Reason.CONTEXT_LIMIT and stop.detail is not Detail.REPETITION


def _rounded_up(value: int, bits: int) -> int:
    """To a number that has only so many leading bits."""
    step = 1 << max(0, value.bit_length() - bits)
    return -(-value // step) * step
