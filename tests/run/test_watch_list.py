"""What is watched, what the authority can vouch for, and what the command may reach directly. No socket is opened."""

import ssl
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st
from yarl import URL

from whystop.config.errors import UserError
from whystop.run import proxy_variables
from whystop.run.authority import Authority
from whystop.run.handshakes import parse_hello
from whystop.run.watch_list import Host, WatchList

VARIABLES = {
    "OPENAI_BASE_URL": "https://gateway.test/v1",
    "HOSTED_URL": "https://hosted.test",
    "APP_BASE_URL": "https://app.test",
    "OLLAMA_API_BASE": "http://box.test:81",
    "AZURE_OPENAI_ENDPOINT": "to be filled in",
}


@pytest.mark.parametrize(
    ("url", "watched"),
    [
        ("https://API.openai.com.", True),
        ("https://api.openai.com.evil.test", False),
        ("https://auth.openai.com", False),
        ("https://mine.openai.azure.com", True),
        ("https://bedrock-runtime.eu-west-1.amazonaws.com", True),
        ("https://s3.eu-west-1.amazonaws.com", False),
        ("https://us-east5-aiplatform.googleapis.com", True),
        ("https://oauth2.googleapis.com", False),
        ("http://localhost:11434", True),
        ("http://localhost:8000", False),
        ("https://gateway.test", True),
        ("https://gateway.test:8443", False),
        ("https://app.test", False),
        ("http://box.test:81", True),
        ("https://a.corp.test", True),
        ("https://vault.corp.test", False),
        ("https://pasted.test:8443", True),
        ("https://bücher.test", True),
        ("https://api.groq.com", False),
    ],
)
def test_the_list(url, watched):
    watch = ["*.Corp.test", " https://pasted.test/v1 ", "bücher.test"]
    assert WatchList((), VARIABLES, watch, ["vault.corp.test", "api.groq.com"]).has(Host.of(URL(url))) == watched


@pytest.mark.parametrize("text", ["", "*", "llm.*", "a b", "host:port", "host:99999", "a..b"])
def test_what_is_no_host_is_refused(text):
    with pytest.raises(UserError, match="--watch takes a host"):
        WatchList((), {}, [text], [])


def is_accepted(authority, host):
    """By OpenSSL at its strictest, as Python 3.13 sets it."""
    trust = ssl.create_default_context(cadata=authority.certificate.decode())
    trust.verify_flags |= ssl.VERIFY_X509_STRICT
    up, down = ssl.MemoryBIO(), ssl.MemoryBIO()
    client, server = (
        trust.wrap_bio(down, up, server_hostname=host),
        authority.context_for(host).wrap_bio(up, down, True),
    )
    for side in (client, server):
        with suppress(ssl.SSLWantReadError):
            side.do_handshake()
    try:
        client.do_handshake()
    except ssl.SSLCertVerificationError:
        return False
    return True


@pytest.mark.parametrize(
    ("patterns", "accepted", "refused"),
    [
        (["llm.test", "*.corp.test"], ["llm.test", "a.corp.test"], ["bank.test", "xllm.test", "10.0.0.1", "::1"]),
        (["a.*.b.test", "*-c.d.test"], ["a.eu.b.test", "eu-c.d.test"], ["a.test"]),
        (["10.0.0.1"], ["10.0.0.1"], ["10.0.0.2", "::1", "bank.test"]),
        ([], [], ["bank.test", "10.0.0.1"]),
    ],
)
def test_even_the_authoritys_key_cannot_vouch_for_other_names(patterns, accepted, refused):
    authority = Authority(patterns)
    assert [host for host in (*accepted, *refused) if is_accepted(authority, host)] == accepted


def hello_of(name, protocols):
    context, outgoing = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT), ssl.MemoryBIO()
    context.set_alpn_protocols(protocols)
    with suppress(ssl.SSLWantReadError):
        context.wrap_bio(ssl.MemoryBIO(), outgoing, server_hostname=name).do_handshake()
    return outgoing.read()[5:]


def test_a_hello_gives_its_name_and_protocols():
    assert parse_hello(hello_of("LLM.test", ["h2", "http/1.1"]))[:2] == ("llm.test", (b"h2", b"http/1.1"))
    assert parse_hello(hello_of("10.0.0.1", []))[:2] == (None, ())


@given(st.integers(0, 600), st.binary(max_size=4))
def test_a_damaged_hello_is_read_or_declined(place, damage):
    whole = hello_of("llm.test", ["h2"])
    assert parse_hello(whole[: min(place, len(whole) - 1)]) is None
    found = parse_hello(whole[:place] + damage + whole[place + len(damage) :])
    assert found is None or len(found.ciphers) <= len(whole) / 2


@pytest.mark.parametrize(
    ("environment", "no_watch", "direct"),
    [
        ({}, [], None),
        ({"NO_PROXY": "*"}, [], ""),
        ({"NO_PROXY": "localhost, 127.0.0.0/8,.corp.test,10.0.0.0/8"}, [], ".corp.test,10.0.0.0/8"),
        ({"no_proxy": ".azure.com,*.openai.com,mine.openai.azure.com,example.com", "NO_PROXY": "a"}, [], "example.com"),
        ({"NO_PROXY": ".corp.test", "OPENAI_BASE_URL": "https://llm.corp.test"}, [], ""),
        ({}, ["localhost", "*.corp.test", "box.test:81"], "localhost,.corp.test,box.test:81"),
        ({}, ["openai.com"], None),
        ({"HTTPS_PROXY": "proxy.test:3128", "NO_PROXY": "localhost"}, ["api.groq.com"], ""),
        ({"HTTP_PROXY": "proxy.test:3128"}, ["localhost", "[::1]:81"], "localhost"),
    ],
)
def test_the_command_goes_around_us_only_where_no_call_is_hidden_and_no_proxy_skipped(environment, no_watch, direct):
    found = proxy_variables.through("http://own.test", environment, WatchList((), environment, [], no_watch))
    assert found.get("no_proxy") == found.get("NO_PROXY") == direct


@pytest.mark.parametrize(
    ("environment", "direct"),
    [
        ({}, None),
        ({"all_proxy": "socks5://proxy.test"}, "127.0.0.1"),
        ({"HTTP_PROXY": "proxy.test", "NO_PROXY": ".corp.test"}, ".corp.test,127.0.0.1"),
        ({"http_proxy": "proxy.test", "no_proxy": "*"}, "*"),
    ],
)
def test_with_base_urls_the_sidecar_is_exempt_from_the_commands_proxy(environment, direct):
    found = proxy_variables.around("http://127.0.0.1:1", environment)
    assert found.get("no_proxy") == found.get("NO_PROXY") == direct
