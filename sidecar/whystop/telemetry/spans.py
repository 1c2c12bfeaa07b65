"""One span for each generation, built and exported off the event loop."""

import logging
import os
import random
from collections.abc import Callable

from opentelemetry.sdk.trace import ReadableSpan, TracerProvider
from opentelemetry.sdk.trace.sampling import Decision, Sampler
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

from whystop.record import Generation, Origin
from whystop.telemetry import semconv
from whystop.telemetry.otlp import SCOPE, Destination, batching
from whystop.telemetry.tracing import parent_of

_SAMPLED = TraceFlags(TraceFlags.SAMPLED)
_UNSET = Status(StatusCode.UNSET)
_NO_STATE = TraceState()

_log = logging.getLogger(__name__)


class Spans:
    """The queue is ours, as the SDK's batch processor neither counts what it drops nor keeps a deadline."""

    def __init__(self, on_drop: Callable[[int], None]) -> None:
        self._destination = Destination("TRACES")
        # Unless a sampler is chosen, every generation gets its span: the rare endings are the ones that matter.
        self._sampler = _chosen_sampler() if os.getenv("OTEL_TRACES_SAMPLER") else None
        self.backlog = self._destination.backlog("spans", self._export, on_drop, **batching("BSP"))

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
        self._destination.export([self._span(generation) for generation in generations])

    def _span(self, generation: Generation) -> ReadableSpan:
        parent, stop = _parent_context(generation.origin), generation.stop
        trace_id, span_id = int(generation.trace_id or "0", 16), int(generation.span_id or "0", 16)
        end = int(generation.ended_at * 1e9)
        return ReadableSpan(
            semconv.span_name(generation),
            SpanContext(trace_id, span_id, False, _SAMPLED, parent.trace_state if parent else _NO_STATE),
            parent,
            self._destination.resource,
            semconv.attributes(generation),
            kind=SpanKind.CLIENT,
            status=Status(StatusCode.ERROR, f"{stop.reason}: {stop.detail}")
            if stop.reason in semconv.FAILURES
            else _UNSET,
            start_time=end - int((generation.duration_seconds or 0) * 1e9),
            end_time=end,
            instrumentation_scope=SCOPE,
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
