"""A real Prometheus or VictoriaMetrics on a free loopback port."""

import json
import subprocess
import time
import urllib.error
import urllib.request
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

from tools.ports import reserved_port

# Each program's flags, less the address that ends them.
PROGRAMS = {
    "prometheus": (
        "--config.file=config.yaml",
        "--storage.tsdb.path=data",
        "--enable-feature=exemplar-storage",
        "--log.level=warn",
        "--web.listen-address",
    ),
    "victoria-metrics": (
        "-promscrape.config=config.yaml",
        "-storageDataPath=data",
        "-search.latencyOffset=1s",
        "-search.disableCache",
        "-loggerLevel=ERROR",
        "-httpListenAddr",
    ),
}


@dataclass
class Prometheus:
    """Any server with Prometheus' API."""

    url: str

    def api(self, path: str, **parameters: object) -> Any:
        try:
            with urllib.request.urlopen(f"{self.url}/api/v1/{path}?{urlencode(parameters)}", timeout=120) as response:
                return json.load(response)["data"]
        except urllib.error.HTTPError as error:
            raise AssertionError(f"{error.read().decode()}\n{parameters}") from None

    def table(self, query: str, *labels: str) -> dict[tuple[str, ...], float]:
        """The values of an instant query, by the given labels."""
        rows = self.api("query", query=query)["result"]
        return {tuple(row["metric"][label] for label in labels): float(row["value"][1]) for row in rows}

    def value(self, query: str) -> float | None:
        return self.table(query).get(())

    def values(self, query: str) -> list[float]:
        return [float(row["value"][1]) for row in self.api("query", query=query)["result"]]

    def points(self, query: str, step: int) -> list[float]:
        """Every value of a range query over the last ten minutes."""
        now = time.time()
        lines = self.api("query_range", query=query, start=now - 600, end=now, step=step)["result"]
        return [float(value) for line in lines for _, value in line["values"]]

    def is_ready(self) -> bool:
        try:
            with urllib.request.urlopen(f"{self.url}/-/ready", timeout=30):
                return True
        except OSError:
            return False


@contextmanager
def started(program: str, folder: Path, config: Mapping[str, object]) -> Iterator[tuple[Prometheus, int]]:
    """Gives the server and its process id. Its data is in `folder`."""
    folder.mkdir(exist_ok=True)
    (folder / "config.yaml").write_text(json.dumps(config))
    address = f"127.0.0.1:{reserved_port()}"
    *flags, listen = PROGRAMS[program]
    with subprocess.Popen([program, *flags, f"{listen}={address}"], cwd=folder) as process:
        try:
            server, deadline = Prometheus(f"http://{address}"), time.monotonic() + 60
            while not server.is_ready():
                if process.poll() is not None or time.monotonic() > deadline:
                    raise RuntimeError(f"{program} did not start")
                time.sleep(0.05)
            yield server, process.pid
        finally:
            process.kill()
