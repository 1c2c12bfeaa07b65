"""PromQL with Grafana's variables in it. It reads the sidecars' own series, so it needs no recording rule."""

from dataclasses import dataclass

from dashboards.counting import Step, added_up, block, gained, selector, sum_by
from dashboards.shares import STOPS, Share

TARGETS = 'job=~"$job", namespace=~"$namespace"'
CALLS = f'{TARGETS}, provider=~"$provider", model=~"$model"'

_RANGE_STEP = Step("$__interval", "$__interval_ms / 1000")
_GRAPH_STEP = Step("$__rate_interval", "$__rate_interval_ms / 1000")


@dataclass(frozen=True)
class Count:
    """The series of a counter that fit any of the alternative matchers."""

    metric: str
    alternatives: tuple[str, ...] = ("",)
    scope: str = CALLS

    def where(self, *alternatives: str) -> "Count":
        return Count(self.metric, alternatives, self.scope)

    def in_range(self, by: str = "") -> str:
        return added_up(self._gained(_RANGE_STEP, by), _RANGE_STEP, "$__range")

    def recently(self, by: str = "") -> str:
        return self._gained(_GRAPH_STEP, by)

    def per_minute(self, by: str = "") -> str:
        return f"{self.recently(by)} * 60 / ({_GRAPH_STEP.seconds})"

    def _gained(self, step: Step, by: str) -> str:
        series = (selector(self.metric, self.scope, matchers) for matchers in self.alternatives)
        return sum_by(by, " or ".join(gained(one, step, TARGETS) for one in series))


ALL_STOPS = Count(STOPS)
COST = Count("whystop_estimated_cost_usd_total")


def or_zero(expression: str) -> str:
    return f"{expression} or vector(0)"


def ratio(part: str, whole: str) -> str:
    """With no traffic there is no value: 0% would claim that all is well."""
    return f"{block(part)} / {block(f'{whole} > 0')}"


def share_in_range(share: Share, by: str = "") -> str:
    part, whole = (ALL_STOPS.where(*stops).in_range(by) for stops in (share.part, share.whole))
    return ratio(part if by else or_zero(part), whole)


def share_over_time(share: Share) -> str:
    return ratio(or_zero(ALL_STOPS.where(*share.part).recently()), ALL_STOPS.where(*share.whole).recently())


def quantile(rank: float, histogram: str, *matchers: str, by: str = "") -> str:
    """Plain `rate()` will do: buckets are many, and a missed first call hardly moves a quantile."""
    rates = f"rate({selector(f'{histogram}_bucket', *matchers)}[$__rate_interval])"
    return f"histogram_quantile({rank}, {sum_by(f'le, {by}' if by else 'le', rates)}) >= 0"
