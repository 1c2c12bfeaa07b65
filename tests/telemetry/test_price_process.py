"""The price list lives in a child process, which is there only while it is needed."""

import json
import os
import signal
import sys
from pathlib import Path

import pytest

from tests.rig.process import patched, serve
from tests.rig.programs import eventually
from tests.rig.upstream import CHAT, answer, chat_body, response, scripted
from tests.run.running import python, run

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="it finds the child in /proc")

MILLION_IN = {"prompt_tokens": 1_000_000, "completion_tokens": 0}


@pytest.fixture(scope="module")
def upstream():
    with scripted() as server:
        yield server


def children(sidecar):
    def parent_of(process):
        try:
            return int((process / "stat").read_text().rpartition(")")[2].split()[1])
        except OSError:
            return None

    return [int(each.name) for each in Path("/proc").glob("[0-9]*") if parent_of(each) == sidecar.process.pid]


def with_settings(*lines):
    return patched("; price_process.".join(["from whystop.telemetry import price_process", *lines]))


def child_that_first_runs(expression, folder):
    """The environment for it."""
    (folder / "sitecustomize.py").write_text(f"import sys, time; 'price_list' in str(sys.orig_argv) and {expression}")
    return {"PYTHONPATH": str(folder)}


def cost_of_a_call(sidecar, upstream, model):
    upstream.script = answer(response(chat_body(model=model, usage=MILLION_IN)))
    with sidecar.recording() as records:
        sidecar.call(CHAT, {"model": model})
    return records[0].get("estimated_cost_usd")


def test_the_child_ends_when_idle_and_another_serves_the_next_new_model(upstream):
    with serve(upstream.url, command=with_settings("_IDLE_SECONDS = 0.05")) as sidecar:
        for model, dollars in (("gpt-4o", 2.5), ("gpt-4o-mini", 0.15)):
            assert cost_of_a_call(sidecar, upstream, model) == dollars
            eventually(lambda: not children(sidecar))
        assert "pydantic_core" not in Path(f"/proc/{sidecar.process.pid}/maps").read_text()


@pytest.mark.parametrize("blow", [signal.SIGKILL, signal.SIGSTOP])
def test_a_child_that_is_killed_or_stuck_is_replaced(upstream, blow):
    with serve(upstream.url, command=with_settings("_IDLE_SECONDS = 600")) as sidecar:
        assert cost_of_a_call(sidecar, upstream, "gpt-4o") == 2.5
        [child] = children(sidecar)
        os.kill(child, blow)
        assert cost_of_a_call(sidecar, upstream, "gpt-4o-mini") == 0.15
        assert child not in children(sidecar)


def test_a_slow_child_delays_the_end_of_a_run_and_loses_no_cost(upstream, tmp_path):
    upstream.script = answer(response(chat_body(model="gpt-4o", usage=MILLION_IN)))
    slow = child_that_first_runs("time.sleep(3)", tmp_path)
    done = run("--upstream", upstream.url, "--report", "-", *python("call('gpt-4o')"), env=slow)
    assert json.loads(done.stdout)["estimated_cost_usd"] == 2.5


def test_a_shutdown_that_cannot_wait_for_the_child_keeps_the_record_and_says_so(upstream, tmp_path):
    upstream.script = answer(response(chat_body(model="gpt-4o", usage=MILLION_IN)))
    with serve(upstream.url, env=child_that_first_runs("time.sleep(60)", tmp_path)) as sidecar:
        sidecar.call(CHAT, {})
        [child] = eventually(lambda: children(sidecar))
        assert sidecar.stop() == 0
        os.kill(child, signal.SIGKILL)
        assert [record["input_tokens"] for record in sidecar.records()] == [1_000_000]
        assert "some of the last calls have no cost" in sidecar.stderr()


def test_a_child_that_cannot_start_costs_the_price_and_no_record(upstream):
    with serve(upstream.url, command=with_settings("_COMMAND = ('/absent',)")) as sidecar:
        assert cost_of_a_call(sidecar, upstream, "gpt-4o") is None
        eventually(lambda: "cannot search the price list (FileNotFoundError)" in sidecar.stderr())


def test_what_python_prints_as_it_starts_does_no_harm(upstream, tmp_path):
    with serve(upstream.url, env=child_that_first_runs("print('Hello')", tmp_path)) as sidecar:
        assert cost_of_a_call(sidecar, upstream, "gpt-4o") == 2.5


def test_the_child_imports_nothing_from_the_working_directory(upstream, tmp_path):
    (tmp_path / "pickle.py").write_text("raise SystemExit")
    with serve(upstream.url, command=[Path(sys.executable).with_name("whystop")], cwd=tmp_path) as sidecar:
        assert cost_of_a_call(sidecar, upstream, "gpt-4o") == 2.5
