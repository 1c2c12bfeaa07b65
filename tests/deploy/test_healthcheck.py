import os
import subprocess
import sys

from tests.deploy.containers import DEPLOY, Network
from tests.rig.upstream import scripted


def test_the_health_check_follows_the_sidecar_and_ignores_an_http_proxy():
    network = Network()
    with scripted() as elsewhere:

        def check():
            env = os.environ | network.env({}) | {"http_proxy": elsewhere.url}
            command = [sys.executable, DEPLOY / "healthcheck.py"]
            return subprocess.run(command, env=env, capture_output=True, text=True, timeout=60)

        with network.whystop(["serve", "--upstream", "http://127.0.0.1:8485"], {}):
            assert check().returncode == 0
        stopped = check()
        assert stopped.returncode == 1
        assert "refused" in stopped.stderr
        assert not elsewhere.calls
