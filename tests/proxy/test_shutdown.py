import signal
import subprocess
import threading

import pytest

from tests.rig.client import connect, fill, post, read_to_close, read_until
from tests.rig.collector import collecting, spans_in
from tests.rig.process import serve
from tests.rig.programs import eventually
from tests.rig.upstream import CHAT, DONE, LAST_CHUNK, STREAM_HEAD, chat_event, chunk, scripted


@pytest.fixture
def held():
    """An upstream that starts a stream, and finishes it when `release` is set."""

    def script(call):
        call.body()
        call.send(STREAM_HEAD + chunk(chat_event()))
        upstream.release.wait(60)
        call.send(chunk(chat_event("", "stop") + DONE) + LAST_CHUNK)

    with scripted(script) as upstream:
        upstream.release = threading.Event()
        yield upstream
        upstream.release.set()


def open_stream(sidecar):
    sock = connect(sidecar, post())
    read_until(sock, chat_event())
    return sock


def begin_shutdown(sidecar):
    sidecar.process.terminate()
    eventually(lambda: "finishing" in sidecar.stderr())


def test_calls_in_flight_finish_while_readiness_fails(held):
    with collecting() as (env, exports), serve(held.url, "--shutdown-grace", "600", env=env) as sidecar:
        idle, sock = connect(sidecar), open_stream(sidecar)
        begin_shutdown(sidecar)
        with pytest.raises(OSError, match="503"):
            sidecar.admin("/readyz")
        assert sidecar.admin("/healthz") == "ok\n"
        held.release.set()
        assert read_to_close(sock).endswith(LAST_CHUNK)
        assert sidecar.process.wait(30) == 0
        assert read_to_close(idle) == b""
        assert [record["reason"] for record in sidecar.records()] == ["end_turn"]
        assert len(spans_in(exports)) == 1


def test_calls_that_outlast_the_grace_are_cut_and_recorded(held):
    with serve(held.url, "--shutdown-grace", "0.2") as sidecar:
        sock = open_stream(sidecar)
        assert sidecar.stop() == 0
        assert not read_to_close(sock).endswith(LAST_CHUNK)
        assert [(record["reason"], record["detail"]) for record in sidecar.records()] == [("cancelled", "shutdown")]


def test_a_client_that_has_stopped_reading_is_recorded_too():
    def flood(call):
        call.body()
        call.send(b"HTTP/1.1 200 OK\r\n\r\n")
        full.append(fill(call.sock, chat_event("x" * 100_000), 400 << 20))
        call.wait_for_hang_up()

    full = []
    with scripted(flood) as upstream, serve(upstream.url, "--shutdown-grace", "0") as sidecar, connect(sidecar, post()):
        eventually(lambda: full)
        assert sidecar.stop() == 0
        assert [(record["reason"], record["detail"]) for record in sidecar.records()] == [("cancelled", "shutdown")]


def test_a_websocket_between_turns_does_not_hold_the_exit_up():
    def script(call):
        call.send(b"HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n")
        call.wait_for_hang_up()

    handshake = b"GET /v1/responses HTTP/1.1\r\nHost: localhost\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n"
    with scripted(script) as upstream, serve(upstream.url, "--shutdown-grace", "600") as sidecar:
        with connect(sidecar, handshake) as sock:
            read_until(sock, b"\r\n\r\n")
            assert sidecar.stop() == 0
        assert sidecar.records() == []


def test_a_second_signal_exits_at_once(held):
    with serve(held.url, "--shutdown-grace", "600") as sidecar, open_stream(sidecar):
        begin_shutdown(sidecar)
        sidecar.process.send_signal(signal.SIGINT)
        assert sidecar.process.wait(30) == 128 + signal.SIGINT


def test_metrics_stay_up_for_one_last_scrape(upstream):
    with serve(upstream.url, "--final-scrape", "600") as sidecar:
        sidecar.call(CHAT, {})
        begin_shutdown(sidecar)
        with pytest.raises(subprocess.TimeoutExpired):
            sidecar.process.wait(1)
        assert sidecar.total("whystop_stop_reasons_total") == 1
        assert sidecar.process.wait(30) == 0
