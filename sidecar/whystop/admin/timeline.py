"""The stops of the last few minutes, counted in steps of time."""

from collections import defaultdict

from whystop.record import Generation

WINDOW_SECONDS = 300
ABNORMAL = "abnormal"  # counted beside the reasons, which alone do not say it


class Timeline:
    def __init__(self, step_seconds: int) -> None:
        self._step_seconds = step_seconds
        self._length = WINDOW_SECONDS // step_seconds
        self._steps: dict[int, defaultdict[str, int]] = {}

    def add(self, generation: Generation) -> None:
        number = int(generation.ended_at) // self._step_seconds
        step = self._steps.get(number) or self._new_step(number)
        for stop in generation.stops:
            step[stop.reason] += 1
            if stop.abnormal:
                step[ABNORMAL] += 1

    def steps(self, now: float) -> list[dict[str, int]]:
        """The oldest first."""
        last = int(now) // self._step_seconds
        return [self._steps.get(number, {}) for number in range(last - self._length + 1, last + 1)]

    def _new_step(self, number: int) -> defaultdict[str, int]:
        self._steps = {old: step for old, step in self._steps.items() if abs(number - old) < self._length}
        return self._steps.setdefault(number, defaultdict(int))
