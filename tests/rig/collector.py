"""An OTLP/HTTP collector."""

from contextlib import contextmanager

from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from tests.rig.upstream import response, scripted


def spans_in(exports):
    return [span for e in exports for r in e.resource_spans for scope in r.scope_spans for span in scope.spans]


def attributes_of(message):
    def plain(value):
        kind = value.WhichOneof("value")
        return [plain(item) for item in value.array_value.values] if kind == "array_value" else getattr(value, kind)

    return {attribute.key: plain(attribute.value) for attribute in message.attributes}


@contextmanager
def collecting():
    """Gives the variables that lead to the collector, and the list of exports that it has received."""
    exports = []

    def script(call):
        assert call.target == "/v1/traces"
        exports.append(ExportTraceServiceRequest.FromString(call.body()))
        call.send(response())

    with scripted(script) as collector:
        yield {"OTEL_EXPORTER_OTLP_ENDPOINT": collector.url}, exports
