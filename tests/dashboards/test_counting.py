"""Panels and rules count every event once: in a new series, across restarts and gaps, and in no other case."""

import pytest

from tests.dashboards.grafana import interpolate, query_of
from tests.dashboards.promtool import Pod, gives, verify

A, B = Pod("a"), Pod("b")
NOW = 100

# The history of refusals, and how many belong to the ten minutes before NOW.
HISTORIES = {
    "steady": (A.scraped() + A.stops("refusal", "_x80 1x12 3 4x9"), 3),
    "nothing new": (A.scraped() + A.stops("refusal", "500x110"), 0),
    "first of an old pod": (A.scraped() + A.stops("refusal", "_x95 1x9"), 1),
    "first, too long ago": (A.scraped() + A.stops("refusal", "_x85 1x19"), 0),
    "in a new pod's first scrape": (A.scraped("_x95 1x9", started="_x95 5670x9") + A.stops("refusal", "_x95 1x9"), 1),
    "in a pod scraped only once": (
        A.scraped("_x95 1 stale", started="_x95 5670 stale") + A.stops("refusal", "_x95 2 stale"),
        2,
    ),
    "two pods, one gone": (
        A.scraped("1x95 stale") + A.stops("refusal", "7x93 8 9 stale") + B.scraped() + B.stops("refusal", "_x97 1x9"),
        3,
    ),
    "restart to a lower count": (
        A.scraped(started="0x94 5670x9") + A.stops("refusal", "50x92 51 52 1 2x9"),
        4,
    ),
    "restart to the same count": (A.scraped(started="0x94 5670x9") + A.stops("refusal", "1x110"), 1),
    "restart to a higher count": (A.scraped(started="0x94 5670x9") + A.stops("refusal", "2x94 5x9"), 5),
    "reborn well after a restart": (A.scraped(started="0x69 4170x40") + A.stops("refusal", "1x69 stale _x25 1x9"), 1),
    "restart while Prometheus was away": (
        A.scraped("1x93 _x2 1x9", started="0x93 _x2 5700x9") + A.stops("refusal", "500x93"),
        0,
    ),
    "failed scrapes": (A.scraped("1x75 stale _x18 1x9") + A.stops("refusal", "500x75 stale _x18 502x9"), 2),
    "Prometheus away": (A.scraped("1x75 _x19 1x9") + A.stops("refusal", "500x75 _x19 502x9"), 2),
    "born during a gap": (A.scraped("1x75 stale _x18 1x9") + A.stops("refusal", "_x95 1x9"), 1),
    "a gap of over an hour": (A.scraped("1x9 _x85 1x9") + A.stops("refusal", "100x9 _x85 500 501x9"), 1),
    "Prometheus is new": (A.scraped("_x95 1x9") + A.stops("refusal", "_x95 500 501x9"), 1),
}


@pytest.mark.parametrize(("series", "expected"), HISTORIES.values(), ids=HISTORIES)
def test_panels_and_rules_count_what_is_new(tmp_path, series, expected):
    totals = [interpolate(query_of("Stops"), step=step, seconds=599) for step in (15, 60)]
    recorded = 'sum(model_reason:whystop_stop_reasons:increase10m{reason="refusal"})'
    verify(tmp_path, series, *(gives(query, NOW, {"{}": expected}) for query in (*totals, recorded)))


def test_a_long_time_range_shows_the_newest_call_at_once(tmp_path):
    series = A.scraped("1x95") + A.stops("refusal", "_x95 1")
    verify(tmp_path, series, gives(interpolate(query_of("Stops"), step=900, seconds=86400), 95, {"{}": 1}))


def test_a_new_pods_first_refusal_shows_where_increase_sees_nothing(tmp_path):
    series = A.scraped("_x5 1x9", started="_x5 270x9") + A.stops("refusal", "_x5 1x9") + A.stops("end_turn", "_x5 3x9")
    a_minute = {'{reason="refusal"}': 1}
    verify(
        tmp_path,
        series,
        gives('sum(increase(whystop_stop_reasons_total{reason="refusal"}[10m]))', 8, {"{}": 0}),
        gives(interpolate(query_of("Filtered or refused")), 8, {"{}": 0.25}),
        gives(interpolate(query_of("Abnormal reasons over time"), step=15), 5, a_minute),
        gives("sum(model:whystop_refused:ratio10m)", 8, {"{}": 0.25}),
    )


@pytest.mark.parametrize(
    ("reason", "detail"),
    [
        ("error", "http"),
        ("cut_off", "connection"),
        ("cancelled", "client_waiting"),
        ("context_limit", "prompt"),
        ("content_filter", "prompt"),
        ("unknown", "unreadable"),
    ],
)
def test_the_truncation_share_holds_when_failures_rise(tmp_path, reason, detail):
    answers = A.stops("end_turn", "0+3x30") + A.stops("max_tokens", "0+1x30")
    series = A.scraped() + answers + A.stops(reason, "0+1000x30", detail)
    queries = (interpolate(query_of("Truncated")), "sum(model:whystop_truncated:ratio10m)")
    verify(tmp_path, series, *(gives(query, 20, {"{}": 0.25}) for query in queries))


def test_a_share_is_zero_without_such_stops_and_absent_without_calls(tmp_path):
    series = A.scraped() + A.stops("end_turn", "0+5x10 50x30")
    queries = (interpolate(query_of("Truncated"), seconds=600), "sum(model:whystop_truncated:ratio10m)")
    verify(tmp_path, series, *(gives(q, *expected) for q in queries for expected in ((10, {"{}": 0}), (30, {}))))
