"""A sender is slowed down to the pace of the reading, and of a WebSocket's other side."""

import select
import subprocess
import threading
import time

import pytest

from tests.rig.client import connect, fill, handshake, head, post, read_until, upload_head
from tests.rig.process import patched
from tests.rig.programs import eventually
from tests.rig.upstream import CHAT, SWITCH, answer, chat_body, reset_on_close, response

MB = 1 << 20
FRAME = b"\x82\x7e\xff\xff" + bytes(0xFFFF)


@pytest.fixture
def gate(tmp_path):
    return tmp_path / "gate"


@pytest.fixture
def slow_reader(start_sidecar, gate):
    """A sidecar whose reading has work left until the gate exists."""
    command = patched(f"""
import os, time
from whystop.observe.guard import Guard
def stuck(method):
    return lambda *arguments: method(*arguments) or time.sleep(0.001) or not os.path.exists({str(gate)!r})
for name in ("request_piece", "response_piece", "resume"):
    setattr(Guard, name, stuck(getattr(Guard, name)))
""")
    return start_sidecar("--shutdown-grace", "600", command=command)


def test_an_upload_waits_for_the_reading(slow_reader, upstream, gate):
    upstream.script = lambda call: call.send(response(b"got %d." % sum(map(len, call.pieces()))))
    with connect(slow_reader, upload_head(60 * MB)) as sock:
        taken = fill(sock, b"x" * MB, 60 * MB)
        assert taken < 50 * MB
        gate.touch()
        sock.sendall(b"x" * (60 * MB - taken))
        read_until(sock, b"got %d." % (60 * MB))


def test_the_rest_of_an_upload_that_was_answered_while_it_waited_is_taken(slow_reader, upstream, gate):
    def script(call):
        held_back.wait(60)
        call.send(response(b"too large", 413))
        call.wait_for_hang_up()

    upstream.script, held_back = script, threading.Event()
    with connect(slow_reader, upload_head(60 * MB)) as sock:
        taken = fill(sock, b"x" * MB, 60 * MB)
        held_back.set()
        read_until(sock, b"too large")
        time.sleep(1.5)  # longer than the sidecar waits for the rest
        upstream.script = answer(response(b"ok"))
        gate.touch()
        sock.sendall(b"x" * (60 * MB - taken) + post())
        read_until(sock, b"ok")


def test_an_answer_waits_for_the_reading(slow_reader, upstream, gate):
    def script(call):
        call.body()
        call.send(b"HTTP/1.1 200 OK\r\n\r\n")
        taken.append(fill(call.sock, b"x" * MB, 60 * MB))
        gate.touch()
        call.close()

    upstream.script, taken = script, []
    assert slow_reader.call("/download").clean
    assert taken[0] < 50 * MB


def test_one_client_cannot_pile_up_unread_calls(slow_reader, upstream, gate):
    upstream.script = lambda call: call.send(response(call.body()))
    with connect(slow_reader, post(b"<1>") + post(b"<2>")) as sock:
        received = read_until(sock, b"<1>")
        assert slow_reader.call("/other", b"<3>").body == b"<3>"
        assert [call.target for call in upstream.calls[-2:]] == [CHAT, "/other"]
        assert (b"<2>" in received, select.select([sock], [], [], 0.1)[0]) == (False, [])
        gate.touch()
        read_until(sock, b"<2>")


def test_the_exit_waits_for_calls_that_are_still_being_read(slow_reader, upstream, gate):
    upstream.script = answer(response(chat_body()))
    slow_reader.call(CHAT, {}, {"Connection": "close"})
    slow_reader.process.terminate()
    with pytest.raises(subprocess.TimeoutExpired):
        slow_reader.process.wait(0.5)
    gate.touch()
    assert slow_reader.process.wait(30) == 0
    assert [record["reason"] for record in slow_reader.records()] == ["end_turn"]


def test_a_websocket_client_waits_for_the_upstream_and_is_noticed_if_it_vanishes(sidecar, upstream):
    ended = threading.Event()
    upstream.script = lambda call: (call.send(SWITCH), ended.wait(60), call.close())
    with connect(sidecar, handshake()) as sock:
        read_until(sock, SWITCH)
        assert fill(sock, FRAME, 100 * MB) < 50 * MB
        reset_on_close(sock)
    eventually(lambda: sidecar.total("whystop_requests_in_flight") == 0)
    ended.set()


def test_a_client_that_asks_and_never_reads_cannot_pile_up_answers(start_sidecar, upstream):
    upstream.script, before = answer(response(b"x" * 10_000)), len(upstream.calls)
    sidecar = start_sidecar("--idle-timeout", "0.5")
    files = sidecar.total("process_open_fds")
    with connect(sidecar, head() * 3000):
        eventually(lambda: len(upstream.calls) > before and sidecar.total("process_open_fds") <= files)
    assert len(upstream.calls) - before < 3000
