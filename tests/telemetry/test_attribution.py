"""Who made the call: labels, tags and sessions, on the signals where each belongs."""

import json
import socket
import subprocess
import sys

import pytest

from tests.rig.collector import attributes_of, collecting, spans_in
from tests.rig.process import WHYSTOP, serve
from tests.rig.upstream import CHAT, answer, response, scripted

FLAGS = ["--label", "service=checkout", "--label-header", "team=x-team", "--tag-header", "customer=x-customer"]
VARIABLES = {
    "WHYSTOP_LABEL": "service=checkout",
    "WHYSTOP_LABEL_HEADER": "team=x-team",
    "WHYSTOP_TAG_HEADER": "customer=x-customer",
    "WHYSTOP_NO_HISTOGRAM_LABEL": "team",
}
FILE = """
no_histogram_labels = ["team"]
labels = { service = "checkout" }
label_headers = { team = "x-team" }
tag_headers = { customer = "x-customer" }
"""
HEADERS = {"X-Team": "search", "X-Customer": "acme", "X-Claude-Code-Session-Id": "session-1"}
FIELDS = {"service": "checkout", "team": "search", "customer": "acme", "session_id": "session-1"}


@pytest.mark.parametrize("source", ["flags", "variables", "file"])
def test_each_value_goes_where_it_belongs(source, tmp_path):
    (config := tmp_path / "c.toml").write_text(FILE)
    flags = {"flags": [*FLAGS, "--no-histogram-label", "team"], "variables": [], "file": ["--config", config]}[source]
    with (
        scripted() as upstream,
        collecting() as (env, exports),
        serve(upstream.url, *flags, env=env | (VARIABLES if source == "variables" else {})) as sidecar,
    ):
        sidecar.call(CHAT, {"model": "m"}, HEADERS)
        assert FIELDS.items() <= sidecar.records(1)[0].items()
        assert sidecar.total("whystop_stop_reasons_total", service="checkout", team="search") == 1
        for name in ("whystop_build_info", "whystop_telemetry_dropped_total"):
            assert {sample.labels["service"] for sample in sidecar.samples(name)} == {"checkout"}
        [timed] = sidecar.samples("whystop_duration_seconds_count")
        assert set(timed.labels) == {"provider", "model", "service", "stream", "outcome"}
        assert [value for value in ("acme", "session-1") if value in sidecar.admin("/metrics")] == []
        sidecar.stop()
    assert {
        "whystop.label.service": "checkout",
        "whystop.label.team": "search",
        "whystop.tag.customer": "acme",
        "session.id": "session-1",
        "gen_ai.conversation.id": "session-1",
    }.items() <= attributes_of(spans_in(exports)[0]).items()


def test_a_missing_header_falls_back_on_the_fixed_value():
    with scripted() as upstream, serve(upstream.url, *FLAGS, "--label", "team=shared", "--label", "zone=") as sidecar:
        sidecar.call(CHAT, {"model": "m"}, HEADERS)
        sidecar.call(CHAT, {"model": "m"})
        assert [(r["team"], r["customer"], r["zone"]) for r in sidecar.records(2)] == [
            ("search", "acme", None),
            ("shared", None, None),
        ]
        assert sidecar.total("whystop_stop_reasons_total", team="shared", zone="none") == 1


def test_labels_that_version_1_allowed_keep_working_beside_later_fields_of_their_names(tmp_path):
    names = ("error_kind", "silence_seconds", "other_runs_output_tokens", "injected")
    (config := tmp_path / "c.toml").write_text("[label_headers]\n" + "".join(f'{name} = "x-team"\n' for name in names))
    with scripted(answer(response(b"{}", status=401))) as upstream, serve(upstream.url, "--config", config) as sidecar:
        for team in ("search", "billing"):
            sidecar.call(CHAT, {"model": "m"}, {"X-Team": team})
        assert [sidecar.records(2)[0][name] for name in names] == ["search"] * 4
        assert sidecar.total("whystop_stop_reasons_total", **dict.fromkeys(names, "search")) == 1
        assert sidecar.total("whystop_errors_total", error_kind="auth") == 2  # the alerts need ours
        command = [*WHYSTOP, "report", "--json", "--by", ",".join(names), "-"]
        report = subprocess.run(command, input=sidecar.stdout(), capture_output=True, text=True, check=True, timeout=60)
    groups = [group["by"] for group in json.loads(report.stdout)["groups"]]
    assert groups == [dict.fromkeys(names, team) for team in ("search", "billing")]


def test_sessions_are_found_where_agents_put_them():
    cases = [
        ({"session-id": "codex"}, "codex"),
        ({"session_id": "earlier-codex"}, "earlier-codex"),
        ({"x-opencode-session": "ses_1"}, "ses_1"),
        ({"x-session-affinity": "ses_2"}, "ses_2"),
        ({"X-Session-Id": "x" * 4000}, "x" * 128),
        ({"baggage": "user.id=7, session.id = a%20b;ttl=1,other=2"}, "a b"),
        ({"baggage": "my.session.id=1,note=session.id=2"}, None),
        ({"x-chat": "own", "session-id": "codex"}, "own"),
        ({}, None),
    ]
    with scripted() as upstream, serve(upstream.url, "--tag-header", "session_id=x-chat") as sidecar:
        for headers, _ in cases:
            sidecar.call(CHAT, {"model": "m"}, headers)
        assert [record.get("session_id") for record in sidecar.records(len(cases))] == [found for _, found in cases]


def test_run_takes_the_same_options():
    program = f"""
import os, urllib.request
url = os.environ["OPENAI_BASE_URL"] + "/chat/completions"
urllib.request.urlopen(urllib.request.Request(url, b'{{"model": "m"}}', {HEADERS})).read()
"""
    with scripted() as upstream:
        command = ["run", "--upstream", upstream.url, *FLAGS, "--report", "-", "--", sys.executable, "-c", program]
        result = subprocess.run([*WHYSTOP, *command], capture_output=True, check=True, timeout=60)
    assert FIELDS.items() <= json.loads(result.stdout).items()


def check(*flags):
    command = [*WHYSTOP, "serve", "--check", "--upstream", "http://127.0.0.1:9", *map(str, flags)]
    return subprocess.run(command, capture_output=True, text=True, timeout=60)


def test_checking_needs_no_port():
    with socket.create_server(("127.0.0.1", 0)) as busy:
        address = f"127.0.0.1:{busy.getsockname()[1]}"
        result = check("--listen", address, "--admin-listen", address, *FLAGS)
    assert (result.returncode, result.stderr) == (0, "whystop: the settings are valid.\n")


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--label", "service=a,team=b"], "by itself"),
        (["--label", "app.name=a"], "only letters"),
        (["--label", "reason=a"], "already"),
        (["--tag-header", "user=x-api-key"], "credential"),
        (["--label", "team=a", "--tag-header", "team=x-team"], "already a label"),
        ([*FLAGS, "--no-histogram-label", "teams"], "Did you mean 'team'"),
        (["--tls-cert", __file__, "--tls-key", __file__], "not a PEM"),
        (["--ca-file", "absent.pem"], "No such file"),
    ],
)
def test_checking_names_a_mistake(flags, words):
    result = check(*flags)
    assert result.returncode == 2
    assert words in result.stderr
