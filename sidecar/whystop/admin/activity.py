"""What the live page shows, counted as calls end. Memory is bounded, whatever comes over the wire."""

from collections import defaultdict, deque
from time import time
from typing import Any

from whystop.record import Generation, Origin
from whystop.stops.guidance import MEANINGS
from whystop.stops.vocabulary import ABNORMAL_REASONS, Detail, Reason, Stop
from whystop.telemetry.labels import OVERFLOW, Callers, label_text

STEP_SECONDS = 5
STEPS = 60
MAX_LATEST = 50
MAX_MAPPINGS = 200

_Counts = defaultdict[str, int]
_Mapping = tuple[str | None, Reason, Detail | None]  # raw value, reason and detail


def _counts() -> _Counts:
    return defaultdict(int)


class _Tally:
    """The reason alone does not say whether a stop is abnormal or truncated."""

    def __init__(self) -> None:
        self.counts = _counts()  # by reason
        self.abnormal = _counts()  # likewise
        self.truncated = 0

    def add(self, stop: Stop) -> None:
        self.counts[stop.reason] += 1
        if stop.abnormal:
            self.abnormal[stop.reason] += 1
            self.truncated += stop.truncated


class Activity:
    def __init__(self) -> None:
        self._started_at = time()
        self._steps: dict[int, _Tally] = {}
        self._callers = Callers((), lambda label: None)
        self._models = defaultdict[tuple[str, ...], _Tally](_Tally)  # by provider and model
        self._mappings = defaultdict[_Mapping, _Counts](_counts)  # each by provider
        self._latest: deque[Generation] = deque(maxlen=MAX_LATEST)

    def add(self, generation: Generation) -> None:
        """Runs on the event loop for every call, so it only counts."""
        provider, number = generation.origin.provider, int(generation.ended_at) // STEP_SECONDS
        step = self._steps.get(number) or self._new_step(number)
        model = self._models.get((provider, generation.model or "")) or self._admit_model(generation)
        for stop in generation.stops:
            reason = stop.reason
            step.add(stop)
            model.add(stop)
            mapping = stop.raw_reason, reason, stop.detail
            if len(self._mappings) >= MAX_MAPPINGS and stop.raw_reason and mapping not in self._mappings:
                mapping = OVERFLOW, reason, stop.detail
            self._mappings[mapping][provider] += 1
        if generation.abnormal:
            self._latest.appendleft(generation)

    def snapshot(self) -> dict[str, Any]:
        now = time()
        last = int(now) // STEP_SECONDS
        steps = [self._steps.get(number) or _Tally() for number in range(last - STEPS + 1, last + 1)]
        return {
            "started_at": self._started_at,
            "now": now,
            "reasons": [
                {"name": name, "abnormal": name in ABNORMAL_REASONS, "meaning": MEANINGS[name]} for name in Reason
            ],
            "step_seconds": STEP_SECONDS,
            "steps": [step.counts for step in steps],
            "abnormal_steps": [step.abnormal for step in steps],
            "models": [
                {"provider": provider, "model": model, **vars(tally)}
                for (provider, model), tally in self._models.items()
            ],
            "mappings": [
                {
                    "raw_reason": _shown(raw),
                    "reason": reason,
                    "detail": detail,
                    "abnormal": Stop(reason, raw, detail).abnormal,
                    "providers": providers,
                }
                for (raw, reason, detail), providers in self._mappings.items()
            ],
            "latest": [_call(generation) for generation in self._latest],
        }

    def _admit_model(self, generation: Generation) -> _Tally:
        unlabelled = Origin(generation.origin.provider, generation.origin.dialect)
        return self._models[self._callers.admit(unlabelled, generation.model, succeeded=generation.proves_model)]

    def _new_step(self, number: int) -> _Tally:
        self._steps = {old: tally for old, tally in self._steps.items() if abs(number - old) < STEPS}
        return self._steps.setdefault(number, _Tally())


def _call(generation: Generation) -> dict[str, Any]:
    stop = generation.stop
    from_the_wire = {
        "model": generation.model,
        "raw_reason": stop.raw_reason,
        "native_reason": stop.native_reason,
        "error_type": stop.error_type,
        "request_id": generation.request_id,
        "response_id": generation.response_id,
    }
    return {
        **{name: _shown(text) for name, text in from_the_wire.items()},
        "ended_at": generation.ended_at,
        "provider": generation.origin.provider,
        "status": generation.status,
        "reason": stop.reason,
        "detail": stop.detail,
        "advice": stop.advice,
        "error_kind": stop.error_kind,
        "silence_seconds": generation.silence_seconds,
        "guidance": generation.guidance,
        "output_tokens": generation.output_tokens,
        "max_tokens": generation.max_tokens,
        "trace_id": generation.trace_id,
    }


def _shown(text: str | None) -> str | None:
    return label_text(text) if text else None
