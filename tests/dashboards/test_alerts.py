"""Every alert that test_pages.py leaves out fires when it should, alone, and otherwise stays quiet."""

import json

import pytest

from tests.dashboards.promtool import (
    ALERTS,
    HOUR,
    MINUTE,
    RULES,
    Pod,
    every,
    fired_by,
    firing_at,
    gives,
    verify,
)
from tests.rig.programs import output_of

A, B = Pod("a"), Pod("b")
END = 20 * MINUTE
SHARE_ALERTS = [
    ("WhystopTruncationHigh", "max_tokens", "none"),
    ("WhystopRefusalsHigh", "refusal", "none"),
    ("WhystopCutOffHigh", "cut_off", "early_end"),
    ("WhystopCancellationsHigh", "cancelled", "client_waiting"),
    ("WhystopToolCallsBroken", "malformed_call", "in_text"),
    ("WhystopAnswersGarbled", "end_turn", "bad_json"),
    ("WhystopPromptsCut", "context_limit", "prompt_truncated"),
    ("WhystopNotReading", "unknown", "unreadable"),
]


def mix(reason, detail, times, gap_between_answers=6):
    return A.stops(reason, times, detail) + A.answers(every(gap_between_answers, 0, 2 * HOUR))


def unmapped(pod, times, raw_reason="novel"):
    return pod.stops("unknown", times, "unmapped", raw_reason)


def headroom(pod, value_at):
    return pod.gauge("whystop_rate_limit_remaining_ratio", value_at, provider="p", model="m", limit="tokens")


def faults(kind):
    return A.counter("whystop_reader_faults_total", [5 * MINUTE], dialect="ollama", fault=kind)


def misrouted(times):
    return A.counter("whystop_refused_requests_total", times, cause="unknown_route")


def up(pod, value):
    return pod.gauge("up", lambda now: value)


def sidecar(pod, until=HOUR, then=0, **labels):
    """It answers scrapes until then. After that `up` is 0, or None if the pod was deleted."""
    build = pod.gauge("whystop_build_info", lambda now: 1 if now < until else None, version="1", **labels)
    return build + pod.gauge("up", lambda now: 1 if now < until else then)


def firing_cases():
    often = every(15, 0, END)
    for alert, reason, detail in SHARE_ALERTS:
        yield alert, "a high share", mix(reason, detail, often), 8
    yield "WhystopRefusalsHigh", "blocked prompts", mix("content_filter", "prompt", often), 8
    yield "WhystopTruncationHigh", "hidden by the server", mix("end_turn", "at_limit", often), 8
    yield "WhystopTruncationHigh", "a quiet model", mix("max_tokens", "none", every(180, 0, HOUR), 180), 45
    yield "WhystopToolCallsBroken", "bad arguments", mix("tool_use", "bad_arguments", often), 8
    yield "WhystopAnswersGarbled", "loops", mix("end_turn", "repetition", often), 8
    yield "WhystopNotReading", "no stop values", mix("unknown", "missing", often), 8
    one_each = [series for time in often for series in Pod(str(time)).stops("refusal", [time])]
    yield "WhystopRefusalsHigh", "one call in each of many new pods", one_each, 8
    yield "WhystopNewUnmappedValue", "seen once", unmapped(A, [5 * MINUTE]), 6
    yield "WhystopNewUnmappedValue", "beside an old one", unmapped(A, [0], "old") + unmapped(B, [79 * MINUTE]), 80
    yield "WhystopRateLimitLow", "low at one pod", headroom(A, lambda now: 0.05) + headroom(B, lambda now: 0.9), 10
    yield "WhystopDown", "stopped answering", sidecar(A, 10 * MINUTE), 13
    yield "WhystopDown", "in a shared job", sidecar(A, 10 * MINUTE) + up(B, 1), 13
    yield "WhystopDown", "never answered", sidecar(A) + up(B, 0), 13
    east, west = (Pod(labels={"cluster": name}) for name in ("east", "west"))
    yield "WhystopDown", "its address is alive in another cluster", sidecar(east) + sidecar(west, 10 * MINUTE), 13
    yield "WhystopReaderBug", "the first", faults("bug"), 6
    yield "WhystopCallsMisrouted", "a wrong base URL", misrouted(often), 2


def quiet_cases():
    for alert, reason, detail in SHARE_ALERTS:
        yield alert, "a low share", mix(reason, detail, every(30, 0, END), 0.25), 20
        yield alert, "a few unlucky calls", mix(reason, detail, every(150, 0, END)), 20
        yield alert, "one burst", mix(reason, detail, every(1, 5 * MINUTE, 5 * MINUTE + 45), 1), 20
    yield "WhystopRateLimitLow", "plenty left", headroom(A, lambda now: 0.5), 10
    yield "WhystopRateLimitLow", "a dip", headroom(A, lambda now: 0.01 if now > 7 * MINUTE else 0.5), 10
    yield "WhystopDown", "answering", sidecar(A), 15
    yield "WhystopDown", "a few missed scrapes", sidecar(A, 10 * MINUTE), 11
    yield "WhystopDown", "the pod was deleted", sidecar(A, 10 * MINUTE, then=None), 15
    yield "WhystopDown", "another job", sidecar(A) + up(Pod("db", "postgres"), 0), 15
    yield "WhystopDown", "another program in a shared job", sidecar(A) + up(B, 1) + up(Pod("c"), 0), 15
    yield "WhystopReaderBug", "the upstream's fault", faults("invalid"), 6
    yield "WhystopCallsMisrouted", "a stray request", misrouted([MINUTE]), 6


def ended_cases():
    yield "WhystopTruncationHigh", "mended", mix("max_tokens", "none", every(6, 0, END)), 31
    yield "WhystopNewUnmappedValue", "an hour on", unmapped(A, every(MINUTE, 0, 2 * HOUR)), 70
    other_service = unmapped(Pod("b", labels={"service": "chat"}), [79 * MINUTE])
    yield "WhystopNewUnmappedValue", "known from another service", unmapped(A, [0]) + other_service, 80
    yield "WhystopReaderBug", "long ago", faults("bug"), 20
    yield "WhystopCallsMisrouted", "mended", misrouted(every(1, 0, MINUTE)), 12


def each(cases):
    parameters = [pytest.param(alert, *rest, id=f"{alert}: {name}") for alert, name, *rest in cases]
    return pytest.mark.parametrize(("alert", "history", "minute"), parameters)


@each(firing_cases())
def test_fires_alone(tmp_path, alert, history, minute):
    verify(tmp_path, history, firing_at(minute * MINUTE, alert))


@each(quiet_cases())
def test_stays_quiet(tmp_path, alert, history, minute):
    verify(tmp_path, history, fired_by(minute * MINUTE))


@each(ended_cases())
def test_clears(tmp_path, alert, history, minute):
    verify(tmp_path, history, fired_by(minute * MINUTE, alert), firing_at(minute * MINUTE))


def test_every_alert_has_both_kinds_of_case():
    in_test_pages = {"WhystopErrorsHigh", "WhystopQuotaSpent", "WhystopNoAnswers"}
    quiet = {case[0] for case in (*quiet_cases(), *ended_cases())}
    assert {case[0] for case in firing_cases()} == quiet == set(ALERTS) - in_test_pages


def test_a_dead_sidecar_is_named_by_the_service_that_it_served(tmp_path):
    history = sidecar(A, 10 * MINUTE, service="search")
    verify(tmp_path, history, gives("count by (service) (ALERTS)", 13 * MINUTE, {'{service="search"}': 1}))


@pytest.mark.parametrize("labels", [{}, {"service": "<b>{{ $value }}"}])
def test_a_message_names_the_service_and_quotes_text_from_the_wire(tmp_path, labels):
    model = 'a"b {{ $value }} <i>'
    alert = "WhystopTruncationHigh"
    who = f"Service {json.dumps(labels['service'])}" if labels else "Job apps/llm"
    description = (
        f"{who}, p model {json.dumps(model)}: 100% of recent answers hit the output limit or filled the context "
        "window. Raise the output limit or shorten the conversation."
    )
    expected = {
        "exp_labels": {"job": A.job, "provider": "p", "model": model, "severity": "warning", **labels},
        "exp_annotations": ALERTS[alert]["annotations"] | {"description": description},
    }
    check = {"alertname": alert, "eval_time": f"{END}s", "exp_alerts": [expected]}
    verify(tmp_path, Pod(labels=labels).stops("max_tokens", every(6, 0, END), model=model), alert_checks=[check])


def test_the_rules_pass_promtools_lint():
    assert "SUCCESS" in output_of("promtool", "check", "rules", "--lint=all", "--lint-fatal", RULES)
