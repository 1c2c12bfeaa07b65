"""Starts the proxies that the benchmark compares, all on one core, and reads what they use."""

import json
import os
import re
import secrets
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import trustme
from yarl import URL

KEY = "sk-" + secrets.token_hex(24)

_CORES = sorted(os.sched_getaffinity(0))
PROXY_CORE, OTHER_CORES = _CORES[-1:], _CORES[:-1] or _CORES
_LITELLM_LOCAL = ("ANTHROPIC_BETA_HEADERS", "AUTOROUTER_PRESETS", "BLOG_POSTS", "MODEL_COST_MAP", "POLICY_TEMPLATES")
_NGINX = """
daemon off; master_process off; pid {folder}/nginx.pid; error_log stderr;
events {{}}
http {{
  access_log off; client_max_body_size 0; keepalive_requests 1000000;
  client_body_temp_path {folder}; proxy_temp_path {folder};
  fastcgi_temp_path {folder}; uwsgi_temp_path {folder}; scgi_temp_path {folder};
  upstream llm {{ server 127.0.0.1:{upstream}; keepalive 256; keepalive_requests 1000000; }}
  server {{
    listen 127.0.0.1:{port};
    location / {{
      proxy_pass {scheme}://llm; proxy_http_version 1.1; proxy_set_header Connection "";
      proxy_buffering off; proxy_request_buffering off;
    }}
  }}
}}
"""


@dataclass(frozen=True)
class Server:
    url: str
    pid: int
    start_seconds: float
    idle_megabytes: float
    slow: bool = False  # gets fewer calls and only the main workloads, and may re-encode the replies

    def cpu_seconds(self) -> float:
        threads = Path(f"/proc/{self.pid}/task").glob("*/schedstat")
        return sum(int(thread.read_text().split()[0]) for thread in threads) / 1e9


def megabytes(pid: int, field: str) -> float:
    return int(re.findall(rf"{field}:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[0]) * 1024 / 1e6


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])


@contextmanager
def started(command: list[str], port: int, folder: Path, cores: list[int], **env: str) -> Iterator[Server]:
    log, began = folder / f"{port}.log", time.monotonic()
    with log.open("w") as output:
        process = subprocess.Popen(
            ["taskset", "--cpu-list", ",".join(map(str, cores)), *command],
            stdout=output,
            stderr=output,
            env={**os.environ, "no_proxy": "*", **env},
        )
    try:
        while not _is_open(port):
            if process.poll() is not None or time.monotonic() - began > 120:
                sys.exit(f"{command[0]} did not start: {log.read_text()[-500:]}")
            time.sleep(0.005)
        yield Server(f"http://127.0.0.1:{port}", process.pid, time.monotonic() - began, megabytes(process.pid, "VmRSS"))
        if complaint := re.search(r"^whystop: .*", log.read_text(), re.MULTILINE):
            sys.exit(f"the figures above do not count, as work was dropped: {complaint[0]}")
    finally:
        process.kill()
        process.wait()


def _is_open(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def start_upstream(stack: ExitStack, folder: Path, *, tls: bool) -> Server:
    """With `tls`, whatever starts later trusts its certificate."""
    port = free_port()
    command = [sys.executable, "-m", "benchmarks.upstream", str(port)]
    if tls:
        authority = trustme.CA()
        authority.cert_pem.write_to_path(folder / "ca.pem")
        authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(folder / "upstream.pem")
        os.environ["SSL_CERT_FILE"] = str(folder / "ca.pem")
        command.append(str(folder / "upstream.pem"))
    upstream = stack.enter_context(started(command, port, folder, OTHER_CORES))
    return replace(upstream, url=upstream.url.replace("http", "https")) if tls else upstream


def start_all(stack: ExitStack, folder: Path, upstream: str, litellm: str | None) -> dict[str, Server]:
    def start(*command: object, **env: str) -> Server:
        """`{port}` in an argument stands for a free port."""
        arguments = [str(part).replace("{port}", str(ports[-1])) for part in command]
        server = stack.enter_context(started(arguments, ports[-1], folder, PROXY_CORE, **env))
        ports.append(free_port())
        return server

    ports, url = [free_port()], URL(upstream)
    (config := folder / "nginx.conf").write_text(
        _NGINX.format(folder=folder, scheme=url.scheme, upstream=url.port, port=ports[0])
    )
    whystop = [sys.executable, "-m", "whystop", "serve", "--upstream", upstream]
    whystop += ["--listen", "127.0.0.1:{port}", "--admin-listen", "127.0.0.1:0"]
    collector = {
        "OTEL_EXPORTER_OTLP_ENDPOINT": upstream,
        "OTEL_EXPORTER_OTLP_CERTIFICATE": os.getenv("SSL_CERT_FILE", ""),
    }
    servers = {
        "nginx": start("nginx", "-c", config),
        "Bare aiohttp": start(sys.executable, "-m", "benchmarks.bare", "{port}", upstream),
        "whystop": start(*whystop),
        "With spans": start(*whystop, **collector),
    }
    if litellm:
        parameters = {"model": "openai/gpt-4o", "api_base": upstream, "api_key": KEY}
        models = [{"model_name": "gpt-4o", "litellm_params": parameters}]
        settings = {"model_list": models, "litellm_settings": {"callbacks": ["prometheus"], "telemetry": False}}
        (config := folder / "litellm.yaml").write_text(json.dumps(settings))
        env = {f"LITELLM_LOCAL_{name}": "True" for name in _LITELLM_LOCAL}
        env |= {"LITELLM_LOG": "ERROR", "LITELLM_MASTER_KEY": KEY, "OPENAI_API_BASE": upstream, "OPENAI_API_KEY": KEY}
        server = replace(
            start(litellm, "--config", config, "--host", "127.0.0.1", "--port", "{port}", **env), slow=True
        )
        servers |= {"LiteLLM": server, "LiteLLM pass-through": replace(server, url=f"{server.url}/openai_passthrough")}
    return servers
