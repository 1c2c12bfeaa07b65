"""One span for each generation, built and exported off the event loop."""

import logging
import os
import random
from collections.abc import Callable

import requests
from opentelemetry.sdk.resources import SERVICE_NAME, Resource
from opentelemetry.sdk.trace import ReadableSpan, TracerProvider
from opentelemetry.sdk.trace.export import SpanExporter, SpanExportResult
from opentelemetry.sdk.trace.sampling import Decision, Sampler
from opentelemetry.sdk.util.instrumentation import InstrumentationScope
from opentelemetry.trace import (
    NonRecordingSpan,
    SpanContext,
    SpanKind,
    Status,
    StatusCode,
    TraceFlags,
    TraceState,
    set_span_in_context,
)

from whystop.config.errors import UserError
from whystop.config.routes import parse_url
from whystop.record import Generation, Origin
from whystop.telemetry import semconv
from whystop.telemetry.backlog import Backlog
from whystop.telemetry.tracing import otlp_setting, parent_of
from whystop.version import __version__

_SCOPE = InstrumentationScope("whystop", __version__)
_SAMPLED = TraceFlags(TraceFlags.SAMPLED)
_UNSET = Status(StatusCode.UNSET)
_NO_STATE = TraceState()
_MOST_DIGITS = 10  # the specification asks for 32 bits

_log = logging.getLogger(__name__)


class ExportError(Exception):
    pass


class _OnlyResource(Resource):
    """The exporter hashes the resource for every span, which the SDK does by writing it out as JSON."""

    __hash__ = object.__hash__


class Spans:
    """The queue is ours, as the SDK's batch processor neither counts what it drops nor keeps a deadline."""

    def __init__(self, on_drop: Callable[[int], None]) -> None:
        self._exporter = _make_exporter()
        attributes = dict(Resource.create().attributes)
        if str(attributes[SERVICE_NAME]).startswith("unknown_service"):
            attributes[SERVICE_NAME] = "whystop"
        self._resource = _OnlyResource(attributes)
        # Unless a sampler is chosen, every generation gets its span: the rare endings are the ones that matter.
        self._sampler = _chosen_sampler() if os.getenv("OTEL_TRACES_SAMPLER") else None
        self.backlog = Backlog[Generation](
            "spans",
            self._export,
            on_drop,
            capacity=_number("OTEL_BSP_MAX_QUEUE_SIZE", 10_000),
            batch=_number("OTEL_BSP_MAX_EXPORT_BATCH_SIZE", 512),
            linger=_number("OTEL_BSP_SCHEDULE_DELAY", 1000, least=0) / 1000,
        )

    def new_ids(self, origin: Origin, caller_trace_id: str | None) -> tuple[str | None, str | None]:
        """The trace id and span id of a generation. One that is not sampled has no span id."""
        trace_id = caller_trace_id or f"{random.getrandbits(128) or 1:032x}"
        if self._sampler:
            parent = _parent_context(origin)
            context = set_span_in_context(NonRecordingSpan(parent)) if parent else None
            decision = self._sampler.should_sample(context, int(trace_id, 16), origin.operation).decision
            if decision is not Decision.RECORD_AND_SAMPLE:
                return caller_trace_id, None
        return trace_id, f"{random.getrandbits(64) or 1:016x}"

    def _export(self, generations: list[Generation]) -> None:
        if self._exporter.export([self._span(generation) for generation in generations]) != SpanExportResult.SUCCESS:
            raise ExportError

    def _span(self, generation: Generation) -> ReadableSpan:
        parent, stop = _parent_context(generation.origin), generation.stop
        trace_id, span_id = int(generation.trace_id or "0", 16), int(generation.span_id or "0", 16)
        end = int(generation.ended_at * 1e9)
        return ReadableSpan(
            semconv.span_name(generation),
            SpanContext(trace_id, span_id, False, _SAMPLED, parent.trace_state if parent else _NO_STATE),
            parent,
            self._resource,
            semconv.attributes(generation),
            kind=SpanKind.CLIENT,
            status=Status(StatusCode.ERROR, f"{stop.reason}: {stop.detail}")
            if stop.reason in semconv.FAILURES
            else _UNSET,
            start_time=end - int((generation.duration_seconds or 0) * 1e9),
            end_time=end,
            instrumentation_scope=_SCOPE,
        )


def _parent_context(origin: Origin) -> SpanContext | None:
    parent = parent_of(origin.traceparent)
    if parent is None:
        return None
    state = TraceState.from_header([origin.tracestate]) if origin.tracestate else _NO_STATE
    return SpanContext(
        int(parent.trace_id, 16), int(parent.span_id, 16), True, TraceFlags(int(parent.flags, 16)), state
    )


def _chosen_sampler() -> Sampler | None:
    try:
        return TracerProvider(shutdown_on_exit=False).sampler
    except ValueError:
        _log.warning("an OTEL_TRACES_SAMPLER* or OTEL_*_LIMIT variable is not valid, so every call gets a span")
        return None


def _make_exporter() -> SpanExporter:
    protocol = otlp_setting("PROTOCOL").lower() or "http/protobuf"
    if protocol == "grpc":
        try:
            from opentelemetry.exporter.otlp.proto.grpc import trace_exporter as over_grpc
        except ImportError:
            raise UserError("OTLP over gRPC needs the 'grpc' extra: pip install '.[grpc]' in whystop's clone") from None
        return over_grpc.OTLPSpanExporter()

    from opentelemetry.exporter.otlp.proto.http import trace_exporter as over_http

    if protocol != "http/protobuf":  # a collector takes this encoding wherever it takes http/json
        _log.warning("OTEL_EXPORTER_OTLP_PROTOCOL is neither http/protobuf nor grpc, so whystop uses http/protobuf")
    endpoint = parse_url(otlp_setting("ENDPOINT").partition("?")[0], "OTEL_EXPORTER_OTLP_ENDPOINT")
    if not otlp_setting("CERTIFICATE"):
        return over_http.OTLPSpanExporter()
    session = requests.Session()
    session.trust_env = False  # or REQUESTS_CA_BUNDLE would win over that certificate
    session.proxies = requests.utils.get_environ_proxies(str(endpoint))
    return over_http.OTLPSpanExporter(session=session)


def _number(variable: str, default: int, *, least: int = 1) -> int:
    value = os.environ.get(variable, "").strip() or str(default)
    if value.isdecimal() and len(value) <= _MOST_DIGITS and int(value) >= least:
        return int(value)
    _log.warning("%s is not a whole number from %d up, so whystop uses %d", variable, least, default)
    return default
