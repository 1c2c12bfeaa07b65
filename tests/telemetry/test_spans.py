import ssl
from concurrent.futures import ThreadPoolExecutor

import grpc
import pytest
import trustme
from opentelemetry.proto.collector.trace.v1 import trace_service_pb2, trace_service_pb2_grpc
from opentelemetry.proto.trace.v1.trace_pb2 import Span, Status

from tests.rig.client import STREAM_REQUEST
from tests.rig.collector import attributes_of, collecting, spans_in
from tests.rig.process import serve
from tests.rig.upstream import CHAT, answer, chat_body, chat_event, response, scripted
from whystop.telemetry.tracing import parent_of
from whystop.telemetry.variables import is_pushed

TRACE, PARENT = "4bf92f3577b34da6a3ce929d0e0e4736", "00f067aa0ba902b7"


def test_a_span_joins_the_callers_trace_and_is_flushed_on_exit():
    body = chat_body("length", id="c1", usage={"prompt_tokens": 5, "completion_tokens": 9})
    headers = {"traceparent": f"00-{TRACE}-{PARENT}-01", "tracestate": "a=b", "x-team": "search"}
    with collecting() as (env, exports), scripted(answer(response(body))) as upstream:
        flags = ["--route", f"gemini={upstream.url}", "--label-header", "team=x-team"]
        with serve(None, *flags, env={**env, "OTEL_BSP_SCHEDULE_DELAY": "600000"}) as sidecar:
            sidecar.call("/gemini" + CHAT, {"model": "asked", "max_tokens": 9}, headers)
            sidecar.call("/gemini/v1/embeddings", {})
            assert sidecar.stop() == 0
            [record] = sidecar.records()
    [span] = spans_in(exports)
    assert (span.name, span.kind, span.status.code) == ("chat asked", Span.SPAN_KIND_CLIENT, Status.STATUS_CODE_UNSET)
    assert (span.trace_id.hex(), span.parent_span_id.hex(), span.trace_state) == (TRACE, PARENT, "a=b")
    assert (record["trace_id"], record["span_id"]) == (TRACE, span.span_id.hex())
    assert (span.end_time_unix_nano - span.start_time_unix_nano) / 1e9 == pytest.approx(
        record["duration_seconds"], abs=1e-6
    )
    assert attributes_of(exports[0].resource_spans[0].resource)["service.name"] == "whystop"
    assert upstream.calls[0].headers["traceparent"] == headers["traceparent"]
    assert attributes_of(span) == {
        "gen_ai.operation.name": "chat",
        "gen_ai.provider.name": "gcp.gemini",
        "gen_ai.request.model": "asked",
        "gen_ai.request.stream": False,
        "gen_ai.request.max_tokens": 9,
        "gen_ai.response.id": "c1",
        "gen_ai.response.model": "m",
        "gen_ai.response.finish_reasons": ["length"],
        "gen_ai.usage.input_tokens": 5,
        "gen_ai.usage.output_tokens": 9,
        "server.address": "127.0.0.1",
        "server.port": upstream.port,
        "http.response.status_code": 200,
        "whystop.dialect": "openai_chat",
        "whystop.reason": "max_tokens",
        "whystop.raw_reason": "length",
        "whystop.advice": "continue",
        "whystop.label.team": "search",
    }


def test_failures_set_the_error_status_and_odd_text_loses_no_span():
    with collecting() as (env, exports), scripted() as upstream, serve(upstream.url, env=env) as sidecar:
        upstream.script = answer(response(chat_event()))
        sidecar.call(CHAT, STREAM_REQUEST)
        upstream.script = answer(response(b'{"error":{"code":"bad\\ud83d"}}', 400, {"x-request-id": "é"}))
        sidecar.call(CHAT, {"model": "\ud83d"})
        sidecar.stop()
    found = [(span.status.code, attributes_of(span)) for span in spans_in(exports)]
    assert [(code, a["error.type"], a["gen_ai.response.finish_reasons"]) for code, a in found] == [
        (Status.STATUS_CODE_ERROR, "early_end", ["error"]),
        (Status.STATUS_CODE_ERROR, "400", ["error"]),
    ]


@pytest.mark.parametrize(("sampler", "count"), [({}, 2), ({"OTEL_TRACES_SAMPLER": "parentbased_always_on"}, 1)])
def test_an_unsampled_parent_counts_only_if_a_sampler_is_chosen(sampler, count):
    with collecting() as (env, exports), scripted() as upstream, serve(upstream.url, env=env | sampler) as sidecar:
        for flags in ("00", "01"):
            sidecar.call(CHAT, {}, {"traceparent": f"00-{TRACE}-{PARENT}-{flags}"})
        sidecar.stop()
        assert [record["trace_id"] for record in sidecar.records()] == [TRACE] * 2
        assert sum("span_id" in record for record in sidecar.records()) == len(spans_in(exports)) == count


def test_the_collectors_certificate_counts_beside_a_general_bundle(tmp_path):
    authority, context = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    authority.cert_pem.write_to_path(own := tmp_path / "own.pem")
    trustme.CA().cert_pem.write_to_path(general := tmp_path / "general.pem")
    with scripted(answer(response()), tls=context) as collector, scripted() as upstream:
        env = {"OTEL_EXPORTER_OTLP_ENDPOINT": collector.url, "OTEL_EXPORTER_OTLP_CERTIFICATE": str(own)}
        with serve(upstream.url, env={**env, "REQUESTS_CA_BUNDLE": str(general)}) as sidecar:
            sidecar.call(CHAT, {})
            sidecar.stop()
    assert [call.target for call in collector.calls] == ["/v1/traces"]


def test_over_grpc():
    exports = []

    class Service(trace_service_pb2_grpc.TraceServiceServicer):
        def Export(self, request, context):
            exports.append(request)
            return trace_service_pb2.ExportTraceServiceResponse()

    server = grpc.server(ThreadPoolExecutor(1))
    trace_service_pb2_grpc.add_TraceServiceServicer_to_server(Service(), server)
    endpoint = f"http://127.0.0.1:{server.add_insecure_port('127.0.0.1:0')}"
    server.start()
    env = {"OTEL_EXPORTER_OTLP_ENDPOINT": endpoint, "OTEL_EXPORTER_OTLP_PROTOCOL": "grpc", "OTEL_SERVICE_NAME": "mine"}
    with scripted() as upstream, serve(upstream.url, env=env) as sidecar:
        sidecar.call(CHAT, {"model": "m"})
        assert sidecar.stop() == 0
    server.stop(0).wait()
    assert [span.name for span in spans_in(exports)] == ["chat m"]
    assert attributes_of(exports[0].resource_spans[0].resource)["service.name"] == "mine"


@pytest.mark.parametrize(
    ("env", "wanted"),
    [
        ({}, False),
        ({"OTEL_EXPORTER_OTLP_TRACES_ENDPOINT": "http://127.0.0.1:1"}, True),
        ({"OTEL_EXPORTER_OTLP_ENDPOINT": "http://127.0.0.1:1", "OTEL_SDK_DISABLED": "true"}, False),
        ({"OTEL_EXPORTER_OTLP_ENDPOINT": "http://127.0.0.1:1", "OTEL_TRACES_EXPORTER": "none"}, False),
    ],
)
def test_nothing_is_exported_unless_asked_for(monkeypatch, env, wanted):
    for name, value in env.items():
        monkeypatch.setenv(name, value)
    assert is_pushed("TRACES") == wanted


@pytest.mark.parametrize(
    "header", ["", "secret", f"00-{'0' * 32}-{PARENT}-01", f"ff-{TRACE}-{PARENT}-01", f"00-{TRACE}"]
)
def test_a_malformed_traceparent_is_no_parent(header):
    assert parent_of(header) is None
