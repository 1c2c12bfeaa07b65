"""Gemini Interactions."""

from collections.abc import Iterator, Mapping
from typing import ClassVar

from whystop.mock.answer import Answer, Failure, Json, pieces
from whystop.mock.api import BROKE_DOWN, HTTP_ERRORS, BackgroundApi, Stops
from whystop.mock.endings import UNMAPPED
from whystop.mock.framing import sse

_HTTP_CODES = {
    400: "invalid_request",
    401: "authentication",
    404: "not_found",
    429: "rate_limit_exceeded",
    500: "api_error",
    503: "service_unavailable",
}
# This API has no status for a filter or a bad call: the interaction fails with a code.
_FAILURE_CODES = {"error": "api_error", "filtered": "safety", "malformed-call": "malformed_function_call"}


class Interactions(BackgroundApi):
    title = "Gemini Interactions"
    framing = sse("event_type", closer=b"event: done\ndata: [DONE]\n\n")
    request_id_header = "x-goog-request-id"
    rejections: ClassVar[Mapping[str, Failure]] = {
        **HTTP_ERRORS,
        "prompt-blocked": Failure(400, "The prompt was blocked.", "prohibited_content"),
    }
    stops: ClassVar[Stops] = {
        **dict.fromkeys(("normal", "empty", "at-limit"), "completed"),
        **dict.fromkeys(("truncated", "all-reasoning"), "incomplete"),
        **dict.fromkeys(_FAILURE_CODES, "failed"),
        **dict.fromkeys(("tool-call", "no-call"), "requires_action"),
        "continuation": "requires_continuation",
        "cancelled": "cancelled",
        "unmapped": UNMAPPED,
    }

    def error(self, failure: Failure) -> Json:
        return {"error": {"code": failure.code or _HTTP_CODES[failure.status], "message": failure.message}}

    def unfinished(self, answer: Answer, status: str) -> Json:
        return {"id": f"v1_{answer.id}", "object": "interaction", "model": answer.call.model, "status": status}

    def whole(self, answer: Answer) -> Json:
        errors = {"errors": [_failure(answer)]} if answer.stop == "failed" else {}
        return {"steps": _steps(answer), **self._finished(answer), **errors}

    def opening(self, answer: Answer) -> Iterator[Json]:
        yield {"event_type": "interaction.created", "interaction": self.unfinished(answer, "in_progress")}
        for step in _steps(answer):
            started = {**step, "arguments": {}} if answer.ending.arguments else {"type": step["type"]}
            yield {"event_type": "step.start", "index": 0, "step": started}
        for delta in _deltas(answer):
            yield {"event_type": "step.delta", "index": 0, "delta": delta}

    def closing(self, answer: Answer) -> Iterator[Json]:
        if answer.stop == "failed":
            yield {"event_type": "error", "error": _failure(answer)}
            return
        if _steps(answer):
            yield {"event_type": "step.stop", "index": 0}
        yield {"event_type": "interaction.completed", "interaction": self._finished(answer)}

    def _finished(self, answer: Answer) -> Json:
        token = {"continuation_token": answer.id} if answer.ending.name == "continuation" else {}
        return {**self.unfinished(answer, answer.stop or "in_progress"), **token, "usage": _usage(answer)}


def _failure(answer: Answer) -> Json:
    return {"code": _FAILURE_CODES[answer.ending.name], "message": BROKE_DOWN.message}


def _steps(answer: Answer) -> list[Json]:
    ending = answer.ending
    if ending.arguments:
        return [{"type": "function_call", "id": answer.id, "name": answer.tool, "arguments": answer.parsed_arguments}]
    if ending.thinking:
        return [{"type": "thought", "summary": [_text(ending.thinking)]}]
    return [{"type": "model_output", "content": [_text(ending.text)]}] if ending.text else []


def _deltas(answer: Answer) -> Iterator[Json]:
    yield from map(_text, pieces(answer.ending.text))
    yield from ({"type": "thought_summary", "content": _text(piece)} for piece in pieces(answer.ending.thinking))
    yield from ({"type": "arguments_delta", "arguments": piece} for piece in pieces(answer.ending.arguments))


def _text(text: str) -> Json:
    return {"type": "text", "text": text}


def _usage(answer: Answer) -> Json:
    usage = answer.usage
    return {
        "total_input_tokens": usage.input,
        "total_cached_tokens": usage.cached,
        "total_output_tokens": usage.output - usage.reasoning,
        "total_thought_tokens": usage.reasoning,
        "total_tokens": usage.input + usage.output,
    }
