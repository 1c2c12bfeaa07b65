"""Whoever closes first, and however slow the other side is, the last bytes arrive. With TLS too."""

import socket
import ssl
import subprocess
import threading
import time
from contextlib import contextmanager, suppress

import pytest

from tests.rig import tls
from tests.rig.client import connect, handshake, post, read_until
from tests.rig.process import patched, serve
from tests.rig.programs import eventually
from tests.rig.upstream import SWITCH, chat_body, response, scripted


@pytest.fixture(params=["plain", "tls"])
def relay(request, tmp_path):
    """Starts a sidecar before `script`, and gives it with a client that has a small receive buffer."""
    secure = request.param == "tls"
    server = tls.server_context() if secure else None
    flags = [*tls.trusting(), *tls.write_certificate(tmp_path / "both.pem")] * secure

    @contextmanager
    def start(script):
        with scripted(script, tls=server) as upstream, serve(upstream.url, *flags) as sidecar:
            sock = socket.socket()
            sock.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 65536)
            sock.settimeout(60)
            sock.connect(sidecar.address)
            if secure:
                sock = tls.client_context().wrap_socket(sock, server_hostname="127.0.0.1")
            with sock:
                yield sidecar, sock

    return start


def read_slowly(read, between=lambda: None):
    size = 0
    with suppress(ConnectionError, ssl.SSLError):
        while piece := read(16384):
            size += len(piece)
            time.sleep(0.001)
            between()
    return size


@pytest.mark.parametrize("size", [600_000, 6_000_000])
def test_of_a_response_after_which_the_upstream_closes(relay, size):
    whole = response(chat_body("stop", "x" * size), headers={"Connection": "close"})
    with relay(lambda call: (call.body(), call.send(whole), call.close())) as (sidecar, sock):
        sock.sendall(post(b"{}", extra=b"Connection: close\r\n"))
        assert read_slowly(sock.recv) == len(whole)
        assert sidecar.records(1)[0]["reason"] == "end_turn"


@pytest.mark.parametrize("size", [3_900_000, 4_200_000])  # about what the kernel's buffers hold
def test_of_a_response_at_shutdown(relay, size):
    whole = response(b"x" * size)
    with relay(lambda call: (call.body(), call.send(whole))) as (sidecar, sock):
        sock.sendall(post(path="/download"))
        first = sock.recv(100)
        time.sleep(0.3)  # for the kernel's buffers to fill
        sidecar.process.terminate()
        with suppress(subprocess.TimeoutExpired):  # it may leave, if the kernel has all the rest
            sidecar.process.wait(0.5)
        assert len(first) + read_slowly(sock.recv) == len(whole)
        assert sidecar.process.wait(30) == 0


def test_of_a_websocket_whose_client_is_still_sending(relay):
    go = threading.Event()

    def script(call):
        call.send(SWITCH)
        go.wait(60)
        call.send(b"x" * 3_000_000)
        socket.socket.shutdown(call.sock, socket.SHUT_WR)
        call.wait_for_hang_up()

    def ping():
        with suppress(OSError):
            sock.send(b"\x89\x80mask")

    with relay(script) as (_, sock):
        sock.sendall(handshake())
        read_until(sock, b"\r\n\r\n")
        go.set()
        assert read_slowly(sock.recv, ping) == 3_000_000


def test_of_a_websocket_whose_client_sends_and_leaves(relay):
    received = []

    def script(call):
        call.send(SWITCH)
        received.append(read_slowly(call.reader.read1))
        call.close()

    with relay(script) as (_, sock):
        sock.sendall(handshake())
        read_until(sock, b"\r\n\r\n")
        sock.sendall(b"x" * 8_000_000)
        sock.close()
        assert eventually(lambda: received) == [8_000_000]


def test_of_a_websocket_client_that_leaves_while_we_still_hold_them():
    def script(call):
        call.send(SWITCH)
        left.wait(60)
        received.append(len(call.reader.read()))

    left, received = threading.Event(), []
    holds_any_amount = "from whystop.proxy.upstream import UpstreamConnection as C; C.pause_writing = lambda self: None"
    with (
        scripted(script, tls=tls.server_context()) as upstream,
        serve(upstream.url, *tls.trusting(), command=patched(holds_any_amount)) as sidecar,
    ):
        with connect(sidecar, handshake()) as sock:
            read_until(sock, SWITCH)
            sock.sendall(b"x" * 20_000_000)
        eventually(lambda: sidecar.total("whystop_requests_in_flight") == 0)
        left.set()
        assert eventually(lambda: received) == [20_000_000]
