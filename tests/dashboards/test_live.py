"""The committed dashboards and rules against real sidecars, a real Prometheus and a real VictoriaMetrics."""

import math
import re
import time
from contextlib import ExitStack
from functools import partial

import pytest

from tests.dashboards import manual
from tests.dashboards.calls import send, send_what_the_demo_lacks
from tests.dashboards.prometheus import scraping
from tests.dashboards.promtool import GROUPS
from tests.rig.process import running_demo, serve
from tests.rig.programs import eventually
from tools.grafana import BOARDS, interpolate, panels, query_of
from tools.metric_stores import PROGRAMS
from tools.ports import reserved_port

# Zero is the right answer for a healthy sidecar, and no call of the demo waits for a minute.
ZERO_IN_THE_DEMO = {
    "Down",
    "Telemetry dropped",
    "Telemetry dropped by signal",
    "Label overflows",
    "Overflows by label",
    "Stalled now",
    "Stalled calls by model",
}
HOSTILE_MODEL = 'a"b\\c <img src=x> {{ $value }} $job'


def has_data(server, title, target):
    query = interpolate(target["expr"], step=15, group="team")
    values = server.points(query, step=15) if target["range"] else server.values(query)
    # Some queries fall back on zero, which would hide a misspelt name.
    return all(map(math.isfinite, values)) and (any(values) or title in ZERO_IN_THE_DEMO)


def wait_until_all_have_data(server):
    waiting = [(p["title"], target) for board in BOARDS.values() for p in panels(board) for target in p["targets"]]
    deadline = time.monotonic() + 90
    while waiting := [(title, target) for title, target in waiting if not has_data(server, title, target)]:
        assert time.monotonic() < deadline, [title for title, _ in waiting]
        time.sleep(2)


def test_every_query_returns_data_from_the_demo(tmp_path):
    with (
        running_demo() as demo,
        scraping(tmp_path, "whystop", [demo], rules=True) as prometheus,
        scraping(tmp_path, "whystop", [demo], program="victoria-metrics") as victoria,
    ):
        send_what_the_demo_lacks(demo)
        for _ in range(12):  # enough to judge a model's speed
            demo.call("/openai/v1/chat/completions", {"model": "m"})
        wait_until_all_have_data(prometheus)
        wait_until_all_have_data(victoria)

        for title, query in manual.QUERIES.items():
            assert eventually(partial(prometheus.values, query)), title
        for rule in (rule for group in GROUPS for rule in group["rules"]):
            victoria.values(rule["expr"])  # raises if it is refused
            if "record" in rule:
                eventually(lambda name=rule["record"]: any(prometheus.values(name)))
        assert {rule["health"] for group in prometheus.api("rules")["groups"] for rule in group["rules"]} == {"ok"}
        assert eventually(lambda: prometheus.values('ALERTS{alertname="WhystopNewUnmappedValue", alertstate="firing"}'))

        choices = choices_of_variables(prometheus)
        assert (choices["job"], choices["namespace"]) == (["whystop"], [])
        assert "openai" in choices["provider"]
        assert len(choices["model"]) > 1
        assert set(choices["group"]) - {"service"} == {"instance", "job", "model", "provider", "team"}

        exemplars = "whystop_stop_reasons_total"
        [series, *_] = eventually(lambda: prometheus.api("query_exemplars", query=exemplars))
        assert re.fullmatch("[0-9a-f]{32}", series["exemplars"][0]["labels"]["trace_id"])


def choices_of_variables(prometheus):
    choices = {}
    for variable in BOARDS["why-calls-stop"]["templating"]["list"]:
        query = interpolate(variable["query"]) if variable["type"] == "query" else ""
        if found := re.fullmatch(r"label_values\((.*), (\w+)\)", query):
            choices[variable["name"]] = prometheus.api(f"label/{found[2]}/values", **{"match[]": found[1]})
        elif found := re.fullmatch(r"label_names\((.*)\)", query):
            names = prometheus.api("labels", **{"match[]": found[1]})
            choices[variable["name"]] = [name for name in names if re.search(variable["regex"].strip("/"), name)]
    return choices


def test_two_sidecars_and_a_restart_give_the_known_numbers_within_three_percent(tmp_path, mock_url):
    def query(title, column=0, **chosen):
        return interpolate(query_of(title, column), seconds=300, **chosen)

    def sidecar(service, *flags):
        return stack.enter_context(serve(None, "--route", f"p={mock_url}", "--label", f"service={service}", *flags))

    chat, messages = "/p/v1/chat/completions", "/p/v1/messages"
    with ExitStack() as stack:
        same_address = "--admin-listen", f"127.0.0.1:{reserved_port()}"
        first, second = sidecar("search"), sidecar("chat", *same_address, "--final-scrape", "60")
        # Before any scrape, when a series would otherwise never be seen at zero.
        send(first, {"normal": 10, "truncated": 3, "empty": 1, "cut": 2}, path=chat)
        send(second, {"normal": 4, "refused": 1}, path=chat)
        servers = [
            stack.enter_context(
                scraping(tmp_path, "apps/llm", [first, second], program=p, labels={"namespace": "apps"})
            )
            for p in PROGRAMS
        ]
        for server in servers:
            eventually(lambda server=server: server.value("sum(whystop_stop_reasons_total)") == 21)

        send(first, {"truncated": 2, "context-full": 1}, path=messages, model="claude")
        send(first, {"all-reasoning": 1, "prompt-blocked": 1, "prompt-too-long": 1}, path=chat)
        second.stop()
        before_the_restart = second.records()
        second = sidecar("chat", *same_address)
        send(second, {"normal": 5, "refused": 1}, path=chat)  # no count is lower than before the restart
        send(second, {"filtered": 1}, path=chat, model=HOSTILE_MODEL)
        send(second, {"server-error": 40, "rate-limited": 20, "quota-spent": 6}, path=chat)

        def spent(records):
            return sum(record.get("estimated_cost_usd") or 0 for record in records)

        costs = {("search",): spent(first.records()), ("chat",): spent(before_the_restart + second.records())}
        assert all(costs.values())
        tiles = {"Truncated": 7 / 30, "Filtered or refused": 4 / 31, "Cut off": 2 / 32, "Empty": 2 / 30}
        tiles |= {"Failed": 0.67, "Stops": 100, "Requests": 100, "Errors": 68, "Up": 2, "Down": 0}
        truncations = manual.QUERIES["Truncations by raw and canonical reason, since each sidecar started"]
        expected = {
            **{(query(title),): {(): value} for title, value in tiles.items()},
            (query("Estimated cost"),): {(): sum(costs.values())},
            (query("Cost by $group", 1), "service"): costs,
            (query("Errors by kind"), "side"): {("provider",): 40, ("caller",): 20, ("quota",): 6},
            (query("Worst models", 4), "model"): {("gpt-4.1",): 4 / 26, ("claude",): 1},
            (query("Worst models", 5), "model"): {("gpt-4.1",): 3 / 27, (HOSTILE_MODEL,): 1},
            (query("Stops", job="apps/llm", namespace="apps", provider="p", model="claude"),): {(): 3},
            (query("Truncated", namespace="other"),): {},
            (truncations, "raw_reason"): {("length",): 4, ("max_tokens",): 2, ("model_context_window_exceeded",): 1},
        }
        # Prometheus extrapolates by up to one scrape, which is over 3% of a series' first half minute.
        deadline = time.monotonic() + 90
        while wrong := [miss for server in servers for miss in misses(server, expected)]:
            assert time.monotonic() < deadline, wrong
            time.sleep(1)


def misses(server, expected):
    """`expected` maps a query and some labels to the table that they should give."""
    seen = {question: server.table(*question) for question in expected}
    return [(q, seen[q], table) for q, table in expected.items() if seen[q] != pytest.approx(table, rel=0.03)]
