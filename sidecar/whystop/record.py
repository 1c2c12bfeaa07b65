"""The immutable records that reading hands to telemetry."""

import re
from collections.abc import Mapping
from datetime import UTC, datetime
from functools import lru_cache
from time import monotonic, time
from typing import Any

import msgspec

from whystop.stops.bill import Bill
from whystop.stops.codes import without_a_key
from whystop.stops.facts import Facts
from whystop.stops.guidance import guidance
from whystop.stops.vocabulary import ErrorKind, Reason, Stop, severity_of
from whystop.text import clip

_MAX_MODEL = 128
_BROKEN_OFF = (Reason.ERROR, Reason.CUT_OFF, Reason.CANCELLED)
_ARN_ACCOUNT = re.compile(r"(arn:[^:]*:[^:]*:[^:]*:)\d+")


class Origin(msgspec.Struct, frozen=True, gc=False):
    """What is known of a call before its body."""

    provider: str
    dialect: str
    operation: str = "chat"
    host: str | None = None
    port: int | None = None
    labels: Mapping[str, str | None] = {}  # the user's own, for every signal
    tags: Mapping[str, str | None] = {}  # of too many values for metrics
    session_id: str | None = None
    traceparent: str | None = None
    tracestate: str | None = None
    base_path: str = ""  # some hosts have a price list for each. It may hold a token, so it is never exported
    injected: bool = False  # the mock answered, at the user's wish


class Request(msgspec.Struct, frozen=True, gc=False):
    """One exchange, generation or not."""

    origin: Origin
    model: str | None
    stream: bool
    status: int | None
    headroom: Mapping[str, float] = {}  # the share of each rate limit that is left
    headroom_at: float = 0.0  # when the provider said so, on the monotonic clock


class Call(msgspec.Struct, frozen=True, gc=False, kw_only=True):
    """A use of a model, with all that its cost depends on."""

    origin: Origin
    model: str | None
    response_model: str | None
    input_tokens: int | None  # cached ones included
    output_tokens: int | None  # reasoning included
    cache_read_tokens: int | None
    cache_write_tokens: int | None
    reasoning_tokens: int | None
    ended_at: float  # Unix time
    bill: Bill = msgspec.field(default_factory=Bill)

    @property
    def proves_model(self) -> bool:
        """Whether the model is a real one, and no typo."""
        raise NotImplementedError


class StoplessCall(Call, frozen=True, gc=False, kw_only=True):
    """An embedding, or a call that only warms a cache. It shows in the metrics alone."""

    status: int | None
    error_type: str | None
    error_kind: ErrorKind | None

    @property
    def proves_model(self) -> bool:
        return self.status is not None and self.error_type is None


class Generation(Call, frozen=True, gc=False, kw_only=True):
    stop: Stop  # the most severe
    stops: tuple[Stop, ...]
    stream: bool
    status: int | None
    max_tokens: int | None
    refusal_category: str | None
    duration_seconds: float | None
    first_output_seconds: float | None
    silence_seconds: float | None  # the longest wait for output in a stream
    request_id: str | None
    response_id: str | None
    skipped_events: int
    reader_fault: str | None
    other_runs_output_tokens: int | None = None  # the part of the output that a compaction or an adviser made
    estimated_cost_usd: float | None = None
    trace_id: str | None = None
    span_id: str | None = None

    @property
    def answer_tokens(self) -> int | None:
        """The output that counts against `max_tokens`."""
        return self.output_tokens and self.output_tokens - (self.other_runs_output_tokens or 0)

    @property
    def lost_its_output_count(self) -> bool:
        """Then any cost covers the input alone."""
        return self.output_tokens is None and self.stop.reason in _BROKEN_OFF

    @property
    def abnormal(self) -> bool:
        return self.stop.abnormal

    @property
    def guidance(self) -> str:
        return guidance(self.stop, stream=self.stream)

    @property
    def level(self) -> str:
        return "warning" if self.abnormal else "info"

    @property
    def proves_model(self) -> bool:
        return self.status is not None and self.stop.error_type is None

    @property
    def timestamp(self) -> str:
        seconds, milliseconds = divmod(round(self.ended_at * 1e6) // 1000, 1000)
        return f"{_date_and_time(seconds)}.{milliseconds:03}Z"

    def fields(self) -> dict[str, Any]:
        """The fields of the log line. Those of the call and the stop are always there; the others, if known."""
        stop = self.stop
        fields: dict[str, Any] = {
            "provider": self.origin.provider,
            "dialect": self.origin.dialect,
            "model": self.model,
            "stream": self.stream,
            "status": self.status,
            "reason": stop.reason,
            "raw_reason": stop.raw_reason,
            "detail": stop.detail,
            "advice": stop.advice,
        }
        for name in _OPTIONAL_STOP_FIELDS:
            if (value := getattr(stop, name)) is not None:
                fields[name] = value
        for name in _OPTIONAL_FIELDS:
            if (value := getattr(self, name)) is not None:
                fields[name] = value
        if self.origin.session_id:
            fields["session_id"] = self.origin.session_id
        if self.origin.injected:
            fields["injected"] = True
        if len(self.stops) > 1:
            fields["choices"] = [
                {"reason": s.reason, "raw_reason": s.raw_reason, "detail": s.detail} for s in self.stops
            ]
        if self.skipped_events:
            fields["skipped_events"] = self.skipped_events
        return fields


_OPTIONAL_STOP_FIELDS = ("native_reason", "error_type", "error_kind", "stop_sequence")
_OPTIONAL_FIELDS = (
    "refusal_category",
    "response_model",
    "max_tokens",
    "input_tokens",
    "output_tokens",
    "cache_read_tokens",
    "cache_write_tokens",
    "reasoning_tokens",
    "other_runs_output_tokens",
    "estimated_cost_usd",
    "duration_seconds",
    "first_output_seconds",
    "silence_seconds",
    "trace_id",
    "span_id",
    "request_id",
    "response_id",
    "reader_fault",
)


@lru_cache(maxsize=16)
def _date_and_time(seconds: int) -> str:
    return datetime.fromtimestamp(seconds, UTC).isoformat().removesuffix("+00:00")


@lru_cache(maxsize=256)
def model_name(model: str | None) -> str | None:
    if not model:
        return None
    # A caller that swaps two settings sends its key as the model.
    return clip(without_a_key(_ARN_ACCOUNT.sub(r"\1", model)), _MAX_MODEL)


def generation_of(
    origin: Origin,
    facts: Facts,
    stops: tuple[Stop, ...],
    request_id: str | None = None,
    refusal_category: str | None = None,
    *,
    timed: bool = True,
) -> Generation:
    """`timed` is false where the reading did not take as long as the generation did, as for a poll."""
    pace, now = facts.pace, monotonic()
    first_output_at = pace.first_output_at if timed and facts.streamed and facts.start_seen else None
    silence = max(pace.longest_wait, now - pace.last_output_at) if timed and facts.is_stream else None
    served = model_name(facts.response_model)
    input_tokens, output_tokens, cache_read, cache_write = _tokens_of(facts)
    return Generation(
        origin=origin,
        stop=stops[0] if len(stops) == 1 else max(stops, key=severity_of),
        stops=stops,
        model=model_name(facts.model) or served,
        response_model=served,
        stream=facts.is_stream,
        status=facts.status,
        max_tokens=facts.max_tokens,
        refusal_category=refusal_category,
        input_tokens=input_tokens,
        output_tokens=output_tokens,
        cache_read_tokens=cache_read,
        cache_write_tokens=cache_write,
        reasoning_tokens=facts.reasoning_tokens,
        ended_at=time(),
        bill=facts.bill,
        duration_seconds=_seconds(now - pace.started_at) if timed else None,
        first_output_seconds=_seconds(first_output_at - pace.started_at) if first_output_at else None,
        silence_seconds=None if silence is None else _seconds(silence),
        request_id=request_id,
        response_id=facts.response_id,
        skipped_events=facts.skipped,
        reader_fault=facts.fault,
        other_runs_output_tokens=_other_runs_output(facts, output_tokens) if facts.counts_omit_charges else None,
    )


def stopless_call_of(origin: Origin, facts: Facts, error: Stop | None) -> StoplessCall:
    served = model_name(facts.response_model)
    input_tokens, output_tokens, cache_read, cache_write = _tokens_of(facts)
    return StoplessCall(
        origin=origin,
        model=model_name(facts.model) or served,
        response_model=served,
        input_tokens=input_tokens,
        output_tokens=output_tokens,
        cache_read_tokens=cache_read,
        cache_write_tokens=cache_write,
        reasoning_tokens=facts.reasoning_tokens,
        ended_at=time(),
        bill=facts.bill,
        error_type=error.error_type if error else None,
        # It has no reason that could say that its input was too long or blocked.
        error_kind=(error.error_kind or ErrorKind.REQUEST) if error else None,
        status=facts.status,
    )


def _tokens_of(facts: Facts) -> tuple[int | None, int | None, int | None, int | None]:
    """Input, output, cache reads and cache writes."""
    if not facts.counts_omit_charges:
        return facts.all_input_tokens, facts.all_output_tokens, facts.cache_read_tokens, facts.cache_write_tokens
    charges = facts.bill.charges
    return (
        sum(charge.input_tokens for charge in charges),
        sum(charge.output_tokens for charge in charges),
        sum(charge.cache_read_tokens for charge in charges),
        sum(charge.cache_write_tokens for charge in charges),
    )


def _other_runs_output(facts: Facts, of_all_runs: int | None) -> int | None:
    return max(0, (of_all_runs or 0) - (facts.all_output_tokens or 0)) or None


def _seconds(interval: float) -> float:
    return int(interval * 1e6) / 1e6
