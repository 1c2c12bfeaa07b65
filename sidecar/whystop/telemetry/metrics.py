"""Metrics about the calls. docs/telemetry.md describes them; their names and labels are a public contract."""

from collections import Counter as Tally
from collections.abc import Iterable
from functools import partial

from whystop.config.attribution import Attribution
from whystop.record import Call, Generation, Request, StoplessCall
from whystop.stops.signatures import CODES
from whystop.stops.table import STOP_VALUES
from whystop.stops.vocabulary import Reason
from whystop.telemetry.health import Health
from whystop.telemetry.labels import Allowance, Caller, Callers
from whystop.telemetry.series import Ceiling, Counter, Gauge, Histogram, Metric, Registry

MAX_STOP_SERIES = 4000
MAX_REQUEST_SERIES = 2000
MAX_ERROR_SERIES = 1000
STALL_SECONDS = 60

_SECONDS = (0.05, 0.1, 0.25, 0.5, 1, 2, 4, 8, 15, 30, 60, 120, 300, 600)
_RATIOS = (0.1, 0.25, 0.5, 0.75, 0.9, 0.95, 0.99, 1)
_HEADROOM_SECONDS = 120  # limits refill within a minute, so an older reading would only raise false alarms
_OUTCOMES = {Reason.ERROR: "failed", Reason.CUT_OFF: "failed", Reason.CANCELLED: "cancelled"}
_TABLE_SPELLINGS = {spell(value) for value in STOP_VALUES | CODES for spell in (str.lower, str.upper)}


class Metrics:
    def __init__(self, registry: Registry, health: Health, attribution: Attribution) -> None:
        common = ("provider", "model", *attribution.label_headers)

        def counter(name: str, text: str, *labels: str, ceiling: Ceiling | None = None) -> Metric[Counter]:
            return Metric(registry, Counter, f"whystop_{name}", text, (*common, *labels), ceiling=ceiling)

        def gauge(name: str, text: str, *labels: str) -> Metric[Gauge]:
            return Metric(registry, Gauge, f"whystop_{name}", text, (*common, *labels))

        def histogram(name: str, text: str, *labels: str, bounds: tuple[float, ...]) -> Metric[Histogram]:
            left_out = attribution.no_histogram_labels
            return Metric(
                registry, Histogram, f"whystop_{name}", text, (*common, *labels), bounds=bounds, left_out=left_out
            )

        def ceiling(series: int, *kept: str) -> Ceiling:
            return Ceiling(series, kept, partial(health.label_overflow, "series"))

        def allowance(label: str, ceiling: int) -> Allowance:
            return Allowance(ceiling, partial(health.label_overflow, label))

        self._callers = Callers(tuple(attribution.label_headers), health.label_overflow)
        self._response_models = allowance("response_model", 300)
        self._raw_reasons = allowance("raw_reason", 100)
        self._error_types = allowance("error_type", 150)

        self._stops = counter(
            "stop_reasons_total",
            "Why generations stopped, once for each choice.",
            *("dialect", "response_model", "reason", "raw_reason", "detail"),
            ceiling=ceiling(MAX_STOP_SERIES, "provider", "dialect", "reason", "detail"),
        )
        self._requests = counter(
            "requests_total",
            "Relayed exchanges, generations or not.",
            *("dialect", "stream", "status"),
            ceiling=ceiling(MAX_REQUEST_SERIES, "provider", "dialect", "stream", "status"),
        )
        self._errors = counter(
            "errors_total",
            "Failed generations and embeddings.",
            *("error_type", "error_kind"),
            ceiling=ceiling(MAX_ERROR_SERIES, "provider", "error_kind"),
        )
        self._tokens = counter("tokens_total", "Tokens, in types that do not overlap.", "type")
        self._durations = histogram(
            "duration_seconds", "Time from request to last byte.", "stream", "outcome", bounds=_SECONDS
        )
        self._first_outputs = histogram(
            "first_output_seconds", "Time from request to a stream's first output.", bounds=_SECONDS
        )
        self._limit_ratios = histogram(
            "output_limit_ratio", "Output tokens over the limit that was asked for.", bounds=_RATIOS
        )
        self._costs = counter("estimated_cost_usd_total", "Estimated cost in US dollars.", "reason", "detail")
        self._unpriced = counter("unpriced_total", "Generations and embeddings whose cost is not fully known.")
        self._headroom = gauge("rate_limit_remaining_ratio", "Share of a rate limit that is left.", "limit")
        self._stalled = gauge("stalled_calls", "Open generations that have had no output for a minute.", "stream")

    def request(self, request: Request) -> None:
        # A 200 can hold an error, so only a generation proves a model.
        caller = self._callers.admit(request.origin, request.model, succeeded=False)
        self._requests[caller, request.origin.dialect, request.stream, request.status].value += 1
        for limit, share in request.headroom.items():
            gauge, expires_at = self._headroom[caller, limit], request.headroom_at + _HEADROOM_SECONDS
            if gauge.value is None or expires_at >= gauge.expires_at:  # a long stream ends with old news
                gauge.value, gauge.expires_at = share, expires_at

    def generation(self, generation: Generation) -> None:
        caller = self._callers.admit(generation.origin, generation.model, succeeded=generation.proves_model)
        self._count_stops(caller, generation)
        self._count_tokens(caller, generation)
        stop, trace_id, at = generation.stop, generation.trace_id, generation.ended_at
        if stop.error_type or stop.error_kind:
            self._errors[caller, self._error_types.admit(stop.error_type), stop.error_kind].value += 1
        if generation.duration_seconds is not None:
            outcome = "failed" if stop.error_type else _OUTCOMES.get(stop.reason, "answered")
            self._durations[caller, generation.stream, outcome].observe(generation.duration_seconds, trace_id, at)
        if generation.first_output_seconds is not None:
            self._first_outputs[caller].observe(generation.first_output_seconds, trace_id, at)
        if generation.max_tokens and (tokens := generation.answer_tokens) is not None:
            self._limit_ratios[caller].observe(tokens / generation.max_tokens / len(generation.stops))

    def stopless_call(self, call: StoplessCall) -> None:
        caller = self._callers.admit(call.origin, call.model, succeeded=call.proves_model)
        self._count_tokens(caller, call)
        if call.error_type:
            self._errors[caller, self._error_types.admit(call.error_type), call.error_kind].value += 1

    def cost(self, call: Call, dollars: float | None) -> None:
        caller = self._callers.admit(call.origin, call.model, succeeded=call.proves_model)
        if dollars is None:
            self._unpriced[caller].value += 1
        elif isinstance(call, Generation):
            self._costs[caller, call.stop.reason, call.stop.detail].value += dollars
            if call.lost_its_output_count:
                self._unpriced[caller].value += 1
        else:
            self._costs[caller, None, None].value += dollars

    def stalled(self, calls: Iterable[Request]) -> None:
        """A series goes back to 0 and stays, as a pushed one that vanished would keep its last value for minutes."""
        counts = Tally((self._callers.admit(call.origin, call.model, succeeded=False), call.stream) for call in calls)
        for key in {*self._stalled, *counts}:
            self._stalled[key].value = counts[key]

    def _count_stops(self, caller: Caller, generation: Generation) -> None:
        served = self._response_models.admit(generation.response_model)
        for stop in generation.stops:
            # Invented values must not crowd out those of the table.
            raw = stop.raw_reason if stop.raw_reason in _TABLE_SPELLINGS else self._raw_reasons.admit(stop.raw_reason)
            counter = self._stops[caller, generation.origin.dialect, served, stop.reason, raw, stop.detail]
            counter.value += 1
            if generation.trace_id:
                counter.exemplar = generation.trace_id, 1, generation.ended_at

    def _count_tokens(self, caller: Caller, call: Call) -> None:
        read, written = call.cache_read_tokens or 0, call.cache_write_tokens or 0
        reasoning = call.reasoning_tokens or 0
        for kind, count in (
            ("input", (call.input_tokens or 0) - read - written),
            ("cache_read", read),
            ("cache_write", written),
            ("output", (call.output_tokens or 0) - reasoning),
            ("reasoning", reasoning),
        ):
            if count > 0:
                self._tokens[caller, kind].value += count
