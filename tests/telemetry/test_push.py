"""Metrics and logs over OTLP."""

import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import grpc
import pytest
from opentelemetry.proto.collector.logs.v1 import logs_service_pb2, logs_service_pb2_grpc
from opentelemetry.proto.collector.metrics.v1 import metrics_service_pb2, metrics_service_pb2_grpc
from prometheus_client.parser import text_string_to_metric_families

from tests.dashboards.calls import READER_FAULT, send
from tests.mock.serving import serving
from tests.rig.collector import attributes_of
from tests.rig.process import WHYSTOP, patched, serve
from tests.rig.programs import eventually, require
from tests.rig.upstream import CHAT, answer, chat_body, response, scripted
from tools.metric_stores import Prometheus
from tools.ports import reserved_port
from whystop.mock.server import make_app

STOPS = "whystop_stop_reasons_total"
TRACE = "4bf92f3577b34da6a3ce929d0e0e4736"
PUSH = {"OTEL_METRICS_EXPORTER": "otlp", "OTEL_LOGS_EXPORTER": "otlp", "OTEL_TRACES_EXPORTER": "none"}
RESOURCE = ("service_", "telemetry_sdk_", "scope_")  # labels that the receiver adds
ONLY_ON_EXIT = {"OTEL_METRIC_EXPORT_INTERVAL": "600000", "OTEL_BLRP_SCHEDULE_DELAY": "600000"}


@pytest.fixture
def upstream():
    with scripted(answer(response(chat_body("length")))) as server:
        yield server


class Received:
    def __init__(self):
        self.metrics, self.logs = [], []

    def points(self, name):
        """In order of arrival."""
        scopes = [scope for export in self.metrics for each in export.resource_metrics for scope in each.scope_metrics]
        found = [getattr(m, m.WhichOneof("data")) for scope in scopes for m in scope.metrics if m.name == name]
        return [point for data in found for point in data.data_points]

    def records(self):
        scopes = [scope for export in self.logs for each in export.resource_logs for scope in each.scope_logs]
        return [record for scope in scopes for record in scope.log_records]


@contextmanager
def over_http():
    def script(call):
        if call.target == "/v1/metrics":
            received.metrics.append(metrics_service_pb2.ExportMetricsServiceRequest.FromString(call.body()))
        else:
            received.logs.append(logs_service_pb2.ExportLogsServiceRequest.FromString(call.body()))
        call.send(response())

    received = Received()
    with scripted(script) as collector:
        yield PUSH | {"OTEL_EXPORTER_OTLP_ENDPOINT": collector.url}, received


@contextmanager
def over_grpc(refusal=None):
    class Service:
        def __init__(self, exports, reply):
            self.exports, self.reply = exports, reply

        def Export(self, request, context):
            if refusal:
                context.abort(refusal, "the key hunter2 is wrong")
            self.exports.append(request)
            return self.reply()

    received, server = Received(), grpc.server(ThreadPoolExecutor(2))
    metrics = Service(received.metrics, metrics_service_pb2.ExportMetricsServiceResponse)
    metrics_service_pb2_grpc.add_MetricsServiceServicer_to_server(metrics, server)
    logs = Service(received.logs, logs_service_pb2.ExportLogsServiceResponse)
    logs_service_pb2_grpc.add_LogsServiceServicer_to_server(logs, server)
    endpoint = f"http://127.0.0.1:{server.add_insecure_port('127.0.0.1:0')}"
    server.start()
    try:
        yield PUSH | {"OTEL_EXPORTER_OTLP_ENDPOINT": endpoint, "OTEL_EXPORTER_OTLP_PROTOCOL": "grpc"}, received
    finally:
        server.stop(0).wait()


@pytest.mark.parametrize("collector", [over_http, over_grpc])
def test_a_short_job_pushes_on_exit_and_waits_for_no_scrape(upstream, collector):
    flags = ["--final-scrape", "600", "--label", "service=nightly"]
    with collector() as (env, received), serve(upstream.url, *flags, env=env | ONLY_ON_EXIT) as sidecar:
        sidecar.call(CHAT, {"model": "m"}, {"traceparent": f"00-{TRACE}-00f067aa0ba902b7-01", "session-id": "s"})
        assert sidecar.stop() == 0
        [line] = sidecar.records()
        assert "cannot" not in sidecar.stderr()
    zero, one = received.points(STOPS)
    assert (zero.as_double, one.as_double, zero.time_unix_nano < one.time_unix_nano) == (0, 1, True)
    assert {"service": "nightly", "reason": "max_tokens"}.items() <= attributes_of(one).items()
    assert [exemplar.filtered_attributes[0].value.string_value for exemplar in one.exemplars] == [TRACE]
    assert [point.count for point in received.points("whystop_duration_seconds")] == [0, 1]
    [record] = received.records()
    assert json.loads(record.body.string_value) == line
    assert attributes_of(record) == {name: value for name, value in line.items() if value is not None}
    assert (record.trace_id.hex(), record.severity_text) == (TRACE, "warning")


def test_deltas_add_up_to_the_count(upstream):
    delta = {"OTEL_EXPORTER_OTLP_METRICS_TEMPORALITY_PREFERENCE": "Delta", "OTEL_METRIC_EXPORT_INTERVAL": "50"}
    with over_http() as (env, received), serve(upstream.url, env=env | delta) as sidecar:
        sidecar.call(CHAT, {"model": "m"})
        eventually(lambda: received.points(STOPS))
        sidecar.call(CHAT, {"model": "m"})
        assert sidecar.stop() == 0
    first, second = received.points(STOPS)
    assert (first.as_double, second.as_double, first.time_unix_nano <= second.start_time_unix_nano) == (1, 1, True)
    assert sum(sum(point.bucket_counts) for point in received.points("whystop_duration_seconds")) == 2


def samples_of(rows):
    """Bounds are compared as numbers. The sidecar's own figures move, so only their names count."""
    return {
        (name, *sorted((label, float(text) if label == "le" else text) for label, text in labels.items())): (
            pytest.approx(value) if "model" in labels else None
        )
        for name, labels, value in rows
    }


def test_a_real_database_gets_the_series_that_a_scrape_gives(tmp_path):
    address = f"127.0.0.1:{reserved_port()}"
    flags = [f"-httpListenAddr={address}", "-opentelemetry.usePrometheusNaming", "-search.latencyOffset=1ms"]
    env = {"OTEL_METRICS_EXPORTER": "otlp", "OTEL_METRIC_EXPORT_INTERVAL": "500"}
    env["OTEL_EXPORTER_OTLP_METRICS_ENDPOINT"] = f"http://{address}/opentelemetry/v1/metrics"
    process = subprocess.Popen([require("victoria-metrics-otlp"), *flags, "-search.disableCache"], cwd=tmp_path)

    def stored():
        rows = prometheus.api("query", query='last_over_time({service="s"}[10m])')["result"]
        own = [{k: v for k, v in row["metric"].items() if not k.startswith(RESOURCE)} for row in rows]
        return samples_of((m.pop("__name__"), m, float(row["value"][1])) for m, row in zip(own, rows, strict=True))

    try:
        prometheus = Prometheus(f"http://{address}")
        eventually(prometheus.is_ready)
        labels = ["--label", "service=s", "--label-header", "team=x-team"]
        with serving(make_app(pace=0)) as mock_url, serve(mock_url, *labels, env=env) as sidecar:
            send(sidecar, {"normal": 2, "server-error": 1})
            send(sidecar, {"normal": 1}, headers=READER_FAULT)
            send(sidecar, {"truncated": 1}, stream=True, headers={"traceparent": f"00-{TRACE}-{'1' * 16}-01"})
            families = text_string_to_metric_families(sidecar.admin("/metrics"))
            scraped = samples_of(sample[:3] for family in families for sample in family.samples)
            assert sidecar.stop() == 0
            assert "cannot" not in sidecar.stderr()
        eventually(lambda: stored() == scraped)
        assert prometheus.value(f"sum(increase_prometheus({STOPS}[10m]))") == pytest.approx(5)
    finally:
        process.kill()
        process.wait()


def complaints(upstream, env):
    with serve(upstream.url, env=env | {"OTEL_EXPORTER_OTLP_HEADERS": "x-key=hunter2"}) as sidecar:
        sidecar.call(CHAT, {"model": "m"})
        assert sidecar.stop() == 0
        assert len(sidecar.records()) == 1
        assert "hunter2" not in sidecar.stderr()
        return sorted(sidecar.stderr().partition("at once.\n")[2].splitlines())


@pytest.mark.parametrize(
    ("script", "cause"),
    [
        (answer(response(b"the key hunter2 is wrong", 401)), "HTTP status 401"),
        (lambda call: call.wait_for_hang_up(), "it took too long"),
        (None, "Connection refused"),
    ],
)
def test_a_failed_export_names_its_endpoint_and_cause(upstream, script, cause):
    with scripted(script) as collector:
        address = f"127.0.0.1:{collector.port if script else reserved_port()}"
        env = PUSH | ONLY_ON_EXIT | {"OTEL_TRACES_EXPORTER": "otlp", "OTEL_BSP_SCHEDULE_DELAY": "600000"}
        said = complaints(upstream, env | {"OTEL_EXPORTER_OTLP_ENDPOINT": f"http://user:hunter2@{address}/hunter2"})
    assert said == [
        f"whystop: cannot deliver {signal} to http://{address} ({cause}), so some are dropped"
        for signal in ("logs", "metrics", "spans")
    ]


def test_a_refusal_over_grpc_is_named_too(upstream):
    with over_grpc(grpc.StatusCode.UNAUTHENTICATED) as (env, _):
        said = complaints(upstream, env | ONLY_ON_EXIT)
    assert len(said) == 2
    assert all(f"{env['OTEL_EXPORTER_OTLP_ENDPOINT']} (gRPC status UNAUTHENTICATED)" in line for line in said)


@pytest.mark.parametrize("transport", ["http", "grpc"])
def test_an_application_in_our_process_still_hears_from_its_own_exporter(tmp_path, transport):
    (tmp_path / "test_app.py").write_text(f"""
from opentelemetry.exporter.otlp.proto.{transport}.trace_exporter import OTLPSpanExporter
def test_export(caplog):
    assert OTLPSpanExporter(timeout=1).export([]).name == "FAILURE"
    assert "Failed to export" in caplog.text
""")
    command = [sys.executable, "-m", "pytest", "-p", "whystop.pytest_plugin", "--whystop"]
    env = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "OTEL_EXPORTER_OTLP_ENDPOINT": f"http://127.0.0.1:{reserved_port()}"}
    done = subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.parametrize(
    ("variable", "value", "warning"),
    [
        ("OTEL_METRIC_EXPORT_INTERVAL", "1s", "so whystop uses 15000"),
        ("OTEL_BLRP_MAX_QUEUE_SIZE", "-1", "so whystop uses 10000"),
        ("OTEL_EXPORTER_OTLP_METRICS_ENDPOINT", "collector:4317", "exports no metrics"),
        ("OTEL_EXPORTER_OTLP_LOGS_ENDPOINT", "?", "exports no logs"),
        ("OTEL_METRICS_EXPORTER", "prometheus,console", None),
    ],
)
def test_no_value_stops_the_command_under_run(upstream, variable, value, warning):
    with over_http() as (env, _):
        command = [*WHYSTOP, "run", "--upstream", upstream.url, sys.executable, "-c", "print('ran')"]
        result = subprocess.run(command, env=env | {variable: value}, capture_output=True, text=True, timeout=120)
    assert (result.returncode, result.stdout) == (0, "ran\n")
    assert (warning or "whystop: no LLM call") in result.stderr.splitlines()[0]


def test_the_sdk_is_loaded_only_when_asked_for(upstream):
    without_the_sdk = patched("import sys; sys.modules['opentelemetry'] = None")
    with serve(upstream.url, command=without_the_sdk) as sidecar:
        sidecar.call(CHAT, {"model": "m"})
        assert (sidecar.total(STOPS), sidecar.stop()) == (1, 0)
        assert "OTEL" not in sidecar.stderr()
