"""Anthropic Messages, also on Vertex."""

from collections.abc import Iterator, Mapping
from typing import ClassVar

from whystop.mock.answer import Answer, Failure, Json, pieces
from whystop.mock.api import HTTP_ERRORS, HttpApi, Stops
from whystop.mock.endings import UNMAPPED
from whystop.mock.framing import sse

_ERROR_TYPES = {
    400: "invalid_request_error",
    401: "authentication_error",
    429: "rate_limit_error",
    500: "api_error",
    529: "overloaded_error",
}


class Messages(HttpApi):
    title = "Anthropic Messages"
    framing = sse("type")
    request_id_header: ClassVar[str | None] = "request-id"
    rate_limit_header: ClassVar[str | None] = "anthropic-ratelimit-{unit}-{figure}"
    only_streamed: ClassVar[tuple[str, ...]] = ("error", "bad-arguments")
    rejections: ClassVar[Mapping[str, Failure]] = {**HTTP_ERRORS, "overloaded": Failure(529, "Overloaded")}
    stops: ClassVar[Stops] = {
        **dict.fromkeys(("normal", "empty", "at-limit"), "end_turn"),
        **dict.fromkeys(("truncated", "truncated-tool-call", "all-reasoning"), "max_tokens"),
        **dict.fromkeys(("tool-call", "bad-arguments", "no-call"), "tool_use"),
        "stop-sequence": "stop_sequence",
        "paused": "pause_turn",
        "refused": "refusal",
        "context-full": "model_context_window_exceeded",
        "unmapped": UNMAPPED,
        "missing": None,
        "error": None,
    }

    def error(self, failure: Failure) -> Json:
        return {"type": "error", "error": {"type": _ERROR_TYPES[failure.status], "message": failure.message}}

    def whole(self, answer: Answer) -> Json:
        return {**_started(answer), "content": _blocks(answer), **_stop(answer), "usage": _usage(answer)}

    def opening(self, answer: Answer) -> Iterator[Json]:
        yield {"type": "message_start", "message": _started(answer)}
        for block in _blocks(answer):
            blank: Json = {"text": "", "thinking": "", "input": {}}
            started = {key: blank.get(key, value) for key, value in block.items()}
            yield {"type": "content_block_start", "index": 0, "content_block": started}
        yield {"type": "ping"}
        for kind, field, content in (
            ("text_delta", "text", answer.ending.text),
            ("thinking_delta", "thinking", answer.ending.thinking),
            ("input_json_delta", "partial_json", answer.ending.arguments),
        ):
            for piece in pieces(content):
                yield {"type": "content_block_delta", "index": 0, "delta": {"type": kind, field: piece}}

    def closing(self, answer: Answer) -> Iterator[Json]:
        if answer.ending.name == "error":
            yield self.error(Failure(529, "Overloaded"))
            return
        if _blocks(answer):
            yield {"type": "content_block_stop", "index": 0}
        yield {"type": "message_delta", "delta": _stop(answer), "usage": _usage(answer)}
        yield {"type": "message_stop"}


def _started(answer: Answer) -> Json:
    return {
        "id": f"msg_{answer.id}",
        "type": "message",
        "role": "assistant",
        "model": answer.call.model,
        "content": [],
        "stop_reason": None,
        "stop_sequence": None,
        "usage": {**_input_usage(answer), "output_tokens": 1},
    }


def _blocks(answer: Answer) -> list[Json]:
    ending = answer.ending
    if ending.arguments:
        return [{"type": "tool_use", "id": f"toolu_{answer.id}", "name": answer.tool, "input": answer.parsed_arguments}]
    if ending.thinking:
        return [{"type": "thinking", "thinking": ending.thinking, "signature": ""}]
    return [{"type": "text", "text": ending.text}] if ending.text else []


def _stop(answer: Answer) -> Json:
    refusal = {"type": "refusal", "category": "cyber", "explanation": None}
    return {
        "stop_reason": answer.stop,
        "stop_sequence": answer.call.stop_string if answer.stop == "stop_sequence" else None,
        "stop_details": refusal if answer.stop == "refusal" else None,
    }


def _input_usage(answer: Answer) -> Json:
    usage = answer.usage
    return {
        "input_tokens": usage.input - usage.cached,
        "cache_read_input_tokens": usage.cached,
        "cache_creation_input_tokens": 0,
    }


def _usage(answer: Answer) -> Json:
    details = {"thinking_tokens": answer.usage.reasoning}
    return {**_input_usage(answer), "output_tokens": answer.usage.output, "output_tokens_details": details}
