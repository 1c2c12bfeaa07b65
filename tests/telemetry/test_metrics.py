import http.client
import json
import subprocess
import threading
from contextlib import closing

import pytest
from genai_prices import Usage, calc_price

from tests.dialects.bodies import sse
from tests.rig.client import STREAM_REQUEST
from tests.rig.process import WHYSTOP, serve
from tests.rig.programs import eventually, output_of, require
from tests.rig.upstream import CHAT, DONE, answer, chat_body, chat_event, response, scripted
from whystop.config.attribution import Attribution
from whystop.record import Origin, Request
from whystop.telemetry import metrics, series
from whystop.telemetry.health import Health

USAGE = {
    "prompt_tokens": 100,
    "completion_tokens": 50,
    "prompt_tokens_details": {"cached_tokens": 60},
    "completion_tokens_details": {"reasoning_tokens": 20},
}


@pytest.fixture
def upstream():
    with scripted() as server:
        yield server


def by_label(sidecar, name, label):
    return {sample.labels[label]: sample.value for sample in sidecar.samples(name)}


def test_one_call_moves_every_metric_that_it_should(upstream):
    limits = {"x-ratelimit-limit-requests": 200, "x-ratelimit-remaining-requests": 50, "x-request-id": "r1"}
    limits |= {"anthropic-ratelimit-tokens-limit": 10, "anthropic-ratelimit-tokens-remaining": 0}
    upstream.script = answer(response(chat_body("length", usage=USAGE), headers=limits))
    trace = "4bf92f3577b34da6a3ce929d0e0e4736"
    with serve(upstream.url, "--label-header", "team=X-Team") as sidecar:
        headers = {"x-team": "search", "traceparent": f"00-{trace}-00f067aa0ba902b7-01"}
        sidecar.call(CHAT, {"model": "asked", "max_tokens": 100}, headers)
        [record] = sidecar.records(1)
        assert (record["team"], record["request_id"], record["level"]) == ("search", "r1", "warning")
        [stop] = sidecar.samples("whystop_stop_reasons_total")
        assert stop.labels == {
            "provider": "127.0.0.1",
            "model": "asked",
            "team": "search",
            "dialect": "openai_chat",
            "response_model": "m",
            "reason": "max_tokens",
            "raw_reason": "length",
            "detail": "none",
        }
        tokens = by_label(sidecar, "whystop_tokens_total", "type")
        assert tokens == {"input": 40, "cache_read": 60, "output": 30, "reasoning": 20}
        assert by_label(sidecar, "whystop_rate_limit_remaining_ratio", "limit") == {"requests": 0.25, "tokens": 0}
        assert sidecar.total("whystop_requests_total", stream="false", status="200", team="search") == 1
        assert sidecar.total("whystop_output_limit_ratio_sum") == 0.5
        assert sidecar.total("whystop_unpriced_total") == 1
        assert sidecar.samples("whystop_first_output_seconds_count") == []
        assert f'# {{trace_id="{trace}"}}' in sidecar.admin(
            "/metrics", {"Accept": "application/openmetrics-text; version=1.0.0"}
        )


def test_a_compaction_counts_as_tokens_and_not_against_the_limit(upstream):
    runs = [{"type": "compaction", "output_tokens": 3000}, {"type": "message", "output_tokens": 25}]
    body = {"type": "message", "stop_reason": "end_turn", "usage": {"output_tokens": 25, "iterations": runs}}
    upstream.script = answer(response(json.dumps(body).encode()))
    with serve(upstream.url) as sidecar:
        sidecar.call("/v1/messages", {"model": "asked", "max_tokens": 100})
        sidecar.records(1)
        assert by_label(sidecar, "whystop_tokens_total", "type") == {"output": 3025}
        assert sidecar.total("whystop_output_limit_ratio_sum") == 0.25


def test_failures_are_kept_apart_from_answers(upstream):
    with serve(upstream.url) as sidecar:
        upstream.script = answer(response(chat_event("hi", "stop") + DONE))
        sidecar.call(CHAT, STREAM_REQUEST)
        upstream.script = answer(response(b'{"error":{"code":"rate_limit_exceeded"}}', 429))
        sidecar.call(CHAT, STREAM_REQUEST)
        sidecar.records(2)
        assert by_label(sidecar, "whystop_duration_seconds_count", "outcome") == {"answered": 1, "failed": 1}
        assert by_label(sidecar, "whystop_errors_total", "error_type") == {"rate_limit_exceeded": 1}
        assert sidecar.total("whystop_first_output_seconds_count") == 1


def test_a_long_stream_does_not_bring_back_an_older_headroom(upstream):
    def limits(remaining):
        return {"x-ratelimit-limit-tokens": 100, "x-ratelimit-remaining-tokens": remaining}

    def long_stream(call):
        call.body()
        whole = response(chat_event("hi", "stop") + DONE, headers=limits(99))
        call.send(whole.removesuffix(DONE))
        release.wait(60)
        call.send(DONE)

    release, upstream.script = threading.Event(), long_stream
    with serve(upstream.url) as sidecar, closing(http.client.HTTPConnection(*sidecar.address, timeout=60)) as first:
        first.request("POST", CHAT, STREAM_REQUEST)
        stream = first.getresponse()
        upstream.script = answer(response(b"{}", 429, limits(0)))
        sidecar.call(CHAT, STREAM_REQUEST)
        sidecar.records(1)
        release.set()
        stream.read()
        eventually(lambda: sidecar.total("whystop_requests_total") == 2)
        assert by_label(sidecar, "whystop_rate_limit_remaining_ratio", "limit") == {"tokens": 0}


def test_a_stream_with_only_its_input_counted_has_that_cost_and_counts_as_unpriced(upstream):
    start = {"type": "message_start", "message": {"usage": {"input_tokens": 1000, "output_tokens": 1}}}
    upstream.script = answer(response(sse(start, {"type": "content_block_delta", "delta": {"text": "many words"}})))
    with serve(upstream.url) as sidecar:
        sidecar.call("/v1/messages", {"model": "claude-sonnet-4-5", "stream": True})
        [record] = sidecar.records(1)
        assert (record["reason"], record["estimated_cost_usd"]) == ("cut_off", 0.003)
        assert sidecar.total("whystop_unpriced_total") == 1
        report = output_of(*WHYSTOP, "report", "-", input=sidecar.stdout())
        assert "It covers only the input of 1 call that broke off." in report


def test_old_headroom_is_forgotten(monkeypatch):
    registry, now = series.Registry({}), [0]
    monkeypatch.setattr(series, "monotonic", lambda: now[0])
    subject = metrics.Metrics(registry, Health(registry), Attribution())
    subject.request(Request(Origin("p", "d"), "m", False, 200, {"tokens": 0.1}, now[0]))
    for now[0], expected in ((60, [0.1]), (600, [])):
        [headroom] = [reading for reading in registry.read() if "rate_limit" in reading.name]
        assert [point.value for point in headroom.points] == expected


@pytest.mark.parametrize(
    ("route", "listed_under", "model", "input_tokens"),
    [
        ("openai", "openai", "gpt-4o", 1000),
        ("gateway", "anthropic", "claude-sonnet-4-5", 1000),
        ("anthropic", "anthropic", "claude-sonnet-4-5", 300_000),
        ("bedrock", "aws", "amazon.nova-pro-v1:0", 1000),
        ("gemini", "google", "gemini-2.5-flash", 1000),
    ],
)
def test_cost_agrees_with_the_price_list(upstream, route, listed_under, model, input_tokens):
    upstream.script = answer(response(chat_body("length", model=model, usage={**USAGE, "prompt_tokens": input_tokens})))
    usage = Usage(input_tokens=input_tokens, cache_read_tokens=60, output_tokens=50)
    expected = pytest.approx(float(calc_price(usage, model, provider_id=listed_under).total_price), abs=1e-9)
    with serve(None, "--route", f"{route}={upstream.url}") as sidecar:
        sidecar.call(f"/{route}{CHAT}", {"model": model})
        assert sidecar.records(1)[0]["estimated_cost_usd"] == expected
        assert by_label(sidecar, "whystop_estimated_cost_usd_total", "reason") == {"max_tokens": expected}


def test_own_prices_come_first(upstream, tmp_path):
    upstream.script = answer(response(chat_body(usage=USAGE)))
    (config := tmp_path / "c.toml").write_text('[prices]\n"gpt-4o" = { input = 1000, output = 2000, cache_read = 100 }')
    with serve(upstream.url, "--config", config) as sidecar:
        sidecar.call(CHAT, {"model": "gpt-4o"})
        assert sidecar.records(1)[0]["estimated_cost_usd"] == pytest.approx(0.04 + 0.006 + 0.1)


def test_invented_values_leave_the_metrics_valid_flat_and_exact(upstream):
    def script(call):
        asked = json.loads(call.body())
        word = asked["model"]
        failure = json.dumps({"error": {"code": "".join(word.split())}}).encode()
        call.send(response(failure, 404) if asked["fail"] else response(chat_body(asked["stop"] or word, model=word)))

    def send(model, *, fail=False, stop=None, team=None):
        body = json.dumps({"model": model, "fail": fail, "stop": stop}).encode()
        connection.request("POST", CHAT, body, {"x-team": team or f"team\xff{hash(model)}"})
        connection.getresponse().read()

    def flood(start, *, fail):
        for n in range(start, start + 1000):
            send(f'{n} \ud83d\n"\\{"x" * (n % 300)}', fail=fail)

    def series():
        return sum(line.startswith("whystop_") for line in sidecar.admin("/metrics").split("\n"))

    upstream.script = script
    with serve(upstream.url, "--label-header", "team=x-team") as sidecar:
        connection = http.client.HTTPConnection(*sidecar.address, timeout=60)
        send("real", stop="stop", team="ours")
        flood(0, fail=True)
        send("real-after-typos", stop="stop", team="ours")
        flood(1000, fail=False)
        flood(2000, fail=True)
        size = series()
        flood(3000, fail=False)
        flood(4000, fail=True)
        assert series() <= size
        send("real", stop="length", team="ours")
        eventually(lambda: sidecar.total("whystop_requests_total") == 5003)

        stops = sidecar.samples("whystop_stop_reasons_total")
        totals = {
            reason: sum(s.value for s in stops if s.labels["reason"] == reason) for reason in ("error", "unknown")
        }
        assert totals == {"error": 3000, "unknown": 2000}
        real = {
            (s.labels["model"], s.labels["team"], s.labels["raw_reason"]) for s in stops if "real" in s.labels["model"]
        }
        assert real == {("real", "ours", "stop"), ("real-after-typos", "ours", "stop"), ("real", "ours", "length")}
        assert sidecar.total("whystop_errors_total") == 3000
        assert sidecar.total("whystop_label_overflow_total", label="model") > 0
        assert all(line.isascii() for line in sidecar.stdout().splitlines())
        assert len(sidecar.records(5003)) == 5003
        exposition = sidecar.admin("/metrics").encode()
    subprocess.run([require("promtool"), "check", "metrics"], input=exposition, check=True)


def test_embeddings_count_tokens_cost_and_errors_but_no_stop(upstream):
    model = "text-embedding-3-small"
    dollars = float(calc_price(Usage(input_tokens=5000), model, provider_id="openai").total_price)
    with serve(upstream.url) as sidecar:
        upstream.script = answer(response(b'{"data": [{"embedding": [0.5]}], "usage": {"prompt_tokens": 5000}}'))
        sidecar.call("/v1/embeddings", {"model": model})
        upstream.script = answer(response(b'{"error": {"code": "rate_limit_exceeded"}}', status=429))
        sidecar.call("/v1/embeddings", {"model": model})
        upstream.script = answer(response(chat_body()))
        sidecar.call(CHAT, {"model": "m"})
        assert [record["model"] for record in sidecar.records(1)] == ["m"]  # costs are counted in order
        assert by_label(sidecar, "whystop_stop_reasons_total", "model") == {"m": 1}
        assert sidecar.total("whystop_requests_total", model=model) == 2
        assert by_label(sidecar, "whystop_tokens_total", "model")[model] == 5000
        assert by_label(sidecar, "whystop_errors_total", "error_kind") == {"rate_limit": 1}
        assert by_label(sidecar, "whystop_estimated_cost_usd_total", "reason") == {"none": pytest.approx(dollars)}
