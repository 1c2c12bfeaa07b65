"""The price list lives in a child process, which is there only while it is needed."""

import os
import signal
import sys
from pathlib import Path

import pytest

from tests.rig.process import patched, serve
from tests.rig.programs import eventually
from tests.rig.upstream import CHAT, answer, chat_body, response, scripted

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="it finds the child in /proc")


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


def cost_of_a_call(sidecar, upstream, model):
    usage = {"prompt_tokens": 1_000_000, "completion_tokens": 0}
    upstream.script = answer(response(chat_body(model=model, usage=usage)))
    with sidecar.recording() as records:
        sidecar.call(CHAT, {"model": model})
    return records[0].get("estimated_cost_usd")


def test_the_child_ends_when_idle_and_another_serves_the_next_new_model(upstream):
    brief = patched("from whystop.telemetry import price_process; price_process._IDLE_SECONDS = 0.05")
    with serve(upstream.url, command=brief) as sidecar:
        for model, dollars in (("gpt-4o", 2.5), ("gpt-4o-mini", 0.15)):
            assert cost_of_a_call(sidecar, upstream, model) == dollars
            eventually(lambda: not children(sidecar))
        assert "pydantic_core" not in Path(f"/proc/{sidecar.process.pid}/maps").read_text()


def test_a_child_that_is_killed_costs_one_price_and_no_record(upstream):
    patient = "price_process._IDLE_SECONDS = 600; prices._RETRY_SECONDS = 0"
    with serve(
        upstream.url, command=patched(f"from whystop.telemetry import price_process, prices; {patient}")
    ) as sidecar:
        assert cost_of_a_call(sidecar, upstream, "gpt-4o") == 2.5
        [child] = children(sidecar)
        os.kill(child, signal.SIGKILL)
        assert cost_of_a_call(sidecar, upstream, "gpt-4o-mini") is None
        assert cost_of_a_call(sidecar, upstream, "gpt-4o-mini") == 0.15
        eventually(lambda: "cannot search the price list" in sidecar.stderr())


def test_the_child_imports_nothing_from_the_working_directory(upstream, tmp_path):
    (tmp_path / "pickle.py").write_text("raise SystemExit")
    with serve(upstream.url, command=[Path(sys.executable).with_name("whystop")], cwd=tmp_path) as sidecar:
        assert cost_of_a_call(sidecar, upstream, "gpt-4o") == 2.5
