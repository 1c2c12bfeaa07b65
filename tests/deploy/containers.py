"""Runs what a container would, as a local process on free loopback ports."""

import os
import re
import socket
import subprocess
import sys
from collections import defaultdict
from contextlib import contextmanager
from pathlib import Path

from tests.rig.process import WHYSTOP, running
from tests.rig.programs import require
from tools.ports import reserved_port

ROOT = Path(__file__).parents[2]
DEPLOY = ROOT / "deploy"
CHART = DEPLOY / "helm/whystop"
IMAGE_ENV = dict(re.findall(r"\b(WHYSTOP_\w+)=(\S+)", (ROOT / "Dockerfile").read_text()))


class Network:
    """Gives each port that a manifest names a free one on loopback."""

    def __init__(self):
        self.ports = defaultdict(reserved_port)

    def url(self, port):
        return f"http://127.0.0.1:{self.ports[int(port)]}"

    def listens(self, port):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.ports[port])) == 0

    def local(self, text):
        return re.sub(r"(?:0\.0\.0\.0|127\.0\.0\.1):(\d+)", lambda m: f"127.0.0.1:{self.ports[int(m[1])]}", text)

    def env(self, env):
        return {name: self.local(value) for name, value in (IMAGE_ENV | env).items()}

    def whystop(self, arguments, env):
        """A sidecar, once it listens."""
        return running(*map(self.local, arguments), env=self.env(env))

    @contextmanager
    def process(self, command, env):
        program, *arguments = command
        own = {"whystop": WHYSTOP, "python": [sys.executable]}.get(program) or [require(program)]
        with subprocess.Popen([*own, *map(self.local, arguments)], env=os.environ | self.env(env)) as process:
            try:
                yield process
            finally:
                process.kill()


def documented(first_words):
    """The YAML example in the docs whose first comment starts with those words."""
    [example] = re.findall(rf"```yaml\n(# {first_words}.*?)```", (ROOT / "docs/deployment.md").read_text(), re.S)
    return example
