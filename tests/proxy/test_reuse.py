"""An upstream sees connections opened, reused and closed as the client itself would do it."""

import sys
import threading
import time
from pathlib import Path

import httpx
import pytest

from tests.rig import tls
from tests.rig.client import connect, post, read_until
from tests.rig.process import patched, serve
from tests.rig.programs import eventually
from tests.rig.upstream import LAST_CHUNK, STREAM_HEAD, answer, chunk, response, scripted

OK = response(b"ok")


def ask(sock, body=b"{}", path="/x"):
    sock.sendall(post(body, path))
    return read_until(sock, b"ok")


def is_closed(call):
    return call.sock.fileno() == -1


@pytest.mark.parametrize("reply", [OK, STREAM_HEAD + chunk(b"ok") + LAST_CHUNK], ids=["whole", "streamed"])
def test_each_client_connection_has_one_upstream_connection_that_closes_with_it(sidecar, upstream, reply):
    upstream.script, before = answer(reply), len(upstream.calls)
    with connect(sidecar) as one, connect(sidecar) as other:
        for size in (0, 400_000) * 3:
            for sock in (one, other):
                sock.sendall(post(b"x" * size, "/x"))
                read_until(sock, reply[-7:])
        calls = upstream.calls[before:]
        assert [call.sock for call in calls] == [calls[0].sock, calls[1].sock] * 6
        one.close()
        eventually(lambda: is_closed(calls[0]))
        assert not is_closed(calls[1])


@pytest.mark.parametrize("last_act", ["close", "reset"])
def test_an_upstream_that_closed_an_idle_connection_fails_no_call(sidecar, upstream, last_act):
    def script(call):
        answer(OK)(call)
        idle.wait(60)
        getattr(call, last_act)()

    upstream.script, idle = script, threading.Event()
    with connect(sidecar) as sock:
        for _ in range(3):
            idle.clear()
            assert ask(sock) == OK
            idle.set()
            eventually(lambda: is_closed(upstream.calls[-1]))
            sidecar.admin("/healthz")  # so the sidecar has had a turn to notice


def test_a_middlebox_that_forgets_idle_connections_fails_no_call(sidecar, upstream):
    """The client is done with a connection sooner than the middlebox is, as the SDKs are."""

    def script(call):
        call.body()
        if call.sock in forgotten:
            call.reset()
        else:
            call.send(OK)

    upstream.script, forgotten = script, set()
    with httpx.Client(limits=httpx.Limits(keepalive_expiry=0.02), timeout=60) as client:
        for _ in range(12):
            assert client.post(sidecar.url + "/x").status_code == 200
            time.sleep(0.03)
            forgotten.add(upstream.calls[-1].sock)


@pytest.mark.parametrize(
    "reply",
    [
        response(b"ok", headers={"Connection": "close"}),
        OK.replace(b"HTTP/1.1", b"HTTP/1.0"),
        OK + b"more than was announced",
        OK + response(b"an answer that nobody asked for"),
        b"HTTP/1.1 204 ok\r\n\r\nmore than was announced",
        b"HTTP/1.1 204 ok\r\nConnection: close\r\n\r\n",
    ],
)
def test_a_connection_that_is_unfit_is_not_reused(sidecar, upstream, reply):
    upstream.script = answer(reply)
    with connect(sidecar) as sock:
        ask(sock)
        upstream.script = answer(OK)
        assert ask(sock) == OK
    assert upstream.calls[-1].sock is not upstream.calls[-2].sock


def test_what_an_upstream_says_between_calls_reaches_nobody(sidecar, upstream):
    def script(call):
        answer(OK)(call)
        idle.wait(60)
        call.send(response(b"idle for too long", 408))
        call.wait_for_hang_up()

    upstream.script, idle = script, threading.Event()
    with connect(sidecar) as sock:
        ask(sock)
        idle.set()
        eventually(lambda: is_closed(upstream.calls[-1]))
        upstream.script = answer(OK)
        assert ask(sock) == OK


def test_a_connection_that_was_answered_in_mid_upload_is_not_reused(sidecar, upstream):
    def script(call):
        call.send(response(b"too large", 413))
        call.body()  # where the next request would be swallowed

    upstream.script, request = script, post(b"x" * 100_000, "/x")
    with connect(sidecar, request[:1000]) as sock:
        read_until(sock, b"too large")
        upstream.script = answer(OK)
        sock.sendall(request[1000:])
        assert ask(sock) == OK
    assert upstream.calls[-1].sock is not upstream.calls[-2].sock


def test_a_connection_is_not_reused_as_late_as_the_upstream_says_that_it_closes_them(sidecar, upstream):
    """Node's clients heed this header, which is hop-by-hop and so does not reach them."""
    with connect(sidecar) as sock:
        for seconds, pause in ((600, 0), (600, 0), (1, 0.6), (1, 0)):
            upstream.script = answer(response(b"ok", headers={"Keep-Alive": f"timeout={seconds}, max=100"}))
            ask(sock)
            sidecar.admin("/healthz")  # the sidecar starts its clock after it has answered
            time.sleep(pause)
    first, second, third, fourth = (call.sock for call in upstream.calls[-4:])
    assert first is second is third is not fourth


@pytest.mark.parametrize(("longest_set_aside", "connections"), [(600, 1), (0, 3)])
def test_a_client_that_takes_turns_between_routes(longest_set_aside, connections):
    command = patched(f"import whystop.proxy.client as client; client._LONGEST_SET_ASIDE = {longest_set_aside}")
    with scripted(answer(OK), tls=tls.server_context()) as a, scripted(answer(OK)) as b:
        routes = ["--route", f"a={a.url}", "--route", f"b={b.url}"]
        with serve(None, *routes, *tls.trusting(), command=command) as sidecar, connect(sidecar) as sock:
            for path in ("/a/1", "/b/2") * 3:
                ask(sock, path=path)
        assert ([call.target for call in a.calls], [call.target for call in b.calls]) == (["/1"] * 3, ["/2"] * 3)
        assert len(a.connections) == len(b.connections) == connections


@pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
def test_the_kernel_keeps_a_silent_upstream_connection_alive(sidecar, upstream):
    def timer_of_our_side():
        ports = f":{upstream.connections[-1][1]:04X} 0100007F:{upstream.port:04X} "
        return next(row.split()[5] for row in Path("/proc/net/tcp").read_text().splitlines() if ports in row)

    upstream.script = answer(OK)
    with connect(sidecar) as sock:
        ask(sock)
        eventually(lambda: timer_of_our_side().startswith("02:"))  # the keep-alive timer
