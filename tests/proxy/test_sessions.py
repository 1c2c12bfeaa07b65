"""WebSocket sessions with a model, between the websockets library's own client and server, over TLS."""

import json
import queue
import socket
import threading
from contextlib import contextmanager

import pytest
from websockets.exceptions import ConnectionClosed
from websockets.frames import Frame, Opcode
from websockets.sync import client, server

from tests.rig import tls
from tests.rig.client import connect, handshake, read_until
from tests.rig.process import serve
from tests.rig.programs import eventually
from tests.rig.upstream import SWITCH, scripted

PATIENCE = 60
REALTIME, LIVE = "/v1/realtime?model=m", "/ws/Service.BidiGenerateContent"
# What a client says first, what the server answers, and a piece of speech
OPENINGS = {
    REALTIME: (
        {"type": "session.update", "session": {}},
        {"type": "session.created", "session": {"model": "m"}},
        {"type": "input_audio_buffer.append", "audio": "AAAA" * 1000},
    ),
    LIVE: (
        {"setup": {"model": "models/m"}},
        {"setupComplete": {}},
        {"realtimeInput": {"audio": {"data": "AAAA" * 1000, "mimeType": "audio/pcm"}}},
    ),
}
ANSWERS = {
    REALTIME: [
        {"type": "response.created", "response": {"id": "r"}},
        {"type": "response.output_audio.delta", "response_id": "r", "delta": "AAAA"},
        {"type": "response.done", "response": {"id": "r", "status": "completed"}},
    ],
    LIVE: [
        {"serverContent": {"modelTurn": {"parts": [{"text": "hi"}]}}},
        {"serverContent": {"turnComplete": True}},
    ],
}

both_apis = pytest.mark.parametrize("path", OPENINGS)


@contextmanager
def session(path, *flags):
    """Gives the sidecar and the two ends of one socket through it."""
    accepted, done = queue.Queue(), threading.Event()

    def hold(connection):
        accepted.put(connection)
        done.wait()

    with server.serve(hold, "127.0.0.1", 0, ssl=tls.server_context(), max_size=None) as upstream:
        threading.Thread(target=upstream.serve_forever, daemon=True).start()
        try:
            with (
                serve(f"https://127.0.0.1:{upstream.socket.getsockname()[1]}", *tls.trusting(), *flags) as sidecar,
                client.connect(sidecar.url.replace("http", "ws", 1) + path, proxy=None) as user,
            ):
                yield sidecar, user, accepted.get(timeout=PATIENCE)
        finally:
            done.set()


def say(sender, receiver, message):
    sender.send(text := json.dumps(message))
    unchanged = receiver.recv(PATIENCE) == text
    assert unchanged


def start_speaking(path, user, model):
    hello, welcome, speech = OPENINGS[path]
    say(user, model, hello)
    say(model, user, welcome)
    say(user, model, speech)


def close_code(end):
    """That of the close frame that this end receives, or None if the connection just breaks."""
    with pytest.raises(ConnectionClosed) as raised:
        list(iter(lambda: end.recv(PATIENCE), None))
    return raised.value.rcvd and raised.value.rcvd.code


def stops(sidecar, at_least=0):
    return [(record["reason"], record["detail"]) for record in sidecar.records(at_least)]


def test_a_quick_refusal_of_a_large_request_is_read_after_it():
    refusal = {"type": "error", "status": 429, "error": {"code": "rate_limit_exceeded"}}
    output = [{"type": "message", "content": [{"type": "output_text", "text": "hi"}]}]
    with session("/v1/responses") as (sidecar, user, model):
        for turn in range(20):
            say(user, model, {"type": "response.create", "model": "large", "input": "word " * 400_000})
            say(model, user, refusal)
            say(user, model, {"type": "response.create", "model": "small", "input": "hi"})
            say(model, user, {"type": "response.created", "response": {"id": f"r{turn}"}})
            done = {"id": f"r{turn}", "status": "completed", "output": output}
            say(model, user, {"type": "response.completed", "response": done})
        turns = [(record["model"], record["reason"]) for record in sidecar.records(40)]
    assert turns == [("large", "error"), ("small", "end_turn")] * 20


@both_apis
def test_a_user_who_is_speaking_at_sigterm_gets_an_answer(path):
    with session(path, "--shutdown-grace", "600") as (sidecar, user, model):
        start_speaking(path, user, model)
        sidecar.process.terminate()
        eventually(lambda: "finishing" in sidecar.stderr())
        for _ in range(50):
            say(user, model, OPENINGS[path][2])
        for message in ANSWERS[path]:
            say(model, user, message)
        assert (close_code(user), close_code(model)) == (1001, 1001)
        assert sidecar.process.wait(PATIENCE) == 0
        assert stops(sidecar) == [("end_turn", None)]


@both_apis
def test_a_user_who_speaks_past_the_grace_gets_a_close_frame_and_a_record(path):
    with session(path, "--shutdown-grace", "0.2") as (sidecar, user, model):
        start_speaking(path, user, model)
        assert sidecar.stop() == 0
        assert (close_code(user), close_code(model)) == (1001, 1001)
        assert stops(sidecar) == [("cancelled", "shutdown")]


def test_an_upstream_that_hangs_up_on_our_close_frame_is_not_blamed():
    def script(call):
        call.send(SWITCH)
        call.reader.read(len(speech) + 8)
        call.close()

    speech = Frame(Opcode.TEXT, json.dumps(OPENINGS[REALTIME][2]).encode()).serialize(mask=True)
    with (
        scripted(script, tls=tls.server_context()) as upstream,
        serve(upstream.url, *tls.trusting(), "--shutdown-grace", "0") as sidecar,
        connect(sidecar, handshake(REALTIME) + speech) as sock,
    ):
        read_until(sock, SWITCH)
        assert sidecar.stop() == 0
        assert stops(sidecar) == [("cancelled", "shutdown")]


@both_apis
def test_an_upstream_that_drops_after_the_user_has_spoken(path):
    with session(path) as (sidecar, user, model):
        start_speaking(path, user, model)
        socket.socket.shutdown(model.socket, socket.SHUT_RDWR)
        assert close_code(user) is None
        assert stops(sidecar, 1) == [("cut_off", "connection")]


@both_apis
@pytest.mark.parametrize(("reason", "kind"), [("", "server"), ("The daily limit is exceeded", "quota")])
def test_an_upstream_that_closes_with_1011_after_the_user_has_spoken(path, reason, kind):
    with session(path) as (sidecar, user, model):
        start_speaking(path, user, model)
        model.close(1011, reason)
        assert close_code(user) == 1011
        assert sidecar.stop() == 0
        [record] = sidecar.records()
        assert (record["reason"], record["error_type"], record["error_kind"]) == ("error", "websocket_1011", kind)
        assert "exceeded" not in sidecar.stdout()
