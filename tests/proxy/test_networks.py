"""TLS, corporate proxies and IPv6, for HTTP and WebSocket alike."""

import base64
import select
import socket
import ssl
from urllib.request import getproxies_environment

import pytest
from yarl import URL

from tests.rig import tls
from tests.rig.client import connect, handshake, read_to_close, read_until
from tests.rig.process import patched, running, serve
from tests.rig.upstream import CHAT, SWITCH, answer, chat_body, response, scripted
from whystop.proxy.dialing import proxy_for


def http_or_echo(call):
    if "upgrade" not in call.headers:
        return answer(response(chat_body()))(call)
    call.send(SWITCH)
    while data := call.reader.read1():
        call.send(data)
    return call.close()


def assert_relays(sidecar):
    for _ in range(2):
        assert sidecar.call(CHAT, {}).body == chat_body()
    with connect(sidecar, handshake()) as sock:
        assert read_until(sock, b"\r\n\r\n").startswith(b"HTTP/1.1 101")
        sock.sendall(b"\x81\x02hi")
        assert read_until(sock, b"hi") == b"\x81\x02hi"


def secure_upstream(name="127.0.0.1"):
    return scripted(http_or_echo, tls=tls.server_context(name))


def tunnel(call):
    assert (call.method, call.target.partition(":")[0]) == ("CONNECT", "127.0.0.1")
    with socket.create_connection(("127.0.0.1", int(call.target.partition(":")[2]))) as far:
        call.send(b"HTTP/1.1 200 Connected\r\n\r\n")
        other = {far: call.sock, call.sock: far}
        while (ready := select.select(list(other), [], [], 60)[0]) and (data := ready[0].recv(65536)):
            other[ready[0]].sendall(data)
    call.close()


def test_a_private_authority_is_trusted_by_flag_or_variable():
    with secure_upstream() as upstream:
        with serve(upstream.url, *tls.trusting()) as sidecar:
            assert_relays(sidecar)
        with serve(upstream.url, env={"SSL_CERT_FILE": tls.ca_file()}) as sidecar:
            assert_relays(sidecar)


@pytest.mark.parametrize(("name", "trusted"), [("127.0.0.1", False), ("other.example", True)])
def test_a_bad_certificate_gets_no_request(name, trusted):
    with (
        secure_upstream(name) as upstream,
        serve(upstream.url, *tls.trusting() * trusted) as sidecar,
    ):
        assert sidecar.call(CHAT, {}).status == 502
        assert (sidecar.records(1)[0]["error_type"], upstream.calls) == ("tls", [])


def test_https_proxy_is_used_with_its_credentials():
    with secure_upstream() as upstream, scripted(tunnel) as proxy:
        env = {"HTTPS_PROXY": proxy.url.replace("//", "//me:pw@")}
        with serve(upstream.url, *tls.trusting(), env=env) as sidecar:
            assert_relays(sidecar)
        assert len(proxy.calls) == len(upstream.connections)
        assert proxy.calls[0].headers["proxy-authorization"] == "Basic " + base64.b64encode(b"me:pw").decode()
        assert not any("proxy-authorization" in call.headers for call in upstream.calls)


def test_a_proxy_that_itself_speaks_tls():
    with secure_upstream() as upstream, scripted(tunnel, tls=tls.server_context()) as proxy:
        with serve(upstream.url, *tls.trusting(), env={"HTTPS_PROXY": proxy.url}) as sidecar:
            assert_relays(sidecar)
        assert len(proxy.calls) == 3


def test_an_upstream_that_knows_only_tls_1_2():
    context = tls.server_context()
    context.maximum_version = ssl.TLSVersion.TLSv1_2
    with scripted(http_or_echo, tls=context) as upstream, serve(upstream.url, *tls.trusting()) as sidecar:
        assert_relays(sidecar)


def resolving_to(*ports):
    """A command that finds every name at these ports of 127.0.0.1."""
    return patched(f"""
import socket, whystop.proxy.dialing as dialing
async def addresses_of(host, port):
    return [(socket.AF_INET, socket.SOCK_STREAM, 6, "", ("127.0.0.1", port)) for port in {ports}]
dialing._addresses_of = addresses_of
""")


@pytest.mark.parametrize("first_address", ["refuses", "is silent"])
def test_the_next_address_of_a_name_is_tried(first_address):
    with secure_upstream("localhost") as upstream, socket.socket() as dead, socket.socket() as filler:
        dead.bind(("127.0.0.1", 0))
        if first_address == "is silent":  # as its queue is full
            dead.listen(0)
            filler.connect(dead.getsockname())
        command = resolving_to(dead.getsockname()[1], upstream.port)
        with serve(f"https://localhost:{upstream.port}", *tls.trusting(), command=command) as sidecar:
            assert_relays(sidecar)


@pytest.mark.parametrize("rest", [b"", b"\x81\x02ho"])
def test_frames_that_do_not_wait_for_the_handshake_pass_after_it(rest):
    with (
        secure_upstream() as upstream,
        serve(upstream.url, *tls.trusting()) as sidecar,
        connect(sidecar, handshake() + b"\x81\x02hi") as sock,
    ):
        sock.sendall(rest)
        assert read_until(sock, b"\x02hi" + rest) == SWITCH + b"\x81\x02hi" + rest


def test_bytes_behind_a_refused_handshake_never_reach_the_upstream():
    with scripted(answer(response(b"no", 403))) as upstream, serve(upstream.url) as sidecar:
        smuggled = b"GET /smuggled HTTP/1.1\r\nHost: localhost\r\n\r\n"
        assert read_to_close(connect(sidecar, handshake() + smuggled)).endswith(b"no")
        assert sidecar.stop() == 0
        assert [call.target for call in upstream.calls] == ["/socket"]


def test_a_proxy_that_refuses_is_named_as_the_cause(start_sidecar):
    with scripted(answer(response(status=407))) as proxy:
        sidecar = start_sidecar(env={"https_proxy": proxy.url})
        assert sidecar.call(CHAT, {}).status == 502
        assert sidecar.records(1)[0]["error_type"] == "proxy"


def test_http_proxy_gets_absolute_targets_unless_no_proxy_says_otherwise():
    with scripted(http_or_echo) as upstream, scripted(http_or_echo) as proxy:
        with serve(upstream.url, env={"HTTP_PROXY": proxy.url.replace("//", "//me:pw@")}) as sidecar:
            assert_relays(sidecar)
        assert proxy.calls[0].headers["proxy-authorization"] == "Basic " + base64.b64encode(b"me:pw").decode()
        assert (proxy.calls[0].target, upstream.calls) == (upstream.url + CHAT, [])
        with serve(upstream.url, env={"HTTP_PROXY": proxy.url, "NO_PROXY": "a.example,127.0.0.1"}) as sidecar:
            assert_relays(sidecar)
        assert len(proxy.calls) == len(upstream.calls) == 3


@pytest.mark.parametrize(
    ("no_proxy", "url", "direct"),
    [
        (".corp.example", "https://llm.corp.example", True),
        ("localhost, *.corp.example", "https://llm.corp.example", True),
        ("*.corp.example", "https://notcorp.example", False),
        ("localhost,*", "https://llm.example", True),
        ("192.0.2.7:8000,", "https://192.0.2.7:8000", True),
        ("localhost,", "https://llm.example", False),
        ("corp.example", "https://notcorp.example", False),
        ("a.example, 192.0.2.0/24", "https://192.0.2.7:8000", True),
        ("192.0.2.0/24", "https://198.51.100.7", False),
        ("::1", "https://[::1]:8000", True),
        ("*", "https://llm.example", True),
    ],
)
@pytest.mark.parametrize("variable", ["HTTPS_PROXY", "all_proxy"])
def test_no_proxy_takes_names_and_networks(monkeypatch, variable, no_proxy, url, direct):
    monkeypatch.setenv(variable, "proxy.example:3128")
    monkeypatch.setenv("NO_PROXY", no_proxy)
    assert proxy_for(URL(url), getproxies_environment()) == (None if direct else URL("http://proxy.example:3128"))


def test_ipv6_on_both_sides():
    try:
        socket.create_server(("::1", 0), family=socket.AF_INET6).close()
    except OSError:
        pytest.skip("this machine has no IPv6 loopback")
    listeners = ["--listen", "[::1]:0", "--admin-listen", "[::1]:0"]
    with (
        scripted(http_or_echo, host="::1") as upstream,
        running("serve", "--upstream", upstream.url, *listeners) as sidecar,
    ):
        assert_relays(sidecar)
        assert upstream.calls[0].headers["host"] == f"[::1]:{upstream.port}"
        assert sidecar.total("whystop_stop_reasons_total", provider="::1") == 2
