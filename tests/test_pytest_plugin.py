"""The pytest plugin, in real pytest processes whose tests call an HTTPS provider."""

import subprocess
import sys
import tomllib
from pathlib import Path
from xml.etree import ElementTree

import pytest

from tests.mock.serving import serving
from tests.rig import tls
from tests.run.running import ENVIRONMENT
from whystop.mock.server import make_app

PROJECT = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text(encoding="utf-8"))["project"]
PLUGIN = PROJECT["entry-points"]["pytest11"]["whystop"]

# The client is made as the file loads, as many applications do.
CONFTEST = """
import os, httpx, pytest
client = httpx.Client(base_url=os.environ["OPENAI_BASE_URL"])
def call(model):
    client.post("/chat/completions", json={"model": model, "max_tokens": 9})
"""
SUITE = """
import pytest
from conftest import call, client

def test_whole():
    call("normal")

def test_truncated():
    call("normal")
    call("truncated")

@pytest.mark.whystop(allow=["max_tokens"])
def test_excused(whystop_calls):
    assert whystop_calls == []
    for count in range(1, 21):
        call("truncated")
        assert len(whystop_calls) == count
    assert (whystop_calls[-1]["reason"], whystop_calls[-1]["output_tokens"]) == ("max_tokens", 9)

def test_fails_by_itself():
    call("refused")
    assert False, "no story"

@pytest.fixture
def story():
    call("truncated")

def test_in_a_fixture(story):
    pass

def test_leaves_a_stream(whystop_calls):
    with client.stream("POST", "/chat/completions", json={"model": "stall", "stream": True}) as response:
        next(response.iter_bytes())
    assert [record["reason"] for record in whystop_calls] == ["cancelled"]
"""


@pytest.fixture(scope="module")
def provider():
    with serving(make_app(pace=0), tls.server_context()) as url:
        yield {"OPENAI_BASE_URL": f"{url}/v1", "SSL_CERT_FILE": tls.ca_file()}


@pytest.fixture
def run_pytest(tmp_path, provider):
    def run(suite, *options):
        (tmp_path / "conftest.py").write_text(CONFTEST)
        (tmp_path / "test_app.py").write_text(suite)
        own = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "GITHUB_STEP_SUMMARY": str(tmp_path / "summary.md")}
        return subprocess.run(
            [sys.executable, "-m", "pytest", "-p", PLUGIN, "-p", "xdist.plugin", "--strict-markers", *options],
            cwd=tmp_path,
            env=ENVIRONMENT | provider | own,
            capture_output=True,
            text=True,
            timeout=170,
        )

    return run


@pytest.mark.parametrize("workers", [0, 2])
def test_the_test_whose_call_ended_badly_fails(run_pytest, tmp_path, workers):
    done = run_pytest(SUITE, "--whystop-fail-on=max_tokens", "--junitxml=junit.xml", f"-n{workers}")
    assert "3 failed, 3 passed" in done.stdout, done.stdout + done.stderr
    cases = ElementTree.parse(tmp_path / "junit.xml").iter("testcase")
    failures = {case.get("name"): failure.text for case in cases for failure in case.iter("failure")}
    assert failures.keys() == {"test_truncated", "test_fails_by_itself", "test_in_a_fixture"}
    assert "LLM call 2 of this test stopped with max_tokens.\n  The answer is truncated." in failures["test_truncated"]
    assert "no story" in failures["test_fails_by_itself"]
    assert "stopped with refusal" in failures["test_fails_by_itself"]
    assert "\n26 calls, 24 abnormal" in done.stdout
    assert "26 calls" in (tmp_path / "summary.md").read_text()


@pytest.mark.parametrize("workers", [0, 1])
def test_a_call_outside_any_test_fails_the_run(run_pytest, workers):
    suite = "from conftest import call\ncall('truncated')\ndef test_nothing(): pass"
    done = run_pytest(suite, "--whystop-fail-on=abnormal", f"-n{workers}")
    assert (done.returncode, "1 passed" in done.stdout) == (1, True)
    assert "\n1 call, 1 abnormal" in done.stdout
    assert "(outside any test)" in done.stdout


def test_a_gate_that_saw_nothing_fails_the_run(run_pytest):
    done = run_pytest("def test_nothing(): pass", "--whystop-fail-on=abnormal")
    assert done.returncode == 1
    assert "failed: 0 calls came through, and --whystop-min-calls is 1." in done.stdout


@pytest.mark.parametrize(
    ("marker", "name", "message"),
    [
        ("allow=[]", "max_token", "--whystop-fail-on: unknown name 'max_token'. Did you mean 'max_tokens'?"),
        ("allow='refused'", "abnormal", "test_app.py::test_it: allow: unknown name 'refused'"),
        ("'refusal'", "abnormal", "write the marker as"),
    ],
)
def test_a_mistake_is_a_usage_error(run_pytest, marker, name, message):
    done = run_pytest(
        f"import pytest\n@pytest.mark.whystop({marker})\ndef test_it(): pass", f"--whystop-fail-on={name}"
    )
    assert done.returncode == pytest.ExitCode.USAGE_ERROR
    assert message in done.stderr


def test_it_does_nothing_unless_asked(run_pytest):
    suite = """
import os, sys, threading, pytest

@pytest.mark.whystop(allow=["abnormal"])
def test_untouched():
    loaded = {name for name in sys.modules if "whystop" in name}
    assert loaded == {"whystop", "whystop.version", "whystop.pytest_plugin"}
    assert "HTTPS_PROXY" not in os.environ and threading.active_count() == 1

def test_with_the_fixture(whystop_calls):
    pass
"""
    done = run_pytest(suite)
    assert "1 passed, 1 error" in done.stdout, done.stdout
    assert "whystop_calls needs the option --whystop" in done.stdout


def test_a_report_that_another_plugin_saves_holds_no_base_path(run_pytest, tmp_path, provider):
    (tmp_path / "saver.py").write_text("def pytest_runtest_logreport(report): print(vars(report))")
    upstream = provider["OPENAI_BASE_URL"].replace("/v1", "/a-secret-token")
    suite = "from conftest import call\ndef test_it(): call('normal')"
    done = run_pytest(suite, "--whystop", f"--whystop-upstream={upstream}", "-p", "saver", "-s")
    assert "end_turn" in done.stdout, done.stdout + done.stderr
    assert "a-secret-token" not in done.stdout


def test_a_forked_test_does_not_hang_and_its_call_still_fails_the_run(run_pytest, tmp_path):
    (tmp_path / "forking.py").write_text("""
import os
from _pytest.runner import runtestprotocol

def pytest_runtest_protocol(item):
    if not os.fork():
        print([report.longreprtext for report in runtestprotocol(item, log=False)], flush=True)
        os._exit(0)
    return bool(os.wait())
""")
    suite = "from conftest import call\ndef test_it(whystop_calls):\n    call('truncated')\n    len(whystop_calls)"
    done = run_pytest(suite, "--whystop-fail-on=abnormal", "-p", "forking", "-s")
    assert "whystop_calls cannot be read in a forked process." in done.stdout
    assert (done.returncode, "outside any test" in done.stdout) == (1, True)


def test_a_call_is_priced_though_its_test_forks_and_shadows_the_standard_library(run_pytest, tmp_path):
    (tmp_path / "own").mkdir()
    (tmp_path / "own" / "pickle.py").write_text("raise SystemExit")
    suite = """
import multiprocessing
from conftest import call

def test_it(whystop_calls, monkeypatch):
    monkeypatch.syspath_prepend("own")
    call("gpt-4o")
    with multiprocessing.get_context("fork").Pool(4):
        assert whystop_calls[0]["estimated_cost_usd"] > 0
"""
    done = run_pytest(suite, "--whystop")
    assert "1 passed" in done.stdout, done.stdout + done.stderr
