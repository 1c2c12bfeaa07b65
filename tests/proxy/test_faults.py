"""When one side fails, the other finds out, and the record says which."""

import json
import socket
import threading
import time

import httpx
import pytest

from tests.rig.client import (
    STREAM_REQUEST,
    chunked_head,
    connect,
    fill,
    handshake,
    post,
    read_to_close,
    read_until,
    upload_head,
)
from tests.rig.process import patched, serve
from tests.rig.programs import eventually
from tests.rig.upstream import (
    CHAT,
    DONE,
    LAST_CHUNK,
    STREAM_HEAD,
    SWITCH,
    Call,
    answer,
    chat_body,
    chat_event,
    chunk,
    reset_on_close,
    response,
    scripted,
)
from tools.ports import reserved_port

EVENT = chat_event()
IDLE_TIMEOUT = 1


@pytest.fixture(scope="module", params=["http", "https"])
def scheme(request):
    return request.param


def then(data, last_act):
    def script(call):
        call.body()
        call.send(data)
        last_act(call)

    return script


def trickle(send, piece):
    """For twice as long as the idle timeout."""
    for _ in range(40):
        send(piece)
        time.sleep(IDLE_TIMEOUT / 20)


def stop_of(record):
    return record["reason"], record["detail"]


@pytest.fixture
def in_step(tmp_path):
    """A `command` whose idle clock stops whenever this process does, so that a pause of ours is no silence."""
    pulse, over = tmp_path / "pulse", threading.Event()

    def beat():
        while not over.wait(IDLE_TIMEOUT / 20):
            pulse.touch()

    threading.Thread(target=beat, daemon=True).start()
    yield patched(f"""
import os
from whystop.proxy.relay import Relay
check = Relay._check_exchanges
def check_after_a_pulse(*arguments):
    if os.path.exists({str(pulse)!r}):
        os.remove({str(pulse)!r})
        check(*arguments)
Relay._check_exchanges = check_after_a_pulse
""")
    over.set()


@pytest.fixture
def silent():
    """A listener that never starts the TLS handshake, and its URL."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        yield listener, f"https://127.0.0.1:{listener.getsockname()[1]}"


@pytest.mark.parametrize(
    "script",
    [
        then(STREAM_HEAD + chunk(EVENT), Call.close),
        then(STREAM_HEAD + chunk(EVENT), Call.reset),
        then(STREAM_HEAD + chunk(EVENT) + b"not a chunk size\r\n", Call.wait_for_hang_up),
        then(b"HTTP/1.1 200 OK\r\nContent-Length: 9999\r\n\r\n" + EVENT, Call.close),
        then(STREAM_HEAD + chunk(EVENT) + b"0\r\nX: " + b"x" * 2_000_000, Call.wait_for_hang_up),
    ],
    ids=["close", "reset", "bad framing", "short body", "endless trailers"],
)
def test_a_broken_upstream_breaks_the_client_after_what_arrived(sidecar, upstream, script):
    upstream.script = script
    with sidecar.recording() as records:
        result = sidecar.call(CHAT, STREAM_REQUEST)
    assert (result.status, result.body, result.clean) == (200, EVENT, False)
    assert stop_of(records[0]) == ("cut_off", "connection")


@pytest.mark.parametrize("version", [b"1.1", b"1.0"])
def test_a_reset_is_no_clean_end_even_where_a_close_would_be(sidecar, upstream, version):
    def script(call):
        call.body()
        call.send(b"HTTP/1.1 200 OK\r\n\r\n" + EVENT)
        eventually(lambda: received)
        call.reset()

    upstream.script, received = script, []
    with sidecar.recording() as records:
        sock = connect(sidecar, post(version=version))
        received.append(read_until(sock, EVENT))
        if version == b"1.0":
            with pytest.raises(ConnectionResetError):
                read_to_close(sock)
        else:
            assert not read_to_close(sock).endswith(LAST_CHUNK)
    assert stop_of(records[0]) == ("cut_off", "connection")


def test_bytes_queued_for_a_slow_client_survive_a_cut(sidecar, upstream):
    body = chat_event("x" * 1000) * 600
    upstream.script = then(STREAM_HEAD + chunk(body), Call.close)
    with sidecar.recording():
        sock = connect(sidecar, post())
    assert read_to_close(sock).count(b"x") == body.count(b"x") + STREAM_HEAD.count(b"x")


@pytest.mark.parametrize(
    ("sent", "expected"),
    [
        (b"", ("cancelled", "client_waiting")),
        (STREAM_HEAD + chunk(EVENT), ("cancelled", "client_streaming")),
        (STREAM_HEAD + chunk(chat_event("hi", "length") + DONE), ("max_tokens", None)),
    ],
)
def test_when_the_client_leaves_the_upstream_connection_closes(sidecar, upstream, sent, expected):
    upstream.script, before = then(sent, Call.wait_for_hang_up), len(upstream.calls)
    with sidecar.recording() as records, connect(sidecar, post()) as sock:
        eventually(lambda: len(upstream.calls) > before)
        read_until(sock, sent[-10:])
    eventually(lambda: not upstream.calls[-1].open)
    assert (stop_of(records[0]), records[0]["model"]) == (expected, "m")


def test_an_abandoned_upload_never_looks_whole_to_the_upstream(sidecar, upstream):
    outcome = []

    def script(call):
        try:
            outcome.append(call.body())
        except ConnectionError:
            outcome.append("broken")

    upstream.script, before = script, len(upstream.calls)
    with sidecar.recording() as records, connect(sidecar, chunked_head() + chunk(b"{")):
        eventually(lambda: len(upstream.calls) > before)
    assert eventually(lambda: outcome) == ["broken"]
    assert stop_of(records[0]) == ("cancelled", "client_waiting")


@pytest.mark.parametrize("mishap", ["malformed chunk", "reset while held back"])
def test_an_upload_that_fails_silently_is_noticed(sidecar, upstream, mishap):
    ended = threading.Event()
    upstream.script, before = lambda call: (ended.wait(60), call.close()), len(upstream.calls)
    with connect(sidecar, chunked_head() + chunk(b"{")) as sock, sidecar.recording(open_calls=1) as records:
        eventually(lambda: len(upstream.calls) > before)
        if mishap == "malformed chunk":
            sock.sendall(b"ZZ\r\n")
        else:
            fill(sock, chunk(b" " * 100_000), 400 << 20)
            reset_on_close(sock)
            sock.close()
    ended.set()
    assert stop_of(records[0]) == ("cancelled", "client_waiting")


@pytest.mark.parametrize("after", [0, 3_000_000])
def test_an_early_answer_survives_the_failed_write_that_follows_it(sidecar, upstream, after):
    refusal = b'{"error":{"code":"invalid_api_key"}}'

    def script(call):
        call.reader.read(after)
        call.send(response(refusal, 401))
        call.close()

    upstream.script, body = script, b'{"model":"m","input":"%b"}' % (b"x" * 10_000_000)
    with sidecar.recording(20) as records, httpx.Client(timeout=60) as client:
        results = [client.post(sidecar.url + CHAT, content=body) for _ in range(20)]
    assert [(result.status_code, result.content) for result in results] == [(401, refusal)] * 20
    assert {(record["status"], record["error_type"], record["advice"]) for record in records} == {
        (401, "invalid_api_key", None)
    }


def test_an_answer_during_the_upload_reaches_the_client(start_sidecar, upstream):
    def script(call):
        call.send(response(b"too large", 413))
        call.wait_for_hang_up()

    upstream.script = script
    sidecar = start_sidecar(command=patched("from whystop.proxy import exchange; exchange._UPLOAD_PATIENCE *= 60"))
    request = post(json.dumps({"messages": "x" * 500_000, "model": "late"}).encode())
    with sidecar.recording() as records, connect(sidecar, request[:1000]) as sock:
        read_until(sock, b"too large")
        sock.sendall(request[1000:])
        eventually(lambda: sidecar.total("whystop_requests_total", status="413"))
    assert (records[0]["status"], records[0]["model"]) == (413, "late")


@pytest.mark.parametrize(
    ("script", "error_type"),
    [
        (then(b"", Call.close), "disconnected"),
        (then(b"SSH-2.0-OpenSSH\r\n\r\n", Call.wait_for_hang_up), "invalid_response"),
        (then(b"HTTP/1.1 200 OK\r\nContent-Length: 1\r\nContent-Length: 2\r\n\r\nok", Call.close), "invalid_response"),
        (then(STREAM_HEAD[:-2] + b"Content-Length: 1\r\n\r\n" + LAST_CHUNK, Call.close), "invalid_response"),
        (
            then(b"HTTP/1.1 200 OK\r\nContent-Length: 5\r\n" + STREAM_HEAD[17:] + LAST_CHUNK, Call.close),
            "invalid_response",
        ),
        (then(b"HTTP/1.1 200 OK\r\nX: " + b"x" * 2_000_000, Call.wait_for_hang_up), "invalid_response"),
        (
            then(b"HTTP/1.1 101 Unasked\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n", Call.wait_for_hang_up),
            "invalid_response",
        ),
    ],
)
@pytest.mark.parametrize("method", ["POST", "GET"])
def test_no_answer_gives_a_502_and_nothing_is_sent_twice(sidecar, upstream, script, error_type, method):
    upstream.script, before = script, len(upstream.calls)
    with sidecar.recording(method == "POST") as records:
        result = sidecar.call(CHAT, {"model": "m"}, method=method)
    assert (result.status, len(upstream.calls) - before) == (502, 1)
    assert [record["error_type"] for record in records] == [error_type] * (method == "POST")


def test_an_unreachable_upstream_gives_a_502_in_the_callers_dialect():
    with serve(f"http://127.0.0.1:{reserved_port()}") as sidecar:
        results = [sidecar.call(path, {"model": "m"}) for path in (CHAT, "/v1/messages", "/models/m:generateContent")]
        openai, anthropic, google = (json.loads(result.body) for result in results)
        assert {(r.status, r.headers["x-whystop-error"]) for r in results} == {(502, "upstream_unreachable")}
        assert set(openai["error"]) == {"message", "type", "code"}
        assert (anthropic["type"], anthropic["error"]["type"]) == ("error", "api_error")
        assert (google["error"]["code"], google["error"]["status"]) == (502, "UNAVAILABLE")
        for record in sidecar.records(3):
            assert (*stop_of(record), record["advice"]) == ("error", "unreachable", "retry")
            assert (record["model"], record["status"]) == ("m", None)
        assert sidecar.total("whystop_requests_total", status="none") == 3


def test_a_connection_that_is_never_completed_gives_a_504(silent):
    _, url = silent
    with serve(url, "--connect-timeout", "0.2") as sidecar:
        assert sidecar.call(CHAT, {}).status == 504
        assert stop_of(sidecar.records(1)[0]) == ("error", "timeout")


def test_silence_is_a_stall_but_a_long_call_is_not(in_step):
    def long_call(call):
        call.body()
        call.send(STREAM_HEAD)
        trickle(call.send, chunk(b": waiting\n\n"))
        call.send(chunk(chat_event("hi", "stop") + DONE) + LAST_CHUNK)

    def flood(call):
        call.body()
        call.send(b"HTTP/1.1 200 OK\r\n\r\n")
        fill(call.sock, chat_event("x" * 100_000), 400 << 20)
        call.wait_for_hang_up()

    with (
        scripted(long_call) as upstream,
        serve(upstream.url, "--idle-timeout", IDLE_TIMEOUT, command=in_step) as sidecar,
    ):
        assert sidecar.call(CHAT, STREAM_REQUEST).clean
        upstream.script = then(b"", Call.wait_for_hang_up)
        assert sidecar.call(CHAT, STREAM_REQUEST).status == 504
        upstream.script = then(STREAM_HEAD + chunk(EVENT), Call.wait_for_hang_up)
        assert not sidecar.call(CHAT, STREAM_REQUEST).clean
        upstream.script = flood
        with connect(sidecar, post()):  # a client that stops reading is not the upstream's fault
            assert [stop_of(record) for record in sidecar.records(4)] == [
                ("end_turn", None),
                ("error", "timeout"),
                ("cut_off", "timeout"),
                ("cancelled", "client_streaming"),
            ]


def test_an_upload_that_moves_is_no_stall_and_one_that_stops_is_blamed_on_whoever_stopped_it(
    start_sidecar, upstream, in_step
):
    upstream.script, ended = answer(response(chat_body())), threading.Event()
    sidecar = start_sidecar("--idle-timeout", IDLE_TIMEOUT, command=in_step)
    files = sidecar.total("process_open_fds")
    with connect(sidecar, chunked_head()) as sock:
        trickle(sock.sendall, chunk(b" "))
        sock.sendall(LAST_CHUNK)
        read_until(sock, chat_body())
    with connect(sidecar, chunked_head() + chunk(b"{")):
        assert stop_of(sidecar.records(2)[1]) == ("cancelled", "client_waiting")
    upstream.script = lambda call: (ended.wait(60), call.close())
    assert sidecar.call(CHAT, b" " * 50_000_000).status == 504
    eventually(lambda: sidecar.total("process_open_fds") <= files)  # though we still hold bytes for the upstream
    ended.set()


def test_a_client_that_never_takes_the_last_bytes_is_let_go(start_sidecar, upstream):
    upstream.script = answer(response(b"x" * 1_000_000))
    sidecar = start_sidecar("--idle-timeout", "0.5")
    with socket.socket() as sock:
        sock.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
        sock.connect(sidecar.address)
        sock.sendall(post(path="/x", extra=b"Connection: close\r\n"))
        eventually(lambda: sidecar.total("whystop_requests_total") == 1)
        eventually(lambda: sidecar.total("whystop_requests_in_flight") == 0)


@pytest.mark.parametrize("who_gives_up", ["client_waiting", "shutdown"])
def test_a_call_that_ends_while_we_connect_is_recorded_with_its_model(silent, who_gives_up):
    listener, url = silent
    with serve(url, "--connect-timeout", "600", "--shutdown-grace", "0") as sidecar:
        sock, (ours, _) = connect(sidecar, post()), listener.accept()
        sidecar.stop() if who_gives_up == "shutdown" else sock.close()
        read_to_close(ours)
        record = sidecar.records(1)[0]
        assert (*stop_of(record), record["model"]) == ("cancelled", who_gives_up, "m")


def test_a_websocket_is_idle_only_when_neither_side_sends(start_sidecar, upstream, in_step):
    def script(call):
        call.send(SWITCH)
        call.reader.read(80)
        call.send(b"heard")
        call.wait_for_hang_up()

    upstream.script = script
    sidecar = start_sidecar("--idle-timeout", IDLE_TIMEOUT, command=in_step)
    sock = connect(sidecar, handshake())
    read_until(sock, SWITCH)
    trickle(sock.sendall, b"\x8a\x00")
    assert read_to_close(sock) == b"heard"


def test_an_upstream_that_half_closes_and_takes_no_more_of_the_upload(sidecar, upstream):
    def script(call):
        full.wait(60)
        socket.socket.shutdown(call.sock, socket.SHUT_WR)
        ended.wait(120)

    upstream.script, full, ended = script, threading.Event(), threading.Event()
    with connect(sidecar, upload_head(999_999_999)) as sock:
        fill(sock, bytes(100_000), 400 << 20)
        full.set()
        assert read_until(sock, b"\r\n").startswith(b"HTTP/1.1 502")
    ended.set()
