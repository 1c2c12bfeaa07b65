"""Settings come from the right place, and a mistake gets one clear line."""

import os
import socket
import subprocess
import sys

import pytest
from yarl import URL

from tests.rig.process import FREE_PORTS, WHYSTOP, running
from tests.rig.upstream import scripted
from whystop.config.routes import base_urls, provider_of
from whystop.config.settings import load_settings

LOCAL = ["--upstream", "http://127.0.0.1:9"]


def complaint(*arguments, env=()):
    result = subprocess.run(
        [*WHYSTOP, *map(str, arguments)], capture_output=True, text=True, timeout=60, env={**os.environ, **dict(env)}
    )
    assert (result.returncode, result.stdout, result.stderr.count("\n")) == (2, "", 1), result.stderr
    return result.stderr


def test_the_defaults():
    settings = load_settings({})
    assert (str(settings.listen), str(settings.admin_listen)) == ("127.0.0.1:8484", "127.0.0.1:9484")
    upstreams = {route.provider: route.display_url for route in settings.routes}
    assert {
        "openai": "https://api.openai.com",
        "anthropic": "https://api.anthropic.com",
        "gemini": "https://generativelanguage.googleapis.com",
        "openrouter": "https://openrouter.ai",
        "ollama": "http://127.0.0.1:11434",
    }.items() <= upstreams.items()
    exports = {variable: url for _, variable, url in base_urls(settings.routes, "http://here")}
    assert exports["OPENAI_BASE_URL"] == "http://here/openai/v1"
    assert exports["ANTHROPIC_BASE_URL"] == "http://here/anthropic"


@pytest.mark.parametrize(
    ("url", "provider"),
    [
        ("https://api.openai.com/v1", "openai"),
        ("https://mine.openai.azure.com", "azure"),
        ("https://europe-west4-aiplatform.googleapis.com", "vertex"),
        ("https://bedrock-runtime.eu-west-1.amazonaws.com", "bedrock"),
        ("http://localhost:11434", "ollama"),
        ("http://user:key@llm.example:8000", "llm.example"),
    ],
)
def test_the_provider_of_an_upstream(url, provider):
    assert provider_of(URL(url)) == provider


def test_flags_come_before_variables_and_variables_before_the_file(tmp_path):
    with scripted() as upstream:
        (config := tmp_path / "whystop.toml").write_text(f'upstream = "{upstream.url}/file"')
        variable, flag = {"WHYSTOP_UPSTREAM": f"{upstream.url}/variable"}, ["--upstream", f"{upstream.url}/flag"]
        for flags, env in (([], {}), ([], variable), (flag, variable)):
            with running("serve", *FREE_PORTS, *flags, env={"WHYSTOP_CONFIG": str(config), **env}) as sidecar:
                sidecar.call("/")
    assert [call.target for call in upstream.calls] == ["/file/", "/variable/", "/flag/"]


@pytest.mark.parametrize("label", ["bill", "session_id", "service", "side"])
def test_a_label_that_the_first_release_took_is_still_free(tmp_path, label):
    (tmp_path / "first.toml").write_text(f'[label_headers]\n{label} = "x-own"')
    assert load_settings({}, tmp_path / "first.toml").attribution.label_headers == {label: "x-own"}


def test_a_file_saved_on_windows_reads_the_same(tmp_path):
    (config := tmp_path / "c.toml").write_bytes(
        b'\xef\xbb\xbfca_file = "ca.pem"\r\n[routes]\r\na = " http://a.example/ "'
    )
    settings = load_settings({}, config)
    assert [(route.provider, route.display_url) for route in settings.routes] == [("a", "http://a.example")]
    assert settings.options.ca_file == str(tmp_path / "ca.pem")


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--upstrem", "x"], "--upstream"),
        (["--upstream", "api.example"], "not a valid http"),
        (["--upstream", ""], "not a valid http"),
        (["--upstream", "http://user:hunter2@:99999"], "not a valid http"),
        (["--upstream", "http://a.example/?key=hunter2"], "no query"),
        (["--upstream", "http://localhost:8484"], "own address"),
        (["--route", "http://user:hunter2@a.example/?a=b"], "NAME=URL"),
        (["--route", "a=http://a.example", "--route", "a=http://b.example"], "twice"),
        ([*LOCAL, "--listen", "8484"], "HOST:PORT"),
        ([*LOCAL, "--listen", "127.0.0.1:99999"], "HOST:PORT"),
        ([*LOCAL, "--idle-timeout", "0"], "idle_timeout"),
        ([*LOCAL, "--idle-timeout", "nan"], "idle_timeout"),
        ([*LOCAL, "--tls-cert", "c.pem"], "go together"),
        ([*LOCAL, "--tls-cert", __file__, "--tls-key", __file__], "not a PEM"),
        ([*LOCAL, "--ca-file", "absent.pem"], "No such file"),
        ([*LOCAL, "--label-header", "key=Authorization"], "credential"),
        ([*LOCAL, "--label-header", "key=x-auth-key"], "credential"),
        ([*LOCAL, "--label-header", "model=x-model"], "already"),
        ([*LOCAL, "--label-header", "level=x-level"], "already"),
        ([*LOCAL, "--config", "absent\x1b.toml"], "cannot read absent\\x1b.toml"),
    ],
)
def test_a_bad_flag(arguments, words):
    line = complaint("serve", *arguments)
    assert words in line
    assert "hunter2" not in line


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b'admin-listen = "127.0.0.1:1"', "Did you mean 'admin_listen'"),
        (b"listen = 8484", "listen: Expected `str`"),
        (b"upstream = http://a.example", "line 1"),
        ('listen = "127.0.0.1:1"'.encode("utf-16"), "UTF-8"),
        (b'[reasons]\nSAFETY = "refused"', "Did you mean 'refusal'"),
        (b'[reasons.gemini]\nSAFETY = "refusal"', "unknown dialect 'gemini'"),
        (b'[routes.a]\nurl = "http://a.example"\ndialect = "openai"', "unknown HTTP dialect"),
        (b'[routes.a]\nuri = "http://a.example"', "`uri`"),
        (b'ca_file = "~nobody-at-all/ca.pem"', "No such file"),
        (b'ca_file = "\\u0000"', "ca_file"),
        (b"[prices]\nm = { input = -1, output = 1 }", "input"),
    ],
)
def test_a_bad_file(tmp_path, content, words):
    (config := tmp_path / "c.toml").write_bytes(content)
    assert words in complaint("serve", *LOCAL, "--config", config)


def test_a_bad_variable():
    assert "HTTP_PROXY" in complaint("serve", *LOCAL, *FREE_PORTS, env={"HTTP_PROXY": "socks5://a.example"})


@pytest.mark.parametrize(
    ("arguments", "flag"),
    [
        (["serve", *LOCAL, *FREE_PORTS], "--listen"),
        (["serve", *LOCAL, *FREE_PORTS], "--admin-listen"),
        (["demo", *FREE_PORTS], "--mock-listen"),
        (["mock"], "--listen"),
    ],
)
def test_a_busy_port(arguments, flag):
    with socket.create_server(("127.0.0.1", 0)) as busy:
        line = complaint(*arguments, flag, f"127.0.0.1:{busy.getsockname()[1]}")
    assert "already in use" in line
    assert flag in line


@pytest.mark.parametrize("command", [[], ["serve"], ["demo"], ["mock"], ["run"], ["explain"], ["report"]])
def test_help_has_an_example_and_loads_nothing_heavy(command):
    program = [sys.executable, "-X", "importtime", *WHYSTOP[1:], *command, "--help"]
    result = subprocess.run(program, capture_output=True, text=True, check=True)
    assert "Example" in result.stdout
    names = ("click", "aiohttp", "opentelemetry", "prometheus_client", "msgspec")
    assert [name for name in names if name in result.stderr] == ["click"]
