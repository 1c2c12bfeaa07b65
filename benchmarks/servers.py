"""Starts programs on cores of their own, and reads what they use."""

import ctypes
import os
import re
import socket
import subprocess
import sys
import time
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path

import trustme
from yarl import URL

from tools.ports import reserved_port

_CORES = sorted(os.sched_getaffinity(0))
PROXY_CORE, OTHER_CORES = _CORES[-1:], _CORES[:-1] or _CORES


@dataclass(frozen=True)
class Server:
    url: str
    pid: int
    start_seconds: float
    log: Path
    proxy: str | None = None  # if it is the client's HTTP proxy, and `url` is the upstream's
    trust: str | None = None  # a file of certificates that the client then needs
    model: str = "gpt-4o"  # its name for the upstream's model
    relays_unchanged: bool = True
    takes_any_call: bool = True  # or else it gets only the main workloads
    share: int = 1  # a slow one gets this many times fewer calls
    settle_seconds: float = 0.2  # for queued log lines and spans, which are part of the cost
    proof: str = ""  # its log holds this if it has read the answers

    def cpu_seconds(self) -> float:
        """Of all its threads, also those that have ended."""
        clock = ctypes.c_int()
        if ctypes.CDLL(None).clock_getcpuclockid(self.pid, ctypes.byref(clock)):
            sys.exit(f"{self.url} has ended: {self.log.read_text()[-500:]}")
        return time.clock_gettime(clock.value)

    def megabytes(self, field: str) -> float:
        return int(re.findall(rf"{field}:\s+(\d+)", Path(f"/proc/{self.pid}/status").read_text())[0]) * 1024 / 1e6

    def check_log(self) -> None:
        log = self.log.read_text(errors="replace")
        if complaint := re.search(r"^whystop: .*", log, re.MULTILINE):
            sys.exit(f"the figures do not count, as work was dropped: {complaint[0]}")
        if self.proof not in log:
            sys.exit(f"the figures do not count, as {self.url} never logged {self.proof}")


class Bench:
    """An upstream, and a folder for the programs in front of it. All of them end when `stack` closes."""

    def __init__(self, stack: ExitStack, folder: Path, *, tls: bool) -> None:
        self.folder = folder
        self.authority = folder / "ca.pem"
        self.port = reserved_port()  # for the next program
        self._stack = stack
        authority = trustme.CA()
        authority.cert_pem.write_to_path(self.authority)
        authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(folder / "upstream.pem")
        os.environ["SSL_CERT_FILE"] = str(self.authority)
        certificate = [folder / "upstream.pem"] if tls else []
        upstream = self.start(*module("benchmarks.upstream"), self.port, *certificate, cores=OTHER_CORES)
        self.upstream = replace(upstream, url=str(URL(upstream.url).with_scheme("https" if tls else "http")))

    def write(self, name: str, text: str) -> Path:
        (file := self.folder / name).write_text(text)
        return file

    def start(self, *command: object, cores: list[int] = PROXY_CORE, env: dict[str, str] | None = None) -> Server:
        """Waits until the program listens on `port`."""
        port, log, began = self.port, self.folder / f"{self.port}.log", time.monotonic()
        with log.open("w") as output:
            process = subprocess.Popen(
                ["taskset", "--cpu-list", ",".join(map(str, cores)), *map(str, command)],
                stdout=output,
                stderr=output,
                cwd=self.folder,
                env={**os.environ, "no_proxy": "*", "PYTHONPATH": str(Path(__file__).parents[1]), **(env or {})},
            )
        self._stack.callback(process.wait)
        self._stack.callback(process.kill)
        while not _is_open(port):
            if process.poll() is not None or time.monotonic() - began > 120:
                sys.exit(f"{command[0]} did not start: {log.read_text()[-500:]}")
            time.sleep(0.005)
        self.port = reserved_port()
        return Server(f"http://127.0.0.1:{port}", process.pid, time.monotonic() - began, log)


def module(name: str) -> list[str]:
    return [sys.executable, "-m", name]


def _is_open(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
