"""Panels and rules divide the right counts, and mean by each word what the rest of whystop means."""

import pytest

from tests.dashboards.promtool import MINUTE, Pod, every, gives, series_name, verify
from tools.grafana import interpolate, query_of
from whystop.stops.guidance import REMEDIES
from whystop.stops.vocabulary import Stop

A = Pod()
NOW = 12 * MINUTE
TRUNCATED = (interpolate(query_of("Truncated"), seconds=600), "sum(model:whystop_truncated:ratio10m)")


@pytest.mark.parametrize("word", ["abnormal", "truncated"])
def test_a_word_means_what_it_means_in_the_log(tmp_path, word):
    stops = {f"{reason} {detail}": Stop(reason, detail=detail) for reason, detail in REMEDIES}
    history = []
    for model, stop in stops.items():
        history += A.stops(stop.reason, [MINUTE], stop.detail or "none", model=model)
    query = interpolate(query_of("Worst models", {"abnormal": 0, "truncated": 4}[word]))
    expected = {series_name("", provider="p", model=model): 1 for model, stop in stops.items() if getattr(stop, word)}
    verify(tmp_path, history, gives(query, 2 * MINUTE, expected))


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
    history = A.stops("end_turn", every(5, 1, NOW)) + A.stops("max_tokens", every(15, 1, NOW))
    history += A.stops(reason, every(0.1, 1, NOW), detail)
    verify(tmp_path, history, *(gives(f"round(100 * {query})", NOW, {"{}": 25}) for query in TRUNCATED))


def test_a_share_is_zero_without_such_stops_and_absent_without_calls(tmp_path):
    history = A.stops("end_turn", every(5, 0, 5 * MINUTE))
    checks = ((5 * MINUTE, {"{}": 0}), (20 * MINUTE, {}))
    verify(tmp_path, history, *(gives(query, *expected) for query in TRUNCATED for expected in checks))


def test_two_clusters_that_share_a_pod_address_invent_no_stops(tmp_path):
    east, west = (Pod(labels={"cluster": name}) for name in ("east", "west"))
    history = east.stops("refusal", [1] * 50_000) + west.stops("refusal", [NOW - 5 * MINUTE])
    verify(tmp_path, history, gives(interpolate(query_of("Stops"), seconds=600), NOW, {"{}": 1}))


def test_calls_and_cost_can_be_grouped_by_any_label(tmp_path):
    history = []
    for team, reason, calls in (("ads", "max_tokens", 1), ("ads", "end_turn", 3), ("search", "end_turn", 8)):
        pod, times = Pod(labels={"team": team}), every(15 / calls, 1, NOW + MINUTE)
        history += pod.stops(reason, times)
        history += pod.counter("whystop_estimated_cost_usd_total", times, reason=reason, detail="none")  # $1 a call

    def by_team(title, column, **expected):
        query = interpolate(query_of(title, column), seconds=600, group="team")
        return gives(f"round(100 * ({query}))", NOW, {series_name("", team=t): 100 * n for t, n in expected.items()})

    verify(
        tmp_path,
        history,
        by_team("Worst by $group", 0, ads=0.25),
        by_team("Cost by $group", 0, ads=40),
        by_team("Cost by $group", 1, ads=160, search=320),
    )
