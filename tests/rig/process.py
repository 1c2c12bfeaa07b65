"""A real whystop process on free loopback ports."""

import http.client
import json
import os
import re
import subprocess
import sys
import tempfile
import urllib.request
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

from prometheus_client.parser import text_string_to_metric_families

from tests.rig.programs import eventually

WHYSTOP = [sys.executable, "-m", "whystop"]
FREE_PORTS = ["--listen", "127.0.0.1:0", "--admin-listen", "127.0.0.1:0"]


@dataclass
class Answer:
    status: int
    headers: http.client.HTTPMessage
    body: bytes
    clean: bool  # whether the response had a proper end


@dataclass
class Sidecar:
    process: subprocess.Popen
    folder: Path
    url: str = ""
    admin_url: str = ""

    @property
    def address(self):
        parts = urlsplit(self.url)
        return parts.hostname, parts.port

    def call(self, path, body=b"", headers=(), method="POST"):
        body = json.dumps(body).encode() if isinstance(body, dict) else body
        connection = http.client.HTTPConnection(*self.address, timeout=60)
        try:
            connection.request(method, path, body or None, dict(headers))
            response = connection.getresponse()
            try:
                return Answer(response.status, response.headers, response.read(), True)
            except http.client.IncompleteRead as cut:
                return Answer(response.status, response.headers, cut.partial, False)
        finally:
            connection.close()

    def admin(self, path, headers=()):
        request = urllib.request.Request(self.admin_url + path, headers=dict(headers))
        with urllib.request.urlopen(request, timeout=60) as response:
            return response.read().decode()

    def samples(self, name):
        families = text_string_to_metric_families(self.admin("/metrics"))
        return [sample for family in families for sample in family.samples if sample.name == name]

    def total(self, name, **labels):
        return sum(sample.value for sample in self.samples(name) if labels.items() <= sample.labels.items())

    def stdout(self):
        return (self.folder / "stdout").read_text()

    def stderr(self):
        return (self.folder / "stderr").read_text()

    def records(self, at_least=0):
        eventually(lambda: self.stdout().count("\n") >= at_least)
        return [json.loads(line) for line in self.stdout().split("\n")[:-1]]

    @contextmanager
    def recording(self, count=1, *, open_calls=0):
        """Gives a list that, after the block, holds the `count` or more records that came during it."""
        eventually(lambda: self._has_caught_up(open_calls))
        before, new = len(self.records()), []
        yield new
        new += self.records(before + count)[before:]

    def _has_caught_up(self, open_calls):
        """A log line comes after its response, so that of an earlier call may still be on its way."""
        metrics = self.admin("/metrics")

        def total(name):
            return sum(map(float, re.findall(rf"^{name}\b.* (\S+)$", metrics, re.MULTILINE)))

        logged = sum(len(record.get("choices", [record])) for record in self.records())
        return total("whystop_requests_in_flight") <= open_calls and logged >= total("whystop_stop_reasons_total")

    def stop(self):
        """SIGTERM, which flushes every record. Returns the exit status."""
        self.process.terminate()
        return self.process.wait(60)


@contextmanager
def running(*arguments, env=(), command=WHYSTOP, **popen):
    """`whystop ARGUMENTS`, once it has said where it listens."""
    with tempfile.TemporaryDirectory() as name, open(f"{name}/stdout", "w") as out, open(f"{name}/stderr", "w") as err:
        options = {"stdout": out, "stderr": err, "env": {**os.environ, **dict(env)}, **popen}
        sidecar = Sidecar(subprocess.Popen([*command, *map(str, arguments)], **options), Path(name))
        try:
            eventually(lambda: "/metrics" in sidecar.stderr() or sidecar.process.poll() is not None)
            assert sidecar.process.poll() is None, sidecar.stderr()
            sidecar.url = re.search(r"(?:listening on|curl) (https?://[^/\s]+\d)", sidecar.stderr())[1]
            sidecar.admin_url = re.search(r"(http://\S+)/metrics", sidecar.stderr())[1]
            yield sidecar
        finally:
            sidecar.process.kill()
            sidecar.process.wait()


def serve(upstream_url, *flags, **options):
    """With None for the upstream, the flags must give routes: the built-in ones lead to real hosts."""
    assert upstream_url or {"--route", "--config"} & set(flags)
    return running("serve", *(["--upstream", upstream_url] if upstream_url else []), *FREE_PORTS, *flags, **options)


def running_demo(**options):
    return running("demo", *FREE_PORTS, "--mock-listen", "127.0.0.1:0", **options)


def patched(code):
    """A `command` that runs `code` and then whystop, to put a fault in."""
    return [sys.executable, "-c", f"{code}\nfrom whystop.cli import main\nmain()"]


def memory(pid, field="VmRSS"):
    """Bytes of resident memory; the peak with VmHWM. Linux only."""
    return int(re.search(rf"{field}:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) * 1024
