"""The quick part of `make clients`."""

import subprocess
import sys
from pathlib import Path

import pytest

from tests.clients.catalogue import NODE_MODULES
from tests.clients.matrix import Outcome, faults_of
from tests.clients.stand_in import Received
from tests.rig.programs import require

ROOT = Path(__file__).parents[2]


@pytest.mark.parametrize("name", ["bedrock", "gemini-live", "node-azure", "node-env-file", "ai-sdk-anthropic"])
def test_a_client_does_the_same_under_whystop_and_is_recorded(name):
    if subprocess.run([require("unshare"), "--net", "--mount", "--map-root-user", "true"]).returncode:
        pytest.skip("no network namespace can be made here")
    if not NODE_MODULES.exists():
        pytest.skip("needs `make .tools/clients/.sdks`")
    command = [sys.executable, "-m", "tests.clients.matrix", "--python", sys.executable, name]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, timeout=170)
    assert done.returncode == 0, done.stdout + done.stderr


def outcome(key="own", date="1", records=("end_turn",)):
    request = Received("POST a.test/chat", {}, {"authorization": key, "date": date}, [{"model": "m"}], calls=1)
    return Outcome(0, "", "", [request], [{"reason": reason} for reason in records])


def test_the_comparison_sees_a_changed_request_and_a_missed_call():
    before, after = outcome(), outcome(date="3")
    assert not faults_of(outcome(date="2"), before, after)
    assert "authorization: 'own' became 'other'" in faults_of(outcome(key="other"), before, after)[0]
    assert faults_of(outcome(records=()), before, after)[0] == "1 calls were recorded as []"
