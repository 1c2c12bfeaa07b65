"""The first dashboard: is anything wrong, and where?"""

from grafana_foundation_sdk.models.dashboard import Dashboard

from dashboards.board import board
from dashboards.panels import SHARE, Column, Panel, graph, headline, number, ranking
from dashboards.queries import ALL_STOPS, CALLS, COST, Count, or_zero, quantile, ratio, share_in_range, share_over_time
from dashboards.shares import ABNORMAL, HEADLINES, UNMAPPED

_BY_MODEL = "provider, model"
_LIMIT_RATIO = "whystop_output_limit_ratio"


def build() -> Dashboard:
    rows = {
        "Is anything wrong?": [*map(headline, HEADLINES), _stops()],
        "Reasons": _reasons(),
        "Where": _places(),
        "Closeness to the output limit": _closeness(),
        "Money spent on answers that were not whole": _waste(),
    }
    return board("whystop-stops", "Why calls stop", "How LLM calls end, and which endings need attention.", rows)


def _stops() -> Panel:
    return number(
        "Stops",
        "Stops in the time range, one for each choice. If they are few, widen the range before you trust a share.",
        or_zero(ALL_STOPS.in_range()),
        "short",
    )


def _reasons() -> list[Panel]:
    return [
        graph(
            "Reasons over time",
            "Stops a minute. Green and blue are normal ends; when another colour grows, find it in the tables below.",
            {"{{reason}}": ALL_STOPS.per_minute("reason")},
            "cpm",
            stacked=True,
        ).span(8),
        graph(
            "Abnormal reasons over time",
            "The same without the normal ends, so that one refusal shows. Search the logs for the reason at that time.",
            {"{{reason}}": ALL_STOPS.where(*ABNORMAL).per_minute("reason")},
            "cpm",
            stacked=True,
        ).span(8),
        graph(
            "Shares over time",
            "The top row over time. Compare a step with your releases and the provider's status page.",
            {share.title: share_over_time(share) for share in HEADLINES},
            SHARE,
        ).span(8),
        _stops_by(
            "Raw to canonical",
            "What each provider said, and what whystop made of it. To change a mapping, set it under [reasons].",
            "provider, raw_reason, reason",
        ),
        _stops_by(
            "Details",
            "What lies behind a reason. Never run a call marked in_tool_call or bad_arguments; "
            "treat at_limit as a truncation that the server hid.",
            "reason, detail",
            'detail!="none"',
        ),
    ]


def _places() -> list[Panel]:
    return [
        ranking(
            "Worst models",
            "The top row for each model; a blank is no such stop. Sort by a column, then pick that model above.",
            _BY_MODEL,
            *(Column(share.title, share_in_range(share, _BY_MODEL), SHARE) for share in HEADLINES),
            Column("Stops", f"{ALL_STOPS.in_range(_BY_MODEL)} > 0"),
        ).span(16),
        _stops_by(
            "Unmapped values",
            "Stop values that no table lists; empty is good. Look each one up and map it under [reasons].",
            "provider, raw_reason",
            UNMAPPED,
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


def _waste() -> list[Panel]:
    wasted = COST.where(*ABNORMAL)
    return [
        number(
            "Spent",
            "Estimated cost of calls with an abnormal stop. One that reported no usage is missing, so read it as "
            "a floor, and weigh it against the cost of higher limits.",
            or_zero(wasted.in_range()),
            "currencyUSD",
        ).height(9),
        number(
            "Share of all cost",
            "The same, as a share of all estimated cost. If it is high, start with the top row of the table.",
            ratio(or_zero(wasted.in_range()), COST.in_range()),
            SHARE,
        ).height(9),
        ranking(
            "Spent by model and reason",
            "Where that money went. Fix the top row first.",
            f"{_BY_MODEL}, reason",
            Column("Cost", f"{wasted.in_range(f'{_BY_MODEL}, reason')} > 0", "currencyUSD"),
        ).span(16),
    ]


def _stops_by(title: str, description: str, labels: str, matchers: str = "") -> Panel:
    return ranking(title, description, labels, Column("Stops", f"{ALL_STOPS.where(matchers).in_range(labels)} > 0"))
