"""CPU for each call through whystop, beside nginx in the same run: python -m benchmarks.relay. Linux only."""

import argparse
import asyncio
import json
import os
import secrets
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from statistics import median

import aiohttp
import uvloop

from benchmarks.workloads import Workload, workloads

_CONCURRENCY = 16
_SETTLE_SECONDS = 1.2  # for queued log lines and spans, which are part of the cost
_KEY = "sk-" + secrets.token_hex(24)
_HEADERS = {"Content-Type": "application/json", "Authorization": f"Bearer {_KEY}"} | {
    f"x-stainless-{name}": "value" for name in ("lang", "os", "arch", "runtime", "runtime-version", "retry-count")
}
_NGINX = """
daemon off; master_process off; pid {folder}/nginx.pid; error_log stderr;
events {{}}
http {{
  access_log off; client_max_body_size 0; keepalive_requests 1000000;
  client_body_temp_path {folder}; proxy_temp_path {folder};
  upstream llm {{ server 127.0.0.1:{upstream}; keepalive 64; keepalive_requests 1000000; }}
  server {{
    listen 127.0.0.1:{port};
    location / {{
      proxy_pass http://llm; proxy_http_version 1.1; proxy_set_header Connection "";
      proxy_buffering off; proxy_request_buffering off; proxy_buffer_size 256k; proxy_buffers 4 256k;
      client_body_buffer_size 256k;
    }}
  }}
}}
"""


def _free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])


@contextmanager
def _started(command: list[str], port: int, log: Path, **env: str) -> Iterator[int]:
    """Gives the process id, once the port is open."""
    with log.open("w") as output:
        environment = {**os.environ, "no_proxy": "*", **env}
        process = subprocess.Popen(command, stdout=output, stderr=output, env=environment)
    try:
        for _ in range(600):
            with socket.socket() as probe:
                if probe.connect_ex(("127.0.0.1", port)) == 0:
                    break
            if process.poll() is not None:
                sys.exit(f"{command[0]} did not start: {log.read_text()[-500:]}")
            time.sleep(0.2)
        yield process.pid
    finally:
        process.kill()
        process.wait()


def _contenders(
    folder: Path, upstream: int, litellm: str | None
) -> Iterator[tuple[str, int, list[str], dict[str, str]]]:
    url = f"http://127.0.0.1:{upstream}"
    (folder / "nginx.conf").write_text(_NGINX.format(folder=folder, upstream=upstream, port=(port := _free_port())))
    yield "nginx", port, ["nginx", "-c", str(folder / "nginx.conf")], {}
    for name, env in (("whystop", {}), ("with spans", {"OTEL_EXPORTER_OTLP_ENDPOINT": url})):
        listeners = ["--listen", f"127.0.0.1:{(port := _free_port())}", "--admin-listen", "127.0.0.1:0"]
        yield name, port, [sys.executable, "-m", "sidecar", "serve", "--upstream", url, *listeners], env
    if litellm:
        model = {"model_name": "gpt-4o", "litellm_params": {"model": "openai/gpt-4o", "api_base": url, "api_key": "k"}}
        config = {"model_list": [model], "litellm_settings": {"callbacks": ["prometheus"], "telemetry": False}}
        (folder / "litellm.yaml").write_text(json.dumps(config))
        flags = ["--config", str(folder / "litellm.yaml"), "--host", "127.0.0.1", "--port", str(port := _free_port())]
        yield (
            "LiteLLM",
            port,
            [litellm, *flags],
            {"LITELLM_LOCAL_MODEL_COST_MAP": "True", "LITELLM_LOG": "ERROR", "LITELLM_MASTER_KEY": _KEY},
        )


def _cpu_seconds(pid: int) -> float:
    return sum(int(task.read_text().split()[0]) for task in Path(f"/proc/{pid}/task").glob("*/schedstat")) / 1e9


async def _load(session: aiohttp.ClientSession, port: int, workload: Workload, calls: int) -> None:
    async def caller() -> None:
        for _ in range(calls // _CONCURRENCY):
            url = f"http://127.0.0.1:{port}{workload.path}"
            async with session.post(url, data=workload.request, headers=_HEADERS) as response:
                await response.read()
                response.raise_for_status()

    await asyncio.gather(*[caller() for _ in range(_CONCURRENCY)])


async def _measure(upstream: int, proxies: dict[str, tuple[int, int]], rounds: int, only: str) -> None:
    print("| Workload | " + " | ".join(proxies) + " |\n|---|" + "---:|" * len(proxies))
    async with aiohttp.ClientSession(auto_decompress=False) as session:
        for title, workload in workloads().items():
            if only not in title:
                continue
            (await session.put(f"http://127.0.0.1:{upstream}/workload", data=title)).release()
            costs: dict[str, list[float]] = {name: [] for name in proxies}
            for warm in [False] + [True] * rounds:
                for name, (port, pid) in proxies.items():
                    if name == "LiteLLM" and "chat" not in workload.path:
                        continue  # it would translate the call
                    share = 1 if warm and name != "LiteLLM" else 16
                    calls = max(1, workload.calls // share // _CONCURRENCY) * _CONCURRENCY
                    before = _cpu_seconds(pid)
                    await _load(session, port, workload, calls)
                    await asyncio.sleep(_SETTLE_SECONDS)
                    costs[name] += [(_cpu_seconds(pid) - before) / calls] * warm
            cells = [
                f"{median(cost) * 1e6:,.0f} µs ({median(cost) / median(costs['nginx']):.1f}x)" if cost else "-"
                for cost in costs.values()
            ]
            print(f"| {title} | " + " | ".join(cells) + " |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3, help="the median is shown")
    parser.add_argument("--only", default="", metavar="TEXT", help="run the workloads whose title holds this")
    parser.add_argument("--litellm", metavar="PROGRAM", help="also measure this litellm, with its Prometheus callback")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as name, ExitStack() as stack:
        folder, upstream = Path(name), _free_port()
        command = [sys.executable, "-m", "benchmarks.upstream", str(upstream)]
        stack.enter_context(_started(command, upstream, folder / "upstream.log"))
        proxies = {
            title: (port, stack.enter_context(_started(command, port, folder / f"{title}.log", **env)))
            for title, port, command, env in _contenders(folder, upstream, arguments.litellm)
        }
        uvloop.run(_measure(upstream, proxies, arguments.rounds, arguments.only))


if __name__ == "__main__":
    main()
