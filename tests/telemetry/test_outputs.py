"""No output, however stuck, and no fault in reading can hurt traffic."""

import http.client
import os
import subprocess
import sys

import pytest

from tests.rig.client import STREAM_REQUEST
from tests.rig.process import serve
from tests.rig.programs import eventually
from tests.rig.upstream import CHAT, DONE, answer, chat_body, chat_event, response, scripted
from tools.ports import reserved_port

DROPPED = "whystop_telemetry_dropped_total"


@pytest.fixture
def upstream():
    with scripted() as server:
        yield server


def assert_calls_pass_and_count(sidecar, count):
    connection = http.client.HTTPConnection(*sidecar.address, timeout=60)
    for _ in range(count):
        connection.request("POST", CHAT, b'{"model":"m"}')
        assert connection.getresponse().read() == chat_body()
    connection.close()
    eventually(lambda: sidecar.total("whystop_requests_total") == count)
    assert sidecar.total("whystop_stop_reasons_total", reason="end_turn") == count


def test_stdout_that_nobody_reads(upstream):
    with serve(upstream.url, stdout=subprocess.PIPE) as sidecar:
        assert_calls_pass_and_count(sidecar, 11_500)
        assert sidecar.total(DROPPED, signal="logs") > 0
        assert sidecar.stop() == 0


def test_stdout_whose_reader_has_gone(upstream):
    with serve(upstream.url, stdout=subprocess.PIPE) as sidecar:
        sidecar.process.stdout.close()
        assert_calls_pass_and_count(sidecar, 20)
        eventually(lambda: sidecar.total(DROPPED, signal="logs") == 20)
        assert sidecar.stop() == 0
        assert sidecar.stderr().count("cannot deliver log lines") == 1


def test_stdout_that_was_never_open(upstream):
    with serve(upstream.url, preexec_fn=lambda: os.close(1)) as sidecar:
        assert_calls_pass_and_count(sidecar, 20)
        eventually(lambda: sidecar.total(DROPPED, signal="logs") == 20)
        assert sidecar.stop() == 0


def test_a_collector_that_hangs(upstream):
    with scripted(lambda call: call.wait_for_hang_up()) as collector:
        env = {
            "OTEL_EXPORTER_OTLP_ENDPOINT": collector.url,
            "OTEL_EXPORTER_OTLP_TIMEOUT": "600",
            "OTEL_BSP_MAX_QUEUE_SIZE": "50",
        }
        with serve(upstream.url, env=env) as sidecar:
            assert_calls_pass_and_count(sidecar, 200)
            assert sidecar.total(DROPPED, signal="spans") >= 100
            assert sidecar.stop() == 0
            assert len(sidecar.records()) == 200


def test_a_collector_that_is_down(upstream):
    env = {"OTEL_EXPORTER_OTLP_ENDPOINT": f"http://127.0.0.1:{reserved_port()}", "OTEL_EXPORTER_OTLP_TIMEOUT": "0.5"}
    with serve(upstream.url, env=env) as sidecar:
        assert_calls_pass_and_count(sidecar, 20)
        eventually(lambda: sidecar.total(DROPPED, signal="spans") == 20)
        assert sidecar.stop() == 0


@pytest.mark.parametrize(
    ("victim", "reason"),
    [
        ("ResponseReading.read", "unknown"),
        ("ResponseReading.__init__", "unknown"),
        ("RequestReading.read", "max_tokens"),
    ],
)
def test_a_reader_that_raises(upstream, victim, reason):
    program = f"""
from whystop.cli import main
from whystop.observe.reading import *
def explode(*arguments): raise KeyError(arguments)
{victim} = explode
main()
"""
    body = chat_event("MARKER") + chat_event("", "length") + DONE
    upstream.script = answer(response(body))
    with serve(upstream.url, command=[sys.executable, "-c", program]) as sidecar:
        for _ in range(3):
            result = sidecar.call(CHAT, STREAM_REQUEST)
            assert (result.body, result.clean) == (body, True)
        assert [(record["reason"], record["reader_fault"]) for record in sidecar.records(3)] == [(reason, "bug")] * 3
        assert sidecar.total("whystop_reader_faults_total", fault="bug") == 3
        assert sidecar.total("whystop_stop_reasons_total", reason=reason) == 3
        assert sidecar.stop() == 0
        assert "KeyError" in sidecar.stderr()
        assert "MARKER" not in sidecar.stderr()


def test_a_scrape_that_takes_for_ever_stalls_no_call(upstream):
    program = """
import time
from prometheus_client import ProcessCollector
from whystop.cli import main
def collect(self):
    print("scraping", file=__import__("sys").stderr, flush=True)
    while True: sum(range(1000))
ProcessCollector.collect = collect
main()
"""
    with serve(upstream.url, command=[sys.executable, "-c", program]) as sidecar:
        scrape = http.client.HTTPConnection(sidecar.admin_url.removeprefix("http://"))
        scrape.request("GET", "/metrics")
        eventually(lambda: "scraping" in sidecar.stderr())
        assert sidecar.call(CHAT, {}).body == chat_body()
        assert sidecar.admin("/readyz") == "ready\n"
        scrape.close()
