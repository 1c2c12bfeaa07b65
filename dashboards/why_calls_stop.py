"""The first dashboard. From the top: is anything wrong, since when, for whom, whose side, and at what cost?"""

from grafana_foundation_sdk.models.dashboard import Dashboard

from dashboards import shares
from dashboards.board import board
from dashboards.panels import SHARE, Column, Panel, graph, headline, number, ranking, total
from dashboards.promql import ratio, selector, sum_by
from dashboards.queries import (
    ALL_STOPS,
    CALLS,
    COST,
    GROUP,
    MISROUTED,
    Count,
    or_zero,
    quantile,
    share_in_range,
    share_over_time,
)
from dashboards.sides import ERRORS, WITH_A_KIND, with_side

_BY_MODEL = "provider, model"
_LIMIT_RATIO = "whystop_output_limit_ratio"
_STALLED = selector("whystop_stalled_calls", CALLS)
_ABNORMAL = ALL_STOPS.where(*shares.ABNORMAL.part)
_COMPARED = (shares.ABNORMAL, shares.FAILED, shares.CUT_OFF, shares.GIVEN_UP, shares.TRUNCATED, shares.REFUSED)


def build() -> Dashboard:
    rows = {
        "Is anything wrong?": [*map(headline, shares.HEADLINES), *_counts()],
        "Since when?": _history(),
        "For whom?": _callers(),
        "Whose side?": _causes(),
        "At what cost?": _waste(),
        "How close are answers to the output limit?": _closeness(),
    }
    return board("whystop-stops", "Why calls stop", "How LLM calls end, and which endings need attention.", rows)


def _counts() -> list[Panel]:
    return [
        number(
            "Stalled now",
            "Open calls that have had no output for a minute. Unless the model thinks that long, the provider hangs.",
            or_zero(sum_by("", _STALLED)),
            "short",
        ),
        total(
            "Misrouted",
            "Requests that whystop refused to relay. Compare the caller's base URL with the sidecar's routes.",
            MISROUTED,
            limit=1,
        ),
        total(
            "Stops",
            "Stops in the time range, one for each choice. If they are few, widen the range before you trust a share.",
            ALL_STOPS,
        ),
    ]


def _history() -> list[Panel]:
    return [
        graph(
            "Shares over time",
            "The shares above, over time. Compare a step with your releases and the provider's status page.",
            {share.title: share_over_time(share) for share in shares.HEADLINES},
            SHARE,
        ).span(8),
        graph(
            "Abnormal reasons over time",
            "Stops a minute without the normal ends, so that one refusal shows. Search the logs for it at that time.",
            {"{{reason}}": _ABNORMAL.per_minute("reason")},
            "cpm",
            stacked=True,
        ).span(8),
        graph(
            "Reasons over time",
            "All stops a minute. Green and blue are normal ends; when another colour grows, find it below.",
            {"{{reason}}": ALL_STOPS.per_minute("reason")},
            "cpm",
            stacked=True,
        ).span(8),
    ]


def _callers() -> list[Panel]:
    def compare(title: str, advice: str, labels: str) -> Panel:
        return ranking(
            title,
            f"The main shares for each; a blank is no such stop. {advice}",
            labels,
            *(Column(share.title, share_in_range(share, labels), SHARE) for share in _COMPARED),
            Column("Stops", f"{ALL_STOPS.rounded(labels)} > 0"),
        ).span(16)

    return [
        compare(f"Worst by {GROUP}", "Choose the label under Group by, then narrow to one value under Filter.", GROUP),
        graph(
            f"Abnormal stops by {GROUP}",
            "Abnormal stops a minute. If one line rises alone, look at what that caller changed.",
            {"{{" + GROUP + "}}": _ABNORMAL.per_minute(GROUP)},
            "cpm",
        ).span(8),
        compare("Worst models", "Sort by a column, then pick that model above.", _BY_MODEL),
        graph(
            "Stalled calls by model",
            "Open calls that have had no output for a minute. A line that keeps climbing is a hang.",
            {"{{provider}} {{model}}": sum_by(_BY_MODEL, _STALLED)},
            "short",
        )
        .span(8)
        .no_value("No call has stalled"),
    ]


def _causes() -> list[Panel]:
    errors, too_long = Count(ERRORS).where(WITH_A_KIND), ALL_STOPS.where(shares.PROMPT_TOO_LONG)
    failures = f"{errors.per_second('error_kind')} or {too_long.per_second()}"
    by_type = "provider, error_kind, error_type"
    return [
        graph(
            "Failures by side",
            "Failed calls a minute, by who can mend them. A prompt that is too long counts as the caller's.",
            {"{{side}}": f"{sum_by('side', with_side(failures))} * 60"},
            "cpm",
            stacked=True,
        ).no_value("No call has failed"),
        ranking(
            "Errors by kind",
            "The provider's own code, and what it comes to. Quote the code and a logged request_id in a ticket.",
            f"side, {by_type}",
            Column("Errors", with_side(f"{errors.rounded(by_type)} > 0")),
        ),
        _stops_by(
            "Details",
            "What lies behind a reason. Never run a call marked in_tool_call or bad_arguments; "
            "treat at_limit as a truncation that the server hid.",
            "reason, detail",
            'detail!="none"',
        ),
        _stops_by(
            "Raw to canonical",
            "What each provider said, and what whystop made of it. To change a mapping, set it under [reasons].",
            "provider, raw_reason, reason",
        ),
        _stops_by(
            "Unmapped values",
            "Stop values that no table lists; empty is good. Look each one up and map it under [reasons].",
            "provider, raw_reason",
            shares.UNMAPPED,
        ),
    ]


def _waste() -> list[Panel]:
    wasted = COST.where(*shares.ABNORMAL.part)
    by_reason = f"{_BY_MODEL}, reason"
    return [
        number(
            "Spent on abnormal stops",
            "Estimated cost of calls with an abnormal stop. One that reported no usage is missing, so read it as "
            "a floor, and weigh it against the cost of higher limits.",
            or_zero(wasted.in_range()),
            "currencyUSD",
        ).height(9),
        number(
            "Share of all cost",
            "The same, as a share of all estimated cost. If it is high, start with the top rows of the tables.",
            ratio(or_zero(wasted.in_range()), COST.in_range()),
            SHARE,
        ).height(9),
        ranking(
            f"Cost by {GROUP}",
            "Who spent it, beside all that they spent. Choose the label under Group by.",
            GROUP,
            Column("On abnormal stops", f"{wasted.in_range(GROUP)} > 0", "currencyUSD"),
            Column("In all", f"{COST.in_range(GROUP)} > 0", "currencyUSD"),
        ).span(8),
        ranking(
            "Spent by model and reason",
            "Where that money went. Fix the top row first.",
            by_reason,
            Column("Cost", f"{wasted.in_range(by_reason)} > 0", "currencyUSD"),
        ).span(8),
    ]


def _closeness() -> list[Panel]:
    limited = Count(f"{_LIMIT_RATIO}_count").in_range(_BY_MODEL)
    with_room = Count(f"{_LIMIT_RATIO}_bucket").where('le="0.9"').in_range(_BY_MODEL)
    return [
        graph(
            "Output limit used, 95th percentile",
            "Output tokens over the limit asked for. Raise the limit before a line reaches 100%.",
            {"{{provider}} {{model}}": quantile(0.95, _LIMIT_RATIO, CALLS, by=_BY_MODEL)},
            SHARE,
        ).max(1),
        ranking(
            "Calls near the output limit",
            "Of the calls that set a limit, the share that used over 90% of it. Raise the limit for the top rows.",
            _BY_MODEL,
            Column("Over 90%", f"1 - {ratio(with_room, limited)}", SHARE),
        ),
    ]


def _stops_by(title: str, description: str, labels: str, matchers: str = "") -> Panel:
    stops = Column("Stops", f"{ALL_STOPS.where(matchers).rounded(labels)} > 0")
    return ranking(title, description, labels, stops).span(8)
