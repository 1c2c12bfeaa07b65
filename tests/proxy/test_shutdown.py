import os
import signal
import subprocess
import threading

import pytest

from tests.rig.client import connect, fill, handshake, post, read_to_close, read_until
from tests.rig.collector import collecting, spans_in
from tests.rig.process import patched, serve
from tests.rig.programs import eventually
from tests.rig.upstream import CHAT, LAST_CHUNK, STREAM_HEAD, SWITCH, chat_event, chunk, paused_stream, scripted


@pytest.fixture
def release(upstream):
    """The upstream starts each stream, and finishes it when this is set."""
    upstream.script = paused_stream(event := threading.Event())
    yield event
    event.set()


def open_stream(sidecar):
    sock = connect(sidecar, post())
    read_until(sock, chat_event())
    return sock


def begin_shutdown(sidecar):
    sidecar.process.terminate()
    eventually(lambda: "finishing" in sidecar.stderr())


def test_calls_in_flight_finish_while_readiness_fails(start_sidecar, release):
    with collecting() as (env, exports):
        sidecar = start_sidecar("--shutdown-grace", "600", env=env)
        idle, sock = connect(sidecar), open_stream(sidecar)
        begin_shutdown(sidecar)
        with pytest.raises(OSError, match="503"):
            sidecar.admin("/readyz")
        assert sidecar.admin("/healthz") == "ok\n"
        release.set()
        assert read_to_close(sock).endswith(LAST_CHUNK)
        assert sidecar.process.wait(30) == 0
        assert read_to_close(idle) == b""
        assert [record["reason"] for record in sidecar.records()] == ["end_turn"]
        assert len(spans_in(exports)) == 1


def test_calls_that_outlast_the_grace_are_cut_and_recorded(start_sidecar, release):
    sidecar = start_sidecar("--shutdown-grace", "0.2")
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
        call.send(SWITCH)
        call.wait_for_hang_up()

    with scripted(script) as upstream, serve(upstream.url, "--shutdown-grace", "600") as sidecar:
        with connect(sidecar, handshake("/v1/responses")) as sock:
            read_until(sock, b"\r\n\r\n")
            assert sidecar.stop() == 0
        assert sidecar.records() == []


def test_a_close_frame_waits_for_the_end_of_the_frame_that_is_under_way():
    def script(call):
        call.send(SWITCH + b"\x81\x04ab")
        told.append(call.reader.read(8))
        call.send(b"cd\x81\x04late")
        call.wait_for_hang_up()

    told, command = [], patched("import whystop.proxy.websocket as websocket; websocket.CLOSING_SECONDS = 600")
    with scripted(script) as upstream, serve(upstream.url, "--shutdown-grace", "0", command=command) as sidecar:
        sock = connect(sidecar, handshake())
        read_until(sock, b"\x04ab")
        sidecar.process.terminate()
        assert read_until(sock, b"\x03\xe9") == b"cd\x88\x02\x03\xe9"
    start, mask, code = told[0][:2], told[0][2:4], told[0][6:]
    assert (start, int.from_bytes(mask) ^ int.from_bytes(code)) == (b"\x88\x82", 1001)


def test_a_websocket_that_is_already_closing_gets_no_second_close_frame():
    goodbye = b"\x88\x02\x03\xe8"
    with (
        scripted(lambda call: (call.send(SWITCH + goodbye), call.wait_for_hang_up())) as upstream,
        serve(upstream.url, "--shutdown-grace", "0") as sidecar,
    ):
        sock = connect(sidecar, handshake())
        read_until(sock, goodbye)
        assert (sidecar.stop(), read_to_close(sock)) == (0, b"")


def test_a_request_on_an_open_connection_is_served_during_the_drain(start_sidecar, release):
    sidecar = start_sidecar("--shutdown-grace", "600")
    idle, _streaming = connect(sidecar), open_stream(sidecar)
    begin_shutdown(sidecar)
    sidecar.admin("/healthz")
    with pytest.raises(ConnectionRefusedError):
        connect(sidecar)
    idle.sendall(post())
    assert b"Connection: close" in read_until(idle, chat_event())
    release.set()
    assert read_to_close(idle).endswith(LAST_CHUNK)
    assert sidecar.process.wait(30) == 0


def test_a_connection_closes_as_soon_as_its_call_has_finished(start_sidecar, upstream, release):
    sidecar = start_sidecar("--shutdown-grace", "600")
    first = open_stream(sidecar)
    upstream.script = lambda call: (call.send(STREAM_HEAD + chunk(chat_event())), call.wait_for_hang_up())
    with open_stream(sidecar):
        begin_shutdown(sidecar)
        sidecar.admin("/healthz")
        release.set()
        assert read_to_close(first).endswith(LAST_CHUNK)


def test_sighup_ends_nothing(start_sidecar, release):
    sidecar = start_sidecar(stdin=subprocess.DEVNULL)
    with open_stream(sidecar) as sock:
        sidecar.process.send_signal(signal.SIGHUP)
        assert [sidecar.admin("/readyz") for _ in range(2)] == ["ready\n"] * 2
        release.set()
        read_until(sock, LAST_CHUNK)


def test_the_sighup_of_a_terminal_that_has_closed_starts_the_drain(start_sidecar, release):
    window, terminal = os.openpty()
    sidecar = start_sidecar(stdin=terminal)
    with open_stream(sidecar) as sock:
        os.close(window)
        os.close(terminal)
        sidecar.process.send_signal(signal.SIGHUP)
        eventually(lambda: "finishing" in sidecar.stderr())
        release.set()
        assert read_to_close(sock).endswith(LAST_CHUNK)
        assert sidecar.process.wait(30) == 0


def test_a_second_signal_exits_at_once(start_sidecar, release):
    sidecar = start_sidecar("--shutdown-grace", "600")
    with open_stream(sidecar):
        begin_shutdown(sidecar)
        sidecar.process.send_signal(signal.SIGINT)
        assert sidecar.process.wait(30) == 128 + signal.SIGINT


def test_metrics_stay_up_for_one_last_scrape(start_sidecar, release):
    release.set()
    sidecar = start_sidecar("--final-scrape", "600")
    sidecar.call(CHAT, {})
    begin_shutdown(sidecar)
    with pytest.raises(subprocess.TimeoutExpired):
        sidecar.process.wait(1)
    assert sidecar.total("whystop_stop_reasons_total") == 1
    assert sidecar.process.wait(30) == 0
