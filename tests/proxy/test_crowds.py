"""Many heavy calls at once fit in memory, and change no other call's record."""

import json
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import brotli
import pytest

from tests.rig.client import connect, post, read_until
from tests.rig.process import memory
from tests.rig.programs import eventually
from tests.rig.upstream import CHAT, DONE, LAST_CHUNK, STREAM_HEAD, answer, chat_body, chat_event, chunk, response


@pytest.fixture
def sidecar(start_sidecar):
    return start_sidecar("--connect-timeout", "600")  # the upstream's threads make hundreds of handshakes at once


def history(size):
    """As an agent sends it, with the model last."""
    message = {"role": "user", "content": 'Read "this" line.\n' * 100}
    return json.dumps({"messages": [message] * (size // len(json.dumps(message))), "model": "last"}).encode()


@pytest.mark.skipif(sys.platform != "linux", reason="memory is read from /proc")
def test_300_uploads_of_10_mb_to_a_slow_upstream_fit_in_250_mb(sidecar, upstream):
    everyone = threading.Barrier(300, action=lambda: time.sleep(2))  # for every buffer on the way to fill
    request = post(body := history(10_000_000))

    def script(call):
        everyone.wait(120)
        assert sum(map(len, call.pieces())) == len(body)
        call.send(response(chat_body()))

    def upload(_):
        with connect(sidecar) as sock:
            sock.settimeout(170)
            sock.sendall(request)
            read_until(sock, chat_body())

    upstream.script = answer(response(chat_body()))
    sidecar.call(CHAT, {})
    sidecar.records(1)  # by now the price list is loaded
    upstream.script, before = script, memory(sidecar.process.pid)
    with sidecar.recording(everyone.parties) as records, ThreadPoolExecutor(everyone.parties) as pool:
        list(pool.map(upload, range(everyone.parties)))
    assert [record["reason"] for record in records] == ["end_turn"] * everyone.parties
    pid = sidecar.process.pid
    assert memory(pid, "VmHWM") < 250e6
    eventually(lambda: memory(pid) < before + 30e6)
    print(
        f"MB before, at the peak and after: {before / 1e6:.0f} {memory(pid, 'VmHWM') / 1e6:.0f} {memory(pid) / 1e6:.0f}"
    )


def test_uploads_do_not_take_the_room_that_an_answer_needs(sidecar, upstream):
    call = {"index": 0, "id": "c", "function": {"name": "write", "arguments": '{"text": "' + "x" * 12_000}}
    broken = json.dumps({"choices": [{"message": {"tool_calls": [call]}, "finish_reason": "tool_calls"}]}).encode()
    request, arrived = post(history(5_500_000), extra=b"x-upload: 1\r\n"), []

    def script(call):
        if "x-upload" in call.headers:
            arrived.append(call.reader.read(int(call.headers["content-length"]) - 1000))
            call.wait_for_hang_up()
        else:
            call.body()
            call.send(response(broken))

    upstream.script = script
    unfinished = [connect(sidecar, request[:-10]) for _ in range(20)]
    eventually(lambda: len(arrived) == len(unfinished))
    sidecar.call(CHAT, {"model": "m"})
    record = sidecar.records(1)[0]
    assert (record["reason"], record["detail"], record.get("reader_fault")) == ("tool_use", "bad_arguments", None)
    for sock in unfinished:
        sock.close()


def test_200_open_brotli_streams_are_all_read(sidecar, upstream):
    packer = brotli.Compressor()
    start = packer.process(chat_event()) + packer.flush()
    end = packer.process(chat_event("", "length") + DONE) + packer.finish()
    head, go_on = STREAM_HEAD.replace(b"\r\n\r\n", b"\r\nContent-Encoding: br\r\n\r\n"), threading.Event()

    def script(call):
        call.body()
        call.send(head + chunk(start))
        go_on.wait(60)
        call.send(chunk(end) + LAST_CHUNK)

    upstream.script = script
    streams = [connect(sidecar, post()) for _ in range(200)]
    for sock in streams:
        read_until(sock, start)
    go_on.set()
    outcomes = [(record["reason"], record.get("reader_fault")) for record in sidecar.records(200)]
    assert outcomes == [("max_tokens", None)] * 200
    for sock in streams:
        sock.close()
