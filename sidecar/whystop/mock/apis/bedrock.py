"""Bedrock Converse, and InvokeModel with Claude's and Nova's bodies."""

import base64
from collections.abc import Iterator
from typing import ClassVar

from whystop.mock.answer import Answer, Failure, Json, pieces, present
from whystop.mock.api import BROKE_DOWN, HttpApi, Stops
from whystop.mock.apis.anthropic import Messages
from whystop.mock.endings import UNMAPPED
from whystop.mock.framing import Framing, aws_frame, dump

_EVENT_STREAM = "application/vnd.amazon.eventstream"
_ERROR_TYPES = {
    400: "ValidationException",
    401: "UnrecognizedClientException",
    429: "ThrottlingException",
    500: "InternalServerException",
    503: "ServiceUnavailableException",
    529: "ServiceUnavailableException",
}
_STREAM_EXCEPTION = "modelStreamErrorException"
_LATENCY_MS = 420


def _encode_event(event: Json) -> bytes:
    """An event is written here as `{name: payload}`; on the wire the name is a header."""
    [(name, payload)] = event.items()
    kind = "exception" if name == _STREAM_EXCEPTION else "event"
    headers = {f":{kind}-type": name, ":content-type": "application/json", ":message-type": kind}
    return aws_frame(headers, dump(payload))


def _encode_chunk(event: Json) -> bytes:
    if _STREAM_EXCEPTION in event:
        return _encode_event(event)
    return _encode_event({"chunk": {"bytes": base64.b64encode(dump(event)).decode()}})


class _Bedrock(HttpApi):
    request_id_header: ClassVar[str | None] = "x-amzn-requestid"
    rate_limit_header: ClassVar[str | None] = None
    only_streamed: ClassVar[tuple[str, ...]] = ("error", "bad-arguments")

    def error(self, failure: Failure) -> Json:
        return {"message": failure.message}

    def headers(self, status: int) -> dict[str, str]:
        return super().headers(status) | present(**{"x-amzn-errortype": _ERROR_TYPES.get(status)})

    def events(self, answer: Answer) -> Iterator[Json]:
        if answer.ending.name == "error":
            yield from self.opening(answer)
            yield {_STREAM_EXCEPTION: self.error(BROKE_DOWN)}
        else:
            yield from super().events(answer)


class Converse(_Bedrock):
    title = "Bedrock Converse"
    framing = Framing(_EVENT_STREAM, _encode_event)
    stops: ClassVar[Stops] = {
        **dict.fromkeys(("normal", "empty", "at-limit"), "end_turn"),
        **dict.fromkeys(("truncated", "truncated-tool-call", "all-reasoning"), "max_tokens"),
        **dict.fromkeys(("tool-call", "bad-arguments", "no-call"), "tool_use"),
        "stop-sequence": "stop_sequence",
        "filtered": "content_filtered",
        "prompt-blocked": "guardrail_intervened",
        "malformed-call": "malformed_tool_use",
        "context-full": "model_context_window_exceeded",
        "unmapped": UNMAPPED,
        "missing": None,
        "error": None,
    }
    cache_read_field = "cacheReadInputTokens"

    def whole(self, answer: Answer) -> Json:
        message = {"role": "assistant", "content": _blocks(answer)}
        return present(output={"message": message}, stopReason=answer.stop, **self._metadata(answer))

    def opening(self, answer: Answer) -> Iterator[Json]:
        ending = answer.ending
        yield {"messageStart": {"role": "assistant"}}
        if ending.arguments:
            yield {"contentBlockStart": {"contentBlockIndex": 0, "start": {"toolUse": _tool(answer)}}}
        for delta in (
            *({"text": piece} for piece in pieces(ending.text)),
            *({"reasoningContent": {"text": piece}} for piece in pieces(ending.thinking)),
            *({"toolUse": {"input": piece}} for piece in pieces(ending.arguments)),
        ):
            yield {"contentBlockDelta": {"contentBlockIndex": 0, "delta": delta}}

    def closing(self, answer: Answer) -> Iterator[Json]:
        if _blocks(answer):
            yield {"contentBlockStop": {"contentBlockIndex": 0}}
        yield {"messageStop": present(stopReason=answer.stop)}
        yield {"metadata": self._metadata(answer)}

    def _metadata(self, answer: Answer) -> Json:
        usage = answer.usage
        tokens = {
            "inputTokens": usage.input - usage.cached,
            self.cache_read_field: usage.cached,
            "outputTokens": usage.output,
            "totalTokens": usage.input + usage.output,
        }
        return {"usage": tokens, "metrics": {"latencyMs": _LATENCY_MS}}


class _Invoke(_Bedrock):
    def events(self, answer: Answer) -> Iterator[Json]:
        *events, last = super().events(answer)
        yield from events
        if answer.ending.fault is None and _STREAM_EXCEPTION not in last:
            last["amazon-bedrock-invocationMetrics"] = {
                "inputTokenCount": answer.usage.input - answer.usage.cached,
                "cacheReadInputTokenCount": answer.usage.cached,
                "outputTokenCount": answer.usage.output,
                "invocationLatency": _LATENCY_MS,
            }
        yield last


class InvokeClaude(_Invoke, Messages):
    title = "Bedrock InvokeModel with Claude"
    framing = Framing(_EVENT_STREAM, _encode_chunk)


class InvokeNova(_Invoke, Converse):
    title = "Bedrock InvokeModel with Nova"
    framing = Framing(_EVENT_STREAM, _encode_chunk)
    cache_read_field = "cacheReadInputTokenCount"
    # Guardrails are reported apart from the model's own body, and only to a request that names one.
    stops: ClassVar[Stops] = {name: stop for name, stop in Converse.stops.items() if name != "prompt-blocked"}


def _tool(answer: Answer) -> Json:
    return {"toolUseId": f"tooluse_{answer.id}", "name": answer.tool}


def _blocks(answer: Answer) -> list[Json]:
    ending = answer.ending
    if ending.arguments:
        return [{"toolUse": {**_tool(answer), "input": answer.parsed_arguments}}]
    if ending.thinking:
        return [{"reasoningContent": {"reasoningText": {"text": ending.thinking}}}]
    return [{"text": ending.text}] if ending.text else []
