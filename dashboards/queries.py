"""PromQL with Grafana's variables in it. It reads the sidecars' own series, so it needs no recording rule."""

from dataclasses import dataclass

from dashboards.promql import ratio, selector, sum_by
from dashboards.shares import STOPS, Share

TARGETS = 'job=~"$job", namespace=~"$namespace"'
CALLS = f'{TARGETS}, provider=~"$provider", model=~"$model"'
GROUP = "$group"  # the label that the viewer chose to group by


@dataclass(frozen=True)
class Count:
    """The series of a counter that fit any of the alternative matchers."""

    metric: str
    alternatives: tuple[str, ...] = ("",)
    scope: str = CALLS

    def where(self, *alternatives: str) -> "Count":
        return Count(self.metric, alternatives, self.scope)

    def in_range(self, by: str = "") -> str:
        return self._sum("increase", "$__range", by)

    def rounded(self, by: str = "") -> str:
        """`increase()` estimates, and a fraction of a call would only puzzle."""
        return f"round({self.in_range(by)})"

    def per_second(self, by: str = "") -> str:
        return self._sum("rate", "$__rate_interval", by)

    def per_minute(self, by: str = "") -> str:
        return f"{self.per_second(by)} * 60"

    def _sum(self, function: str, window: str, by: str) -> str:
        series = (selector(self.metric, self.scope, matchers) for matchers in self.alternatives)
        return sum_by(by, *(f"{function}({one}[{window}])" for one in series))


ALL_STOPS = Count(STOPS)
COST = Count("whystop_estimated_cost_usd_total")
MISROUTED = Count("whystop_refused_requests_total", scope=TARGETS)


def or_zero(expression: str) -> str:
    return f"{expression} or vector(0)"


def share_in_range(share: Share, by: str = "") -> str:
    part, whole = (ALL_STOPS.where(*stops).in_range(by) for stops in (share.part, share.whole))
    return ratio(part if by else or_zero(part), whole)


def share_over_time(share: Share) -> str:
    return ratio(or_zero(ALL_STOPS.where(*share.part).per_second()), ALL_STOPS.where(*share.whole).per_second())


def quantile(rank: float, histogram: str, *matchers: str, by: str = "") -> str:
    rates = f"rate({selector(f'{histogram}_bucket', *matchers)}[$__rate_interval])"
    return f"histogram_quantile({rank}, {sum_by(f'le, {by}' if by else 'le', rates)}) >= 0"
