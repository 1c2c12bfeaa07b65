"""The proxy's own port, through a watcher on a thread of this process."""

import asyncio
import base64
import http.client
import json
import os
import random
import socket
import ssl
import subprocess
import sys
import threading
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing, contextmanager
from urllib.parse import urlsplit

import pytest
import uvloop

from tests.rig.programs import eventually, require
from tests.rig.upstream import CHAT, answer, chat_body, response, scripted
from tools.ports import reserved_port
from whystop.config.settings import load_settings
from whystop.run.watcher import OWN_SETTINGS, Watcher


@contextmanager
def watching(given=(), **options):
    watcher, started, stop = Watcher(load_settings({**dict(given), **OWN_SETTINGS}), **options), Future(), Future()

    async def watch():
        async with watcher:
            started.set_result(None)
            await asyncio.wrap_future(stop)

    with ThreadPoolExecutor(1) as pool:
        ended = pool.submit(uvloop.run, watch())
        try:
            started.result(60)
            yield watcher
        finally:
            stop.set_result(None)
            ended.result(60)


def proxy_of(watcher):
    proxy = urlsplit(watcher.variables["HTTP_PROXY"])
    credentials = base64.b64encode(f"{proxy.username}:{proxy.password}".encode()).decode()
    return (proxy.hostname, proxy.port), {"Proxy-Authorization": f"Basic {credentials}"}


def post(watcher, url, body, *, by_tunnel=False, password=True):
    address, headers = proxy_of(watcher)
    headers, parts = headers if password else {"Proxy-Authorization": "Basic d3Jvbmc="}, urlsplit(url)
    with closing(http.client.HTTPConnection(*address, timeout=60)) as connection:
        if by_tunnel:
            connection.set_tunnel(parts.hostname, parts.port, headers)
            url, headers = parts.path, {}
        connection.request("POST", url, json.dumps(body), headers)
        reply = connection.getresponse()
        return reply.status, reply.read()


@contextmanager
def tunnel(watcher, port, early=b""):
    address, headers = proxy_of(watcher)
    with socket.create_connection(address, timeout=60) as sock:
        head = f"CONNECT 127.0.0.1:{port} HTTP/1.1\r\nProxy-Authorization: {headers['Proxy-Authorization']}\r\n\r\n"
        sock.sendall(head.encode() + early)
        reply = b""
        while not reply.endswith(b"\r\n\r\n"):
            reply += sock.recv(1) or pytest.fail("no answer to CONNECT")
        assert reply.startswith(b"HTTP/1.1 200")
        yield sock


@contextmanager
def raw_server(script):
    with socket.create_server(("127.0.0.1", 0)) as listener, ThreadPoolExecutor(1) as pool:
        listener.settimeout(60)

        def serve():
            with listener.accept()[0] as sock:
                sock.settimeout(60)
                return script(sock)

        yield listener.getsockname()[1], pool.submit(serve)


def read_all(sock):
    with sock.makefile("rb") as reader:
        return reader.read()


both_ways = pytest.mark.parametrize("by_tunnel", [False, True])


def test_the_environment_is_left_alone():
    before = dict(os.environ)
    with watching() as watcher:
        assert dict(os.environ) == before
    assert not [name for name in watcher.variables if "BASE" in name or name == "OLLAMA_HOST"]


@both_ways
def test_on_a_host_that_nobody_named_only_a_models_call_is_recorded(by_tunnel):
    with scripted() as upstream, watching() as watcher:
        assert post(watcher, upstream.url + CHAT, {"model": "m"}, by_tunnel=by_tunnel) == (200, chat_body())
        upstream.script = answer(response(b'{"reply": "hello"}'))
        assert post(watcher, f"{upstream.url}/api/chat", {"text": "hi"}, by_tunnel=by_tunnel)[0] == 200
    assert watcher.summary.calls == 1
    assert [call.target for call in upstream.calls] == [CHAT, "/api/chat"]
    assert len(upstream.connections) == 2


@both_ways
def test_an_excluded_host_is_not_read_even_in_plain_http(by_tunnel):
    with scripted() as upstream, watching(no_watch=["127.0.0.1"]) as watcher:
        assert post(watcher, upstream.url + CHAT, {"model": "m"}, by_tunnel=by_tunnel)[0] == 200
    assert watcher.summary.calls == 0


@both_ways
def test_a_call_to_our_own_base_url_is_recorded_once(by_tunnel):
    with scripted() as upstream, watching({"upstream": upstream.url}) as watcher:
        url = watcher.variables["OPENAI_BASE_URL"] + "/chat/completions"
        assert post(watcher, url, {"model": "m"}, by_tunnel=by_tunnel)[0] == 200
    assert (watcher.summary.calls, [call.target for call in upstream.calls]) == (1, [CHAT])


@both_ways
def test_a_server_that_is_not_up_yet_gives_no_answer(by_tunnel):
    with watching() as watcher, pytest.raises(OSError, match=r"reset|closed|Tunnel connection failed: 502"):
        post(watcher, f"http://127.0.0.1:{reserved_port()}/api/chat", {}, by_tunnel=by_tunnel)
    assert watcher.summary.calls == 0


def test_nothing_passes_with_a_wrong_password():
    with scripted() as upstream, watching() as watcher:
        assert post(watcher, upstream.url, {"text": "x" * 5_000_000}, password=False)[0] == 407
        with pytest.raises(OSError, match="407"):
            post(watcher, upstream.url, {}, by_tunnel=True, password=False)
        with closing(http.client.HTTPConnection(*proxy_of(watcher)[0], timeout=60)) as connection:
            for target, status in (("/x", 404), (upstream.url, 403)):  # a base URL needs none, and opens no way out
                connection.request("GET", target)
                reply = connection.getresponse()
                assert (reply.status, bool(reply.read())) == (status, True)
    assert not upstream.connections
    [warning] = watcher.warnings
    assert f"did not reach 127.0.0.1:{upstream.port}." in warning


@pytest.mark.skipif(sys.platform != "linux" or os.geteuid() != 0, reason="only root can be another user")
@pytest.mark.parametrize(
    ("user", "own_proxy", "status"), [(0, "", "200"), (65534, "", "407"), (0, "http://me:secret@llm.test", "407")]
)
def test_only_our_own_user_needs_no_password_and_only_if_we_have_no_credentials(monkeypatch, user, own_proxy, status):
    monkeypatch.setenv("HTTPS_PROXY", own_proxy)
    with scripted() as upstream, watching() as watcher:
        proxy = watcher.variables["WHYSTOP_URL"]
        curl = [require("curl"), "-so", os.devnull, "-w%{http_code}", "--proxy", proxy, upstream.url]
        assert subprocess.run(curl, user=user, env={}, capture_output=True, text=True, timeout=60).stdout == status


def test_an_https_url_sent_in_the_clear_is_verified_and_read(authority):
    """As axios sends it."""
    with scripted(tls=authority.server()) as upstream:
        with watching({"ca_file": authority.file}) as watcher:
            assert post(watcher, upstream.url + CHAT, {"model": "m"})[0] == 200
        with watching() as wary, pytest.raises(ConnectionError):
            post(wary, upstream.url + CHAT, {"model": "m"})
    assert (watcher.summary.calls, len(upstream.calls)) == (1, 1)


def test_a_tunnel_lets_the_server_speak_first_and_each_direction_end_alone():
    data = random.Random(1).randbytes(20_000_000)

    def script(sock):
        sock.sendall(b"220 ready")
        sock.sendall(read_all(sock)[::-1])

    with watching() as watcher, raw_server(script) as (port, _), tunnel(watcher, port) as sock:
        assert sock.recv(9, socket.MSG_WAITALL) == b"220 ready"
        sock.sendall(data)
        sock.shutdown(socket.SHUT_WR)
        assert read_all(sock) == data[::-1]


@pytest.mark.parametrize("hangs_up", [False, True])
def test_a_greeting_passes_at_whatever_moment_it_comes(hangs_up):
    def script(sock):
        sock.sendall(b"220 ready")
        if not hangs_up:
            read_all(sock)

    with watching() as watcher:
        for _ in range(300):  # it races with the setting up of the tunnel
            with raw_server(script) as (port, _), tunnel(watcher, port) as sock:
                assert sock.recv(9, socket.MSG_WAITALL) == b"220 ready"


def test_a_tunnel_takes_no_more_than_its_reader_does():
    released = threading.Event()
    script = lambda sock: released.wait(60) and len(read_all(sock))  # noqa: E731
    with watching() as watcher, raw_server(script) as (port, taken), tunnel(watcher, port, b"early") as sock:
        sock.settimeout(1)
        sent = len(b"early")
        try:
            while sent < 200_000_000:
                sent += sock.send(bytes(1_000_000))
        except TimeoutError:
            pass
        released.set()
        sock.shutdown(socket.SHUT_WR)
        assert taken.result(60) == sent < 200_000_000


def test_a_tunnel_passes_a_reset_on():
    def script(call):
        call.reset()

    with scripted(script) as upstream, watching() as watcher, tunnel(watcher, upstream.port) as sock:
        sock.sendall(b"OTHER / HTTP/1.1\r\n\r\n")
        with pytest.raises(ConnectionResetError):
            sock.recv(1)


def test_a_hello_in_many_records_and_pieces_is_read(authority):
    with (
        scripted(tls=authority.server()) as upstream,
        watching({"ca_file": authority.file}, watch=["127.0.0.1"]) as watcher,
        tunnel(watcher, upstream.port) as sock,
    ):
        trust = ssl.create_default_context(cafile=watcher.variables["NODE_EXTRA_CA_CERTS"])
        incoming, outgoing = ssl.MemoryBIO(), ssl.MemoryBIO()
        tls = trust.wrap_bio(incoming, outgoing, server_hostname="127.0.0.1")
        with pytest.raises(ssl.SSLWantReadError):
            tls.do_handshake()
        header, hello = outgoing.read(5), outgoing.read()
        sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        for piece in (hello[start : start + 50] for start in range(0, len(hello), 50)):
            sock.sendall(header[:3])
            sock.sendall(len(piece).to_bytes(2) + piece)

        def shaken():
            incoming.write(sock.recv(65536))
            try:
                tls.do_handshake()
            except ssl.SSLWantReadError:
                return False
            return True

        eventually(shaken)
        assert "whystop" in str(tls.getpeercert()["issuer"])


@pytest.mark.parametrize("sent", [b"CONNECT no:port:here HTTP/1.1\r\n\r\n", b"\x16\x03\x01\x00\x01\x00"])
def test_nonsense_gets_a_400(sent):
    with watching() as watcher, socket.create_connection(proxy_of(watcher)[0], timeout=60) as sock:
        sock.sendall(sent)
        assert sock.recv(100).split()[1] == b"400"
