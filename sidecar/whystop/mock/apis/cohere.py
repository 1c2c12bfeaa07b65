"""Cohere Chat, v1 and v2."""

from collections.abc import Iterator
from typing import ClassVar

from whystop.mock.answer import Answer, Failure, Json, pieces, present
from whystop.mock.api import BROKE_DOWN, HttpApi, Stops
from whystop.mock.endings import UNMAPPED
from whystop.mock.framing import Framing, ndjson, sse

_LINES = ndjson("application/stream+json")
_SHARED_STOPS: Stops = {
    **dict.fromkeys(("normal", "empty", "at-limit"), "COMPLETE"),
    "stop-sequence": "STOP_SEQUENCE",
    "truncated": "MAX_TOKENS",
    "error": "ERROR",
    "unmapped": UNMAPPED.upper(),
    "missing": None,
}


class _Cohere(HttpApi):
    request_id_header = "x-debug-trace-id"

    def error(self, failure: Failure) -> Json:
        return {"message": failure.message}


class CohereV1(_Cohere):
    title = "Cohere v1"
    framing = _LINES
    stops: ClassVar[Stops] = {
        **_SHARED_STOPS,
        "tool-call": "COMPLETE",
        "filtered": "ERROR_TOXIC",
        "context-full": "ERROR_LIMIT",
        "cancelled": "USER_CANCEL",
    }

    def whole(self, answer: Answer) -> Json:
        return present(
            response_id=answer.id,
            generation_id=answer.id,
            text=answer.ending.text,
            tool_calls=_v1_tool_calls(answer),
            finish_reason=answer.stop,
            meta={"api_version": {"version": "1"}, **_usage(answer)},
        )

    def opening(self, answer: Answer) -> Iterator[Json]:
        yield {"is_finished": False, "event_type": "stream-start", "generation_id": answer.id}
        for piece in pieces(answer.ending.text):
            yield {"is_finished": False, "event_type": "text-generation", "text": piece}
        if calls := _v1_tool_calls(answer):
            yield {"is_finished": False, "event_type": "tool-calls-generation", "tool_calls": calls}

    def closing(self, answer: Answer) -> Iterator[Json]:
        yield present(is_finished=True, event_type="stream-end", response=self.whole(answer), finish_reason=answer.stop)


class CohereV2(_Cohere):
    title = "Cohere v2"
    framing = sse("type", closer=b"data: [DONE]\n\n")
    stops: ClassVar[Stops] = {
        **_SHARED_STOPS,
        **dict.fromkeys(("tool-call", "bad-arguments", "no-call"), "TOOL_CALL"),
        **dict.fromkeys(("truncated-tool-call", "all-reasoning"), "MAX_TOKENS"),
    }

    def framing_for(self, accept: str) -> Framing:
        """Cohere drops the framing of SSE for a client that asks for JSON, as LiteLLM does."""
        return _LINES if accept == "application/json" else self.framing

    def whole(self, answer: Answer) -> Json:
        kind, content = _v2_content(answer)
        message: Json = {"role": "assistant"}
        if answer.ending.arguments:
            message["tool_calls"] = [_v2_tool_call(answer, answer.ending.arguments)]
        elif content:
            message["content"] = [{"type": kind, kind: content}]
        return present(id=answer.id, message=message, finish_reason=answer.stop, usage=_usage(answer))

    def opening(self, answer: Answer) -> Iterator[Json]:
        yield {"type": "message-start", "id": answer.id, "delta": {"message": {"role": "assistant"}}}
        kind, content = _v2_content(answer)
        if content:
            yield _v2_event("content-start", content={"type": kind, kind: ""})
        for piece in pieces(content):
            yield _v2_event("content-delta", content={kind: piece})
        if answer.ending.arguments:
            yield _v2_event("tool-call-start", tool_calls=_v2_tool_call(answer, ""))
        for piece in pieces(answer.ending.arguments):
            yield _v2_event("tool-call-delta", tool_calls={"function": {"arguments": piece}})

    def closing(self, answer: Answer) -> Iterator[Json]:
        if answer.ending.arguments:
            yield {"type": "tool-call-end", "index": 0}
        elif answer.ending.text or answer.ending.thinking:
            yield {"type": "content-end", "index": 0}
        error = BROKE_DOWN.message if answer.stop == "ERROR" else None
        yield {"type": "message-end", "delta": present(finish_reason=answer.stop, error=error, usage=_usage(answer))}


def _v1_tool_calls(answer: Answer) -> list[Json] | None:
    return [{"name": answer.tool, "parameters": answer.parsed_arguments}] if answer.ending.arguments else None


def _v2_content(answer: Answer) -> tuple[str, str]:
    return ("thinking", answer.ending.thinking) if answer.ending.thinking else ("text", answer.ending.text)


def _v2_tool_call(answer: Answer, arguments: str) -> Json:
    return {"id": f"call_{answer.id}", "type": "function", "function": {"name": answer.tool, "arguments": arguments}}


def _v2_event(kind: str, **message: Json) -> Json:
    return {"type": kind, "index": 0, "delta": {"message": message}}


def _usage(answer: Answer) -> Json:
    tokens = {"input_tokens": answer.usage.input, "output_tokens": answer.usage.output}
    return {"billed_units": tokens, "tokens": tokens, "cached_tokens": answer.usage.cached}
