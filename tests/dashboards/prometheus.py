"""A real Prometheus on a free loopback port."""

import json
import subprocess
import time
import urllib.error
import urllib.request
from contextlib import contextmanager
from dataclasses import dataclass
from urllib.parse import urlencode, urlsplit

from tests.rig.programs import eventually, free_port, require


@dataclass
class Prometheus:
    url: str

    def api(self, path, **parameters):
        try:
            with urllib.request.urlopen(f"{self.url}/api/v1/{path}?{urlencode(parameters)}", timeout=30) as response:
                return json.load(response)["data"]
        except urllib.error.HTTPError as error:
            raise AssertionError(f"{error.read().decode()}\n{parameters}") from None

    def table(self, query, *labels):
        """The values of an instant query, by the given labels."""
        rows = self.api("query", query=query)["result"]
        return {tuple(row["metric"][label] for label in labels): float(row["value"][1]) for row in rows}

    def value(self, query):
        return self.table(query).get(())

    def values(self, query):
        return [float(row["value"][1]) for row in self.api("query", query=query)["result"]]

    def points(self, query, step):
        """Every value of a range query over the last hour."""
        now = time.time()
        lines = self.api("query_range", query=query, start=now - 3600, end=now, step=step)["result"]
        return [float(value) for line in lines for _, value in line["values"]]

    def is_ready(self):
        try:
            with urllib.request.urlopen(f"{self.url}/-/ready", timeout=30):
                return True
        except OSError:
            return False


@contextmanager
def scraping(folder, job, sidecars, *, labels=(), rule_files=()):
    program = require("prometheus")
    targets = [{"targets": [urlsplit(sidecar.admin_url).netloc for sidecar in sidecars], "labels": dict(labels)}]
    config = {
        "global": {"scrape_interval": "1s", "evaluation_interval": "1s"},
        "rule_files": [str(path) for path in rule_files],
        "scrape_configs": [{"job_name": job, "static_configs": targets}],
    }
    (folder / "prometheus.yaml").write_text(json.dumps(config))
    address = f"127.0.0.1:{free_port()}"
    flags = ["--config.file=prometheus.yaml", f"--web.listen-address={address}", "--enable-feature=exemplar-storage"]
    process = subprocess.Popen([program, *flags, "--storage.tsdb.path=data", "--log.level=warn"], cwd=folder)
    try:
        prometheus = Prometheus(f"http://{address}")
        eventually(lambda: process.poll() is not None or prometheus.is_ready())
        assert process.poll() is None
        yield prometheus
    finally:
        process.kill()
        process.wait()
