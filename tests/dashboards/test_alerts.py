"""Every alert fires when it should, alone, and otherwise stays quiet."""

import json
from pathlib import Path

import pytest
import yaml

from tests.dashboards.promtool import RULES, Pod, gives, promtool, series_name, verify

A, B = Pod("a"), Pod("b")
ALERTS = {rule["alert"]: rule for rule in yaml.safe_load(RULES.read_text())["groups"][0]["rules"] if "alert" in rule}
SHARE_ALERTS = {
    "WhystopTruncationHigh": ("max_tokens", "none"),
    "WhystopRefusalsHigh": ("refusal", "none"),
    "WhystopCutOffHigh": ("cut_off", "early_end"),
    "WhystopErrorsHigh": ("error", "http"),
    "WhystopNotReading": ("unknown", "unreadable"),
}


def mix(stop, abnormal, normal):
    reason, detail = stop
    return A.scraped() + A.stops(reason, abnormal, detail) + A.stops("end_turn", normal)


def unmapped(pod, values, raw_reason="novel"):
    return pod.scraped() + pod.stops("unknown", values, "unmapped", raw_reason)


def headroom(pod, values):
    return pod.series("whystop_rate_limit_remaining_ratio", values, provider="p", model="m", limit="tokens")


def faults(kind, values):
    return A.scraped() + A.series("whystop_reader_faults_total", values, dialect="ollama", fault=kind)


def dies(pod):
    build = pod.series("whystop_build_info", "1x9 stale", version="1", python_version="3")
    return pod.series("up", "1x9 0x30") + build


def firing_cases():
    for alert, stop in SHARE_ALERTS.items():
        yield alert, "a high share", mix(stop, "0+2x30", "0+8x30"), 20
        reason, detail = stop
        pods = [Pod(str(number)) for number in range(30)]
        one_each = [
            pod.scraped("_x5 1x30", started="_x5 270x30") + pod.stops(reason, "_x5 1x30", detail) for pod in pods
        ]
        yield alert, "one call in each of many new pods", [series for pod in one_each for series in pod], 12
    yield "WhystopRefusalsHigh", "blocked prompts", mix(("content_filter", "prompt"), "0+9x30", "_"), 20
    yield "WhystopErrorsHigh", "prompts too long", mix(("context_limit", "prompt"), "0+9x30", "_"), 20
    yield "WhystopNotReading", "no stop values", mix(("unknown", "missing"), "0+9x30", "_"), 20
    yield "WhystopNewUnmappedValue", "seen once", unmapped(A, "_x5 1x130"), 6
    yield "WhystopNewUnmappedValue", "beside an old one", unmapped(A, "0+1x130", "old") + unmapped(B, "_x99 1x9"), 100
    yield "WhystopRateLimitLow", "low at one pod", headroom(A, "0.05x30") + headroom(B, "0.9x30"), 10
    yield "WhystopDown", "stopped answering", dies(A), 15
    yield "WhystopDown", "in a shared job", dies(A) + B.series("up", "1x30"), 15
    yield "WhystopDown", "never answered", A.scraped() + B.series("up", "0x30"), 15
    yield "WhystopReaderBug", "the first", faults("bug", "_x5 1x30"), 6


def quiet_cases():
    for alert, stop in SHARE_ALERTS.items():
        yield alert, "a low share", mix(stop, "0+1x30", "0+200x30"), 20
        yield alert, "too little traffic", mix(stop, "0+1x30", "_"), 20
        yield alert, "two unlucky calls", mix(stop, "_x12 2x30", "0x11 18x30"), 20
        yield alert, "not yet held", mix(stop, "0x17 50x30", "0+8x30"), 20
        yield alert, "over", mix(stop, "0+20x5 100x30", "0+8x30"), 20
    yield "WhystopNewUnmappedValue", "known from another pod", unmapped(A, "_x5 1x130") + unmapped(B, "_x99 1x9"), 100
    yield "WhystopNewUnmappedValue", "an hour on", unmapped(A, "0+1x130"), 70
    yield "WhystopRateLimitLow", "plenty left", headroom(A, "0.5x30"), 10
    yield "WhystopRateLimitLow", "a dip", headroom(A, "0.5x7 0.01x9"), 10
    yield "WhystopDown", "answering", A.scraped(), 15
    yield "WhystopDown", "one missed scrape", dies(A), 10
    yield "WhystopDown", "the pod was deleted", A.scraped("1x9 stale"), 15
    yield "WhystopDown", "another job", A.scraped() + Pod("db", "postgres").series("up", "0x30"), 15
    others = B.series("up", "1x30") + Pod("c").series("up", "0x30")
    yield "WhystopDown", "another program in a shared job", A.scraped() + others, 15
    yield "WhystopReaderBug", "the upstream's fault", faults("invalid", "_x5 1x30"), 6
    yield "WhystopReaderBug", "long ago", faults("bug", "_x5 1x30"), 20


def each(cases):
    parameters = [pytest.param(alert, *rest, id=f"{alert}: {name}") for alert, name, *rest in cases]
    return pytest.mark.parametrize(("alert", "series", "minute"), parameters)


FIRING = 'count by (alertname) (ALERTS{alertstate="firing"})'


@each(firing_cases())
def test_fires_alone(tmp_path, alert, series, minute):
    verify(tmp_path, series, gives(FIRING, minute, {series_name("", alertname=alert): 1}))


@each(quiet_cases())
def test_stays_quiet(tmp_path, alert, series, minute):
    verify(tmp_path, series, gives(FIRING, minute, {}))


def test_every_alert_has_both_kinds_of_case_and_a_runbook_entry():
    assert {case[0] for case in firing_cases()} == {case[0] for case in quiet_cases()} == set(ALERTS)
    for name, rule in ALERTS.items():
        page, anchor = rule["annotations"]["runbook"].split("#")
        assert anchor == name.lower()
        assert f"\n### {name}\n" in (Path(__file__).parents[2] / page).read_text()


def test_a_message_quotes_text_from_the_wire(tmp_path):
    model = 'a"b {{ $value }} <i>'
    alert = "WhystopTruncationHigh"
    description = (
        f"p model {json.dumps(model)}: 100% of answers hit the output limit or filled the context window in 10m. "
        "Raise the output limit or shorten the conversation."
    )
    expected = {
        "exp_labels": {"job": A.job, "provider": "p", "model": model, "severity": "warning"},
        "exp_annotations": ALERTS[alert]["annotations"] | {"description": description},
    }
    check = {"alertname": alert, "eval_time": "20m", "exp_alerts": [expected]}
    verify(tmp_path, A.scraped() + A.stops("max_tokens", "0+9x30", model=model), alert_checks=[check])


def test_the_rules_pass_promtools_lint():
    assert "SUCCESS" in promtool("check", "rules", "--lint=all", "--lint-fatal", RULES)
