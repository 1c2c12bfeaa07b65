"""Envoy, set up to do a part of whystop's job for OpenAI Chat.

It reads the model and the limit from each request, and the model, the tokens and the stop value from each answer. It
then writes a JSON log line, and moves three counters and a histogram.
"""

from pathlib import Path
from typing import Any

from yarl import URL

Json = dict[str, Any]

_ASKED = {"model": ("STRING", "model"), "max_tokens": ("NUMBER", "max_tokens")}
_ANSWERED = {
    "response_model": ("STRING", "model"),
    "input_tokens": ("NUMBER", "usage.prompt_tokens"),
    "output_tokens": ("NUMBER", "usage.completion_tokens"),
}
# Envoy's JSON filters cannot look inside an array, which is where the stop value is.
_FIND_THE_STOP = """
function envoy_on_response(response)
  local reason, overlap = nil, ""
  for chunk in response:bodyChunks() do
    local text = overlap .. chunk:getBytes(0, chunk:length())
    local _, quote = text:find('"finish_reason":"', 1, true)
    if quote then reason = text:match('^([^"]*)"', quote + 1) or reason end
    overlap = text:sub(-64)
  end
  if reason then response:streamInfo():dynamicMetadata():set("llm", "finish_reason", reason) end
end
"""


def _typed(kind: str, **fields: Any) -> Json:
    return {"@type": f"type.googleapis.com/envoy.extensions.{kind}", **fields}


def _extension(kind: str, **fields: Any) -> Json:
    return {"name": kind, "typed_config": _typed(kind, **fields)}


def _loopback(port: int | None) -> Json:
    return {"socket_address": {"address": "127.0.0.1", "port_value": port}}


def _value_of(name: str) -> str:
    return f"%DYNAMIC_METADATA(llm:{name})%"


def _rules(fields: dict[str, tuple[str, str]]) -> list[Json]:
    return [
        {
            "selectors": [{"key": key} for key in path.split(".")],
            "on_present": {"metadata_namespace": "llm", "key": name, "type": kind},
        }
        for name, (kind, path) in fields.items()
    ]


def _filters() -> list[Json]:
    model, *tokens = _rules(_ANSWERED)
    event_rules = [{"rule": model, "stop_processing_after_matches": 1}, *({"rule": rule} for rule in tokens)]
    event_parser = _extension("content_parsers.json.v3.JsonContentParser", rules=event_rules)
    return [
        _extension("filters.http.lua.v3.Lua", default_source_code={"inline_string": _FIND_THE_STOP}),
        _extension(
            "filters.http.json_to_metadata.v3.JsonToMetadata",
            request_rules={"rules": _rules(_ASKED)},
            response_rules={"rules": _rules(_ANSWERED)},
        ),
        _extension("filters.http.sse_to_metadata.v3.SseToMetadata", response_rules={"content_parser": event_parser}),
        _extension("filters.http.router.v3.Router"),
    ]


def _outputs() -> list[Json]:
    def series(name: str, *more_tags: str) -> Json:
        tags = [{"name": tag, "value_format": _value_of(tag)} for tag in ("response_model", *more_tags)]
        return {"name": name, "tags": tags}

    line = {"time": "%START_TIME%", "status": "%RESPONSE_CODE%", "ms": "%DURATION%", "id": "%RESP(x-request-id)%"}
    line |= {name: _value_of(name) for name in (*_ASKED, *_ANSWERED, "finish_reason")}
    counters = [
        {"stat": series("stops", "finish_reason"), "value_fixed": 1},
        *({"stat": series(name), "value_format": _value_of(name)} for name in ("input_tokens", "output_tokens")),
    ]
    duration = {"stat": series("duration"), "unit": "Milliseconds", "value_format": "%DURATION%"}
    return [
        _extension("access_loggers.stream.v3.StdoutAccessLog", log_format={"json_format": line}),
        _extension("access_loggers.stats.v3.Config", stat_prefix="llm", counters=counters, histograms=[duration]),
    ]


def configuration(port: int, upstream: URL, authority: Path) -> Json:
    route = {"match": {"prefix": "/"}, "route": {"cluster": "llm", "timeout": "0s"}}
    http = _extension(
        "filters.network.http_connection_manager.v3.HttpConnectionManager",
        stat_prefix="clients",
        generate_request_id=False,
        route_config={"virtual_hosts": [{"name": "any", "domains": ["*"], "routes": [route]}]},
        http_filters=_filters(),
        access_log=_outputs(),
    )
    endpoints = [{"lb_endpoints": [{"endpoint": {"address": _loopback(upstream.port)}}]}]
    cluster: Json = {"name": "llm", "load_assignment": {"cluster_name": "llm", "endpoints": endpoints}}
    if upstream.scheme == "https":
        cluster["transport_socket"] = _extension(
            "transport_sockets.tls.v3.UpstreamTlsContext",
            common_tls_context={"validation_context": {"trusted_ca": {"filename": str(authority)}}},
        )
    listener = {"address": _loopback(port), "filter_chains": [{"filters": [http]}]}
    return {"static_resources": {"listeners": [listener], "clusters": [cluster]}}
