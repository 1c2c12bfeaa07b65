"""Span attributes, by OpenTelemetry's GenAI semantic conventions v0.1.0."""

from enum import StrEnum
from typing import Any

from whystop.record import Generation
from whystop.stops.vocabulary import ABNORMAL_REASONS, Reason

FAILURES = (Reason.ERROR, Reason.CUT_OFF)

_PROVIDER_NAMES = {
    "azure": "azure.ai.openai",
    "bedrock": "aws.bedrock",
    "gemini": "gcp.gemini",
    "mistral": "mistral_ai",
    "vertex": "gcp.vertex_ai",
    "xai": "x_ai",
}


def span_name(generation: Generation) -> str:
    return f"{generation.origin.operation} {generation.model or ''}".rstrip()


def _plain(word: StrEnum | None) -> str | None:
    return word.value if word else None


def attributes(generation: Generation) -> dict[str, Any]:
    origin, stop = generation.origin, generation.stop
    values = {
        "gen_ai.operation.name": origin.operation,
        "gen_ai.provider.name": _PROVIDER_NAMES.get(origin.provider, origin.provider),
        "gen_ai.conversation.id": origin.session_id,
        "gen_ai.request.model": generation.model,
        "gen_ai.request.stream": generation.stream,
        "gen_ai.request.max_tokens": generation.max_tokens,
        "gen_ai.response.id": generation.response_id,
        "gen_ai.response.model": generation.response_model,
        # The conventions say `error` where an expected value never came.
        "gen_ai.response.finish_reasons": tuple(
            [s.raw_reason or ("error" if s.reason in ABNORMAL_REASONS else s.reason.value) for s in generation.stops]
        ),
        "gen_ai.response.time_to_first_chunk": generation.first_output_seconds,
        "gen_ai.usage.input_tokens": generation.input_tokens,
        "gen_ai.usage.output_tokens": generation.output_tokens,
        "gen_ai.usage.cache_read.input_tokens": generation.cache_read_tokens,
        "gen_ai.usage.cache_write.input_tokens": generation.cache_write_tokens,
        "gen_ai.usage.reasoning.output_tokens": generation.reasoning_tokens,
        "session.id": origin.session_id,
        "server.address": origin.host,
        "server.port": origin.port,
        "http.response.status_code": generation.status,
        "error.type": (stop.error_type or _plain(stop.detail)) if stop.reason in FAILURES else None,
        "whystop.injected": origin.injected or None,
        "whystop.dialect": origin.dialect,
        "whystop.reason": stop.reason.value,
        "whystop.raw_reason": stop.raw_reason,
        "whystop.detail": _plain(stop.detail),
        "whystop.advice": _plain(stop.advice),
        "whystop.error_kind": _plain(stop.error_kind),
        "whystop.silence_seconds": generation.silence_seconds,
        "whystop.native_reason": stop.native_reason,
        "whystop.refusal_category": generation.refusal_category,
        "whystop.request_id": generation.request_id,
        "whystop.estimated_cost_usd": generation.estimated_cost_usd,
    }
    for label, value in origin.labels.items():
        values[f"whystop.label.{label}"] = value
    for tag, value in origin.tags.items():
        values[f"whystop.tag.{tag}"] = value
    return {name: value for name, value in values.items() if value is not None}
