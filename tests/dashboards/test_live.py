"""The committed dashboards and rules against real sidecars and a real Prometheus."""

import math
import re
import time
from contextlib import ExitStack
from functools import partial
from urllib.parse import urlsplit

import pytest

from tests.dashboards import manual
from tests.dashboards.calls import READER_FAULT, send
from tests.dashboards.grafana import BOARDS, interpolate, panels, query_of
from tests.dashboards.prometheus import scraping
from tests.dashboards.promtool import RULES
from tests.rig.process import FREE_PORTS, running, serve
from tests.rig.programs import eventually

# Zero is the right answer for a healthy sidecar.
ZERO_IN_THE_DEMO = {"Down", "Telemetry dropped", "Telemetry dropped by signal", "Label overflows", "Overflows by label"}
HOSTILE_MODEL = 'a"b\\c <img src=x> {{ $value }} $job'


def has_data(prometheus, title, target):
    query = interpolate(target["expr"], step=15)
    values = prometheus.points(query, step=15) if target["range"] else prometheus.values(query)
    # Some queries fall back on zero, which would hide a misspelt name.
    return values and all(map(math.isfinite, values)) and (any(values) or title in ZERO_IN_THE_DEMO)


def test_every_query_returns_data_from_the_demo(tmp_path):
    with (
        running("demo", *FREE_PORTS, "--mock-listen", "127.0.0.1:0") as demo,
        scraping(tmp_path, "whystop", [demo], rule_files=[RULES]) as prometheus,
    ):
        demo.call("/openai/v1/chat/completions", {"model": "m"}, READER_FAULT)  # the demo causes none
        eventually(lambda: prometheus.value("count(model:whystop_truncated:ratio10m)"), patience=60)

        waiting = [(p["title"], target) for board in BOARDS.values() for p in panels(board) for target in p["targets"]]
        deadline = time.monotonic() + 90  # some need a model to be called twice
        while waiting := [(title, target) for title, target in waiting if not has_data(prometheus, title, target)]:
            assert time.monotonic() < deadline, [title for title, _ in waiting]
            time.sleep(0.5)

        for title, query in manual.QUERIES.items():
            assert eventually(partial(prometheus.values, query)), title

        rules = prometheus.api("rules")["groups"][0]["rules"]
        assert {rule["health"] for rule in rules} == {"ok"}
        for rule in rules:
            if rule["type"] == "recording":
                assert eventually(lambda name=rule["name"]: any(prometheus.values(name)))
        assert eventually(lambda: prometheus.values('ALERTS{alertname="WhystopNewUnmappedValue", alertstate="firing"}'))

        choices = choices_of_variables(prometheus)
        assert (choices["job"], choices["namespace"]) == (["whystop"], [])
        assert "openai" in choices["provider"]
        assert len(choices["model"]) > 1

        exemplars = "whystop_stop_reasons_total"
        [series, *_] = eventually(lambda: prometheus.api("query_exemplars", query=exemplars))
        assert re.fullmatch("[0-9a-f]{32}", series["exemplars"][0]["labels"]["trace_id"])


def choices_of_variables(prometheus):
    choices = {}
    for variable in BOARDS["why-calls-stop"]["templating"]["list"][1:]:
        series, label = re.fullmatch(r"label_values\((.*), (\w+)\)", interpolate(variable["query"])).groups()
        choices[variable["name"]] = prometheus.api(f"label/{label}/values", **{"match[]": series})
    return choices


def test_two_sidecars_and_a_restart_give_the_known_numbers(tmp_path, mock_url):
    def query(title, column=0, **chosen):
        return interpolate(query_of(title, column), step=1, seconds=300, **chosen)

    def wait_for_stops(count):
        eventually(lambda: prometheus.value(query("Stops")) == count)

    route = ("--route", f"p={mock_url}")
    chat, messages = "/p/v1/chat/completions", "/p/v1/messages"
    with ExitStack() as stack:
        first, second = (stack.enter_context(serve(None, *route)) for _ in range(2))
        # Before any scrape, so that no series is ever seen at zero.
        send(first, {"normal": 10, "truncated": 3, "empty": 1, "cut": 2}, path=chat)
        send(second, {"normal": 4, "refused": 1}, path=chat)
        prometheus = stack.enter_context(scraping(tmp_path, "apps/llm", [first, second], labels={"namespace": "apps"}))
        wait_for_stops(21)

        send(first, {"truncated": 2, "context-full": 1}, path=messages, model="claude")
        send(first, {"all-reasoning": 1, "prompt-blocked": 1, "prompt-too-long": 1}, path=chat)
        wait_for_stops(27)
        truncations = manual.QUERIES["Truncations by raw and canonical reason, since each sidecar started"]
        assert prometheus.table(truncations, "raw_reason", "reason") == {
            ("length", "max_tokens"): 4,
            ("max_tokens", "max_tokens"): 2,
            ("model_context_window_exceeded", "context_limit"): 1,
        }

        second.stop()
        before_the_restart = second.records()
        second = stack.enter_context(serve(None, *route, "--admin-listen", urlsplit(second.admin_url).netloc))
        send(second, {"normal": 5, "refused": 1}, path=chat)  # no count is lower than before the restart
        send(second, {"filtered": 1}, path=chat, model=HOSTILE_MODEL)
        wait_for_stops(34)

        expected = {"Truncated": 7 / 30, "Filtered or refused": 4 / 31, "Cut off": 2 / 32, "Empty": 2 / 30}
        assert {title: prometheus.value(query(title)) for title in expected} == pytest.approx(expected)
        assert prometheus.value(query("Failed")) == pytest.approx(1 / 34)

        send(second, {"server-error": 40, "rate-limited": 26}, path=chat)
        wait_for_stops(100)
        expected |= {"Failed": 0.67, "Requests": 100, "Errors": 68, "Up": 2, "Down": 0}
        eventually(lambda: {title: prometheus.value(query(title)) for title in expected} == pytest.approx(expected))

        records = first.records() + before_the_restart + second.records()
        spent = sum(record.get("estimated_cost_usd") or 0 for record in records)
        assert spent > 0
        eventually(lambda: prometheus.value(query("Estimated cost")) == pytest.approx(spent))
        assert prometheus.table(query("Worst models", 0), "model") == pytest.approx(
            {("gpt-4.1",): 4 / 26, ("claude",): 1}
        )
        assert prometheus.table(query("Worst models", 1), "model")[HOSTILE_MODEL,] == 1
        assert prometheus.value(query("Stops", job="apps/llm", namespace="apps", provider="p", model="claude")) == 3
        assert prometheus.value(query("Truncated", namespace="other")) is None
