"""What the live page shows, counted as calls end. Memory is bounded, whatever comes over the wire."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from time import time
from typing import Any

from whystop.admin.recent import RecentCalls
from whystop.admin.timeline import Timeline
from whystop.analysis.tally import Tally
from whystop.analysis.wording import dollars, share
from whystop.record import Generation, Origin
from whystop.stops.guidance import MEANINGS
from whystop.stops.vocabulary import ABNORMAL_REASONS, Detail, Reason, Stop
from whystop.telemetry.labels import OVERFLOW, Callers, label_text

STEP_SECONDS = 5
TREND_STEP_SECONDS = 20
MAX_MAPPINGS = 200
FIRST_MODELS = 10  # shown until all are asked for

_Mapping = tuple[str | None, Reason, Detail | None]  # raw value, reason and detail
_Name = tuple[str, ...]  # provider and model

_REASONS = [{"name": name, "abnormal": name in ABNORMAL_REASONS, "meaning": MEANINGS[name]} for name in Reason]
_ORDERS: dict[str, Callable[[Tally], Any]] = {
    "abnormal": lambda tally: (tally.abnormal / tally.choices, tally.calls),
    "cost": lambda tally: tally.cost,
    "calls": lambda tally: tally.calls,
}


class _Model:
    def __init__(self) -> None:
        self.tally = Tally()
        self.trend = Timeline(TREND_STEP_SECONDS)


class Activity:
    def __init__(self) -> None:
        self._started_at = time()
        self._timeline = Timeline(STEP_SECONDS)
        self._callers = Callers((), lambda label: None)
        self._models = defaultdict[_Name, _Model](_Model)
        self._mappings = defaultdict[_Mapping, defaultdict[str, int]](lambda: defaultdict(int))  # each by provider
        self._recent = RecentCalls()

    def add(self, generation: Generation) -> None:
        """Runs on the event loop for every call, so it only counts."""
        provider = generation.origin.provider
        model = self._models.get((provider, generation.model or "")) or self._admit_model(generation)
        model.tally.add(generation)
        model.trend.add(generation)
        self._timeline.add(generation)
        self._recent.add(generation)
        for stop in generation.stops:
            mapping = stop.raw_reason, stop.reason, stop.detail
            if len(self._mappings) >= MAX_MAPPINGS and stop.raw_reason and mapping not in self._mappings:
                mapping = OVERFLOW, stop.reason, stop.detail
            self._mappings[mapping][provider] += 1

    def snapshot(self, query: Mapping[str, str]) -> dict[str, Any]:
        """`query` filters the calls, and can ask for all models or for another order."""
        now = time()
        steps = self._timeline.steps(now)
        recent = {reason: sum(step.get(reason, 0) for step in steps) for reason in Reason}
        order = _ORDERS.get(query.get("sort", ""), Tally.badness)
        ranked = sorted(self._models.items(), key=lambda item: order(item[1].tally), reverse=True)
        return {
            "started_at": self._started_at,
            "now": now,
            "reasons": _REASONS,
            "totals": _figures(*(model.tally for _, model in ranked)),
            "step_seconds": STEP_SECONDS,
            "steps": steps,
            "recent_shares": {reason: share(count, sum(recent.values())) for reason, count in recent.items()},
            "model_names": sorted({name for (_, name), _ in ranked} - {OVERFLOW}),
            "model_count": len(ranked),
            "models": [_row(*item, now) for item in ranked[: None if query.get("models") == "all" else FIRST_MODELS]],
            "lengths": [_lengths(provider, m.tally) for (provider, name), m in ranked if name == query.get("model")],
            "mappings": [
                {
                    "raw_reason": raw and label_text(raw),
                    "reason": reason,
                    "detail": detail,
                    "abnormal": Stop(reason, raw, detail).abnormal,
                    "providers": providers,
                }
                for (raw, reason, detail), providers in self._mappings.items()
            ],
            "listing": self._recent.listing(query),
        }

    def _admit_model(self, generation: Generation) -> _Model:
        unlabelled = Origin(generation.origin.provider, generation.origin.dialect)
        return self._models[self._callers.admit(unlabelled, generation.model, succeeded=generation.proves_model)]


def _figures(*tallies: Tally) -> dict[str, Any]:
    choices = sum(tally.choices for tally in tallies)
    abnormal = sum(tally.abnormal for tally in tallies)
    truncated = sum(tally.truncated for tally in tallies)
    priced = any(tally.priced_calls for tally in tallies)
    return {
        "calls": sum(tally.calls for tally in tallies),
        "choices": choices,
        "abnormal": abnormal,
        "abnormal_share": share(abnormal, choices),
        "truncated": truncated,
        "truncated_share": share(truncated, choices),
        "cost": dollars(sum(tally.cost for tally in tallies)) if priced else None,
        "abnormal_cost": dollars(sum(tally.abnormal_cost for tally in tallies)) if priced else None,
    }


def _row(name: _Name, model: _Model, now: float) -> dict[str, Any]:
    return {"provider": name[0], "model": name[1], **_figures(model.tally), "trend": model.trend.steps(now)}


def _lengths(provider: str, tally: Tally) -> dict[str, Any]:
    percentiles = tally.lengths.percentiles()
    return {"provider": provider, "tokens": percentiles and percentiles._asdict(), "limit": str(tally.lengths.limit())}
