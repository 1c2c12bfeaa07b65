"""The proxies that the benchmark compares, and how each is set up. `make bench` installs the others in .tools."""

import json
import secrets
import sys
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

from yarl import URL

from benchmarks import envoy
from benchmarks.servers import Bench, Server, module

KEY = "sk-" + secrets.token_hex(24)

_COMPILED = Path(__file__).parents[1] / ".tools/compiled/bin"
_LITELLM = Path(__file__).parents[1] / ".tools/litellm/bin/litellm"
_LITELLM_LOCAL = ("ANTHROPIC_BETA_HEADERS", "AUTOROUTER_PRESETS", "BLOG_POSTS", "MODEL_COST_MAP", "POLICY_TEMPLATES")
_NGINX = """
daemon off; master_process off; pid {folder}/nginx.pid; error_log stderr;
events {{}}
http {{
  access_log off; client_max_body_size 0; keepalive_requests 1000000;
  client_body_temp_path {folder}; proxy_temp_path {folder};
  fastcgi_temp_path {folder}; uwsgi_temp_path {folder}; scgi_temp_path {folder};
  upstream llm {{ server 127.0.0.1:{upstream.port}; keepalive 256; keepalive_requests 1000000; }}
  server {{
    listen 127.0.0.1:{port};
    proxy_http_version 1.1; proxy_buffering off; proxy_request_buffering off;
    location / {{ proxy_pass {upstream.scheme}://llm; proxy_set_header Connection ""; }}
    location /v1/realtime {{
      proxy_pass {upstream.scheme}://llm; proxy_set_header Connection upgrade; proxy_set_header Upgrade websocket;
    }}
  }}
}}
"""
_TENSORZERO = """
gateway = {{ observability.enabled = false, disable_pseudonymous_usage_analytics = true }}
[models.gpt-4o]
routing = ["llm"]
providers.llm = {{ type = "openai", model_name = "gpt-4o", api_base = "{upstream}/v1/" }}
"""
# Its package holds the gateway as a library, which picks a port by itself. Ours only shows that it is ready.
_TENSORZERO_LAUNCHER = """
import signal, socket, sys
from tensorzero.tensorzero import _start_http_gateway as start
no_databases = dict.fromkeys(["clickhouse_url", "postgres_url", "valkey_url"])
gateway = start(config_file=sys.argv[1], async_setup=False, **no_databases)
with open("tensorzero.url", "w") as file:
    file.write(gateway.base_url)
with socket.create_server(("127.0.0.1", int(sys.argv[2]))):
    signal.pause()
"""
# The command of `whystop run`. It hands its variables to the benchmark, and ends when whystop does.
_COMMAND = """
import json, os, socket, sys, time
with open("variables.json", "w") as file:
    json.dump([os.environ["HTTPS_PROXY"], os.environ["SSL_CERT_FILE"]], file)
whystop = os.getppid()
with socket.create_server(("127.0.0.1", int(sys.argv[1]))):
    while os.getppid() == whystop:
        time.sleep(1)
"""
_NEMO_PLUGINS = """
version = 1
[[components]]
kind = "observability"
enabled = true
config.version = 4
config.atof.enabled = true
config.atof.sinks = [{{ type = "file", mode = "append", output_directory = "{folder}", filename = "nemo.jsonl" }}]
"""


def nginx(bench: Bench) -> Server:
    text = _NGINX.format(folder=bench.folder, upstream=URL(bench.upstream.url), port=bench.port)
    return bench.start("nginx", "-c", bench.write("nginx.conf", text))


def whystop(bench: Bench, **env: str) -> Server:
    addresses = ("--listen", f"127.0.0.1:{bench.port}", "--admin-listen", "127.0.0.1:0")
    server = bench.start(*module("whystop"), "serve", "--upstream", bench.upstream.url, *addresses, env=env)
    return replace(server, proof='"estimated_cost_usd"')


def _with_spans(bench: Bench) -> Server:
    collector = {"ENDPOINT": bench.upstream.url, "CERTIFICATE": str(bench.authority)}
    server = whystop(bench, **{f"OTEL_EXPORTER_OTLP_{name}": value for name, value in collector.items()})
    return replace(server, settle_seconds=1.2, proof='"span_id"')


def _run(bench: Bench, option: str) -> Server:
    command = (sys.executable, "-c", _COMMAND, bench.port)
    server = bench.start(*module("whystop"), "run", option, URL(bench.upstream.url).authority, "--", *command)
    proxy, trust = json.loads((bench.folder / "variables.json").read_text())
    return replace(server, url=bench.upstream.url, proxy=proxy, trust=trust, takes_any_call=False)


def _bare(bench: Bench) -> Server:
    return replace(bench.start(*module("benchmarks.bare"), bench.port, bench.upstream.url), takes_any_call=False)


def _envoy(bench: Bench) -> Server:
    settings = envoy.configuration(bench.port, URL(bench.upstream.url), bench.authority)
    options = ("--concurrency", 1, "--disable-hot-restart", "--log-level", "warn", "--file-flush-interval-msec", 1000)
    server = bench.start(_COMPILED / "envoy", "-c", bench.write("envoy.json", json.dumps(settings)), *options)
    return replace(server, takes_any_call=False, proof='"finish_reason":"stop"')


def _gateway(server: Server, share: int) -> Server:
    """One that decodes each answer and encodes it again."""
    return replace(server, relays_unchanged=False, takes_any_call=False, share=share)


def _tensorzero(bench: Bench) -> Server:
    settings = bench.write("tensorzero.toml", _TENSORZERO.format(upstream=bench.upstream.url))
    launch = (_COMPILED / "python", "-c", _TENSORZERO_LAUNCHER)
    server = bench.start(*launch, settings, bench.port, env={"OPENAI_API_KEY": KEY})
    url = URL((bench.folder / "tensorzero.url").read_text()).origin() / "openai"
    return _gateway(replace(server, url=str(url), model="tensorzero::model_name::gpt-4o"), share=4)


def _ferro(bench: Bench) -> Server:
    targets = [{"virtual_key": "openai", "models": ["gpt-4o"]}]
    settings = {"apiVersion": "v1", "strategy": {"mode": "single"}, "targets": targets}
    env = {
        "GATEWAY_CONFIG": str(bench.write("ferro.yaml", json.dumps(settings))),
        "PORT": str(bench.port),
        "MASTER_KEY": KEY,
        "OPENAI_API_KEY": KEY,
        "OPENAI_BASE_URL": f"{bench.upstream.url}/v1",
        "FERRO_MODEL_CATALOG_TIMEOUT": "0",
        "RATE_LIMIT_RPS": "0",
    }
    return _gateway(bench.start(_COMPILED / "ferrogw", "serve", env=env), share=4)


def _nemo(bench: Bench) -> Server:
    bench.write("plugins.toml", _NEMO_PLUGINS.format(folder=bench.folder))  # it is found beside the settings
    options = ("--config", bench.write("config.toml", ""), "--bind", f"127.0.0.1:{bench.port}")
    server = bench.start(_COMPILED / "nemo-relay", *options, "--openai-base-url", f"{bench.upstream.url}/v1")
    return _gateway(server, share=4)


def _litellm(bench: Bench) -> Server:
    upstream = bench.upstream.url
    parameters = {"model": "openai/gpt-4o", "api_base": upstream, "api_key": KEY}
    models = [{"model_name": "gpt-4o", "litellm_params": parameters}]
    settings = {"model_list": models, "litellm_settings": {"callbacks": ["prometheus"], "telemetry": False}}
    env = {f"LITELLM_LOCAL_{name}": "True" for name in _LITELLM_LOCAL}
    env |= {"LITELLM_LOG": "ERROR", "LITELLM_MASTER_KEY": KEY, "OPENAI_API_BASE": upstream, "OPENAI_API_KEY": KEY}
    options = ("--config", bench.write("litellm.yaml", json.dumps(settings)), "--host", "127.0.0.1")
    return _gateway(bench.start(_LITELLM, *options, "--port", bench.port, env=env), share=16)


def _litellm_pass_through(bench: Bench) -> Server:
    server = _litellm(bench)
    return replace(server, url=f"{server.url}/openai_passthrough")


CONTENDERS: dict[str, Callable[[Bench], Server]] = {
    "nginx": nginx,
    "Bare aiohttp": _bare,
    "whystop": whystop,
    "whystop with spans": _with_spans,
    "whystop run": partial(_run, option="--watch"),
    "whystop run, unread tunnel": partial(_run, option="--no-watch"),
    "Envoy": _envoy,
    "TensorZero": _tensorzero,
    "Ferro": _ferro,
    "NeMo Relay": _nemo,
    "LiteLLM": _litellm,
    "LiteLLM pass-through": _litellm_pass_through,
}
