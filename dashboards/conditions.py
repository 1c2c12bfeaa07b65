"""When a share is worth an alert. A long window says that it matters, and a short one that it still goes on.

Each condition holds its own test of duration, since they differ and an alert has only one `for`.
"""

from dashboards.recordings import BY_MODEL, BY_UPSTREAM, NEARLY_ALL, QUICK, UNANSWERED, Recorded

MOST = 0.5
MANY = 0.25
MIN_IN_AN_OUTAGE = 5  # more than one call and its SDK's two retries
MIN_AFFECTED = 10  # so that bad luck in a quiet period wakes nobody
MIN_STALLED = 3
_QUIET_MARGIN = 3  # an hour's share of few calls is noisy, so it must be this many times the limit


def outage(series: Recorded) -> list[str]:
    """Next to no call is answered, and `series` counts one of the main causes."""
    busy = _all(
        f"{series.ratio('2m')} >= {MANY}",
        f"{series.count('10m')} >= {MIN_IN_AN_OUTAGE}",
        f"{series.count('10m')} offset 1m > 0",
        f"ignoring (side) {UNANSWERED} > {NEARLY_ALL}",
    )
    quiet = _all(f"{series.ratio('1h')} > {MOST}", f"{series.count('1h')} offset 2m >= {MIN_IN_AN_OUTAGE}")
    return [busy, _until(quiet, f"{series.ratio('10m')} <= {NEARLY_ALL}")]


def lasting(series: Recorded, limit: float) -> list[str]:
    """The share has been over its limit for longer than a blip could keep it there."""
    busy = _all(
        f"{series.ratio('10m')} > {limit}",
        f"{series.count('10m')} >= {MIN_AFFECTED}",
        f"{series.count('10m')} offset 6m > 0",
        f"quantile_over_time(0.5, {series.ratio('2m')}[10m]) > {limit}",
    )
    quiet = _all(
        f"{series.ratio('1h')} > {_QUIET_MARGIN * limit:g}",
        f"{series.count('1h')} offset 12m >= {MIN_AFFECTED}",
    )
    return [busy, _until(quiet, f"{series.ratio('10m')} <= {limit}")]


def hang() -> str:
    """Open calls wait and none is answered, though the model is known to be quick. Slow models always look so."""
    waiting = _all(
        f"sum by ({BY_MODEL}) (whystop_stalled_calls) >= {MIN_STALLED}",
        f"on ({BY_UPSTREAM}) {QUICK} > {NEARLY_ALL}",
    )
    return _until(waiting, f"on ({BY_UPSTREAM}) {UNANSWERED} <= {NEARLY_ALL}")


def any_of(*conditions: str) -> str:
    return "\nor ".join(conditions)


def _until(trouble: str, recovery: str) -> str:
    """With no recent call there is no share, so nothing says that the trouble is over."""
    return f"{trouble}\n  unless {recovery}"


def _all(*terms: str) -> str:
    return "\n  and ".join(terms)
