"""Counters start at zero, so that plain `increase()` is right."""

import http.client
import json
import subprocess
from collections import Counter
from contextlib import ExitStack, contextmanager
from urllib.parse import urlsplit

import pytest
from prometheus_client.parser import text_string_to_metric_families

from tests.rig.process import serve
from tests.rig.programs import eventually, require
from tests.rig.upstream import CHAT, chat_body, response, scripted
from tools.metric_stores import started
from tools.ports import reserved_port

STOPS = "whystop_stop_reasons_total"
TRACED = {"traceparent": f"00-{'1' * 32}-{'2' * 16}-01"}


@pytest.fixture
def upstream():
    """It stops for the reason that the request names."""

    def script(call):
        usage = {"prompt_tokens": 7, "completion_tokens": 3}
        call.send(response(chat_body(json.loads(call.body())["ending"], usage=usage)))

    with scripted(script) as server:
        yield server


def call(sidecar, ending):
    with sidecar.recording():
        sidecar.call(CHAT, {"model": "m", "max_tokens": 100, "ending": ending}, TRACED)


class Scraper:
    def __init__(self, sidecar, timeout="10"):
        self.connection = http.client.HTTPConnection(urlsplit(sidecar.admin_url).netloc, timeout=60)
        self.headers = {"X-Prometheus-Scrape-Timeout-Seconds": timeout}

    def text(self, method="GET", **headers):
        self.connection.request(method, "/metrics", headers=self.headers | headers)
        return self.connection.getresponse().read().decode()

    def stops(self):
        return sum(value for (name, _), value in counts_in(self.text()).items() if name == STOPS)


def counts_in(text):
    """Our counters and histograms, but for the one that moves by itself."""
    return {
        (sample.name, str(sample.labels)): sample.value
        for family in text_string_to_metric_families(text)
        if family.type != "gauge" and family.name.startswith("whystop_") and "lag" not in family.name
        for sample in family.samples
    }


def test_every_new_series_is_zero_once_and_then_true(upstream):
    with serve(upstream.url) as sidecar:
        scraper = Scraper(sidecar)
        call(sidecar, "length")
        sidecar.call("127.0.0.1:9", method="CONNECT")
        true = counts_in(sidecar.admin("/metrics"))
        moved = {name for (name, _), value in true.items() if value}
        assert {STOPS, "whystop_duration_seconds_bucket", "whystop_refused_requests_total"} <= moved
        scraper.text("HEAD")
        first = scraper.text()
        assert counts_in(first) == dict.fromkeys(true, 0)
        assert '"} 1.0\n' in first.partition("whystop_build_info{")[2]
        assert counts_in(scraper.text()) == true

        call(sidecar, "length")
        call(sidecar, "stop")
        lines = scraper.text(Accept="application/openmetrics-text; version=1.0.0").splitlines()
        [old, new] = [line.partition("} ")[2] for line in lines if line.startswith(STOPS)]
        assert (old.partition(" {")[0], new) == ("2.0 #", "0.0")
        assert scraper.stops() == 3


@pytest.mark.parametrize("timeout", ["10", "5"], ids=["twins", "different"])
def test_the_exit_waits_until_each_scraper_has_true_values(upstream, timeout):
    with serve(upstream.url, "--final-scrape", "600") as sidecar:
        fast, slow = Scraper(sidecar), Scraper(sidecar, timeout)
        assert (fast.stops(), slow.stops()) == (0, 0)
        call(sidecar, "content_filter")
        sidecar.process.terminate()
        for scraper, stops in ((slow, 0), (fast, 0), (fast, 1), (slow, 1)):
            with pytest.raises(subprocess.TimeoutExpired):
                sidecar.process.wait(0.5)
            assert scraper.stops() == stops
        assert sidecar.process.wait(30) == 0


@contextmanager
def database(program, folder, target, interval):
    require(program)
    job = {"job_name": "whystop", "static_configs": [{"targets": [target]}]}
    timing = {"scrape_interval": f"{interval}s", "scrape_timeout": "1s"}
    with started(program, folder, {"global": timing, "scrape_configs": [job]}) as (server, _):
        yield server


def increases(server):
    """At the last sample, past which Prometheus would extrapolate."""
    samples = server.api("query", query=f"{STOPS}[10m]")["result"]
    last = max((row["values"][-1][0] for row in samples), default=1)
    rows = server.api("query", query=f"sum by (reason) (increase({STOPS}[10m]))", time=last)["result"]
    return {row["metric"]["reason"]: round(float(row["value"][1]), 2) for row in rows}


def test_three_real_servers_agree_with_the_log_across_a_restart(upstream, tmp_path):
    """All come from one address, and the two Prometheus servers send the same headers."""
    target, logged = f"127.0.0.1:{reserved_port()}", Counter()
    with ExitStack() as stack:
        servers = [
            stack.enter_context(database(program, tmp_path / str(number), target, interval))
            for number, (program, interval) in enumerate(
                [("prometheus", 1), ("prometheus", 2), ("victoria-metrics", 1)]
            )
        ]
        for life in (1, 2):
            with serve(upstream.url, "--admin-listen", target, "--final-scrape", "60") as sidecar:
                began = sidecar.total("process_start_time_seconds")
                for server in servers:
                    eventually(lambda: server.value("process_start_time_seconds") == pytest.approx(began, abs=0.5))  # noqa: B023
                for _ in range(10 * life):
                    call(sidecar, "stop")
                call(sidecar, "content_filter")  # its series is born as the process ends
                assert sidecar.stop() == 0
                logged.update(record["reason"] for record in sidecar.records())
        assert logged == {"end_turn": 30, "content_filter": 2}
        for server in servers:
            eventually(lambda: increases(server) == logged)  # noqa: B023
