"""Metrics about the calls. docs/metrics.md describes them; their names and labels are a public contract."""

from functools import partial
from itertools import compress
from time import monotonic
from typing import Any

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram

from whystop.config.attribution import Attribution
from whystop.record import Generation, Request
from whystop.stops.signatures import CODES
from whystop.stops.table import STOP_VALUES
from whystop.stops.vocabulary import Reason
from whystop.telemetry.health import Health
from whystop.telemetry.labels import NONE, Allowance, Caller, Callers, Series

MAX_STOP_SERIES = 4000
MAX_REQUEST_SERIES = 2000
MAX_ERROR_SERIES = 1000

_SECONDS = (0.05, 0.1, 0.25, 0.5, 1, 2, 4, 8, 15, 30, 60, 120, 300, 600)
_RATIOS = (0.1, 0.25, 0.5, 0.75, 0.9, 0.95, 0.99, 1)
_HEADROOM_SECONDS = 120  # limits refill within a minute, so an older reading would only raise false alarms
_OUTCOMES = {Reason.ERROR: "failed", Reason.CUT_OFF: "failed", Reason.CANCELLED: "cancelled"}
_BOOLEANS = ("false", "true")
_TABLE_SPELLINGS = {spell(value) for value in STOP_VALUES | CODES for spell in (str.lower, str.upper)}


class Metrics:
    def __init__(self, registry: CollectorRegistry, health: Health, attribution: Attribution) -> None:
        common = ("provider", "model", *attribution.label_names)
        self._on_histograms = [label not in attribution.no_histogram_labels for label in common]

        def define(kind: Any, name: str, text: str, *labels: str, **options: Any) -> Any:
            shared = compress(common, self._on_histograms) if kind is Histogram else common
            return kind(f"whystop_{name}", text, (*shared, *labels), registry=registry, **options)

        def capped(name: str, text: str, labels: tuple[str, ...], ceiling: int, kept: set[str]) -> Series[Counter]:
            positions = tuple(index for index, label in enumerate((*common, *labels)) if label in kept)
            overflowed = partial(health.label_overflow, "series")
            return Series(define(Counter, name, text, *labels).labels, ceiling, positions, overflowed)

        def series(kind: Any, name: str, text: str, *labels: str, **options: Any) -> Series[Any]:
            return Series(define(kind, name, text, *labels, **options).labels)

        def allowance(label: str, ceiling: int) -> Allowance:
            return Allowance(ceiling, partial(health.label_overflow, label))

        self._callers = Callers(attribution.label_names, health.label_overflow)
        self._response_models = allowance("response_model", 300)
        self._raw_reasons = allowance("raw_reason", 100)
        self._error_types = allowance("error_type", 150)

        self._stops = capped(
            "stop_reasons_total",
            "Why generations stopped, once for each choice.",
            ("dialect", "response_model", "reason", "raw_reason", "detail"),
            MAX_STOP_SERIES,
            {"provider", "dialect", "reason", "detail"},
        )
        self._requests = capped(
            "requests_total",
            "Relayed exchanges, generations or not.",
            ("dialect", "stream", "status"),
            MAX_REQUEST_SERIES,
            {"provider", "dialect", "stream", "status"},
        )
        self._errors = capped(
            "errors_total",
            "Failed generations.",
            ("error_type", "error_kind"),
            MAX_ERROR_SERIES,
            {"provider", "error_kind"},
        )
        self._tokens = series(Counter, "tokens_total", "Tokens, in types that do not overlap.", "type")
        self._durations = series(
            Histogram, "duration_seconds", "Time from request to last byte.", "stream", "outcome", buckets=_SECONDS
        )
        self._first_outputs = series(
            Histogram, "first_output_seconds", "Time from request to a stream's first output.", buckets=_SECONDS
        )
        self._limit_ratios = series(
            Histogram, "output_limit_ratio", "Output tokens over the limit that was asked for.", buckets=_RATIOS
        )
        self._costs = series(Counter, "estimated_cost_usd_total", "Estimated cost in US dollars.", "reason", "detail")
        self._unpriced = series(Counter, "unpriced_total", "Generations with no known price or no usage.")
        self._headroom = define(Gauge, "rate_limit_remaining_ratio", "Share of a rate limit that is left.", "limit")
        self._headroom_series = Series[Gauge](self._headroom.labels)
        self._headroom_read_at: dict[tuple[str, ...], float] = {}

    def request(self, request: Request) -> None:
        status = request.status
        # A 200 can hold an error, so only a generation proves a model.
        caller = self._callers.admit(request.origin, request.model, succeeded=False)
        self._requests[*caller, request.origin.dialect, _BOOLEANS[request.stream], str(status or NONE)].inc()
        for limit, share in request.headroom.items():
            self._headroom_series[*caller, limit].set(share)
            self._headroom_read_at[*caller, limit] = monotonic()

    def generation(self, generation: Generation) -> None:
        caller = self._caller_of(generation)
        exemplar = {"trace_id": generation.trace_id} if generation.trace_id else None
        served = self._response_models.admit(generation.response_model)
        for stop in generation.stops:
            # Invented values must not crowd out those of the table.
            raw = stop.raw_reason if stop.raw_reason in _TABLE_SPELLINGS else self._raw_reasons.admit(stop.raw_reason)
            self._stops[*caller, generation.origin.dialect, served, stop.reason, raw, stop.detail or NONE].inc(
                1, exemplar
            )
        if generation.stop.error_type or generation.stop.error_kind:
            error_type = self._error_types.admit(generation.stop.error_type)
            self._errors[*caller, error_type, generation.stop.error_kind or NONE].inc()
        timed = tuple(compress(caller, self._on_histograms))
        if generation.duration_seconds is not None:
            outcome = "failed" if generation.stop.error_type else _OUTCOMES.get(generation.stop.reason, "answered")
            self._durations[*timed, _BOOLEANS[generation.stream], outcome].observe(
                generation.duration_seconds, exemplar
            )
        if generation.first_output_seconds is not None:
            self._first_outputs[timed].observe(generation.first_output_seconds, exemplar)
        if generation.max_tokens and generation.output_tokens is not None:
            self._limit_ratios[timed].observe(generation.output_tokens / generation.max_tokens / len(generation.stops))
        self._count_tokens(caller, generation)

    def cost(self, generation: Generation) -> None:
        caller = self._caller_of(generation)
        if generation.estimated_cost_usd is None:
            self._unpriced[caller].inc()
        else:
            self._costs[*caller, generation.stop.reason, generation.stop.detail or NONE].inc(
                generation.estimated_cost_usd
            )

    def forget_old_headroom(self) -> None:
        for labels, read_at in list(self._headroom_read_at.items()):
            if monotonic() - read_at > _HEADROOM_SECONDS:
                del self._headroom_read_at[labels], self._headroom_series[labels]
                self._headroom.remove(*labels)

    def _caller_of(self, generation: Generation) -> Caller:
        return self._callers.admit(generation.origin, generation.model, succeeded=generation.proves_model)

    def _count_tokens(self, caller: Caller, generation: Generation) -> None:
        read, written = generation.cache_read_tokens or 0, generation.cache_write_tokens or 0
        reasoning = generation.reasoning_tokens or 0
        for kind, count in (
            ("input", (generation.input_tokens or 0) - read - written),
            ("cache_read", read),
            ("cache_write", written),
            ("output", (generation.output_tokens or 0) - reasoning),
            ("reasoning", reasoning),
        ):
            if count > 0:
                self._tokens[*caller, kind].inc(count)
