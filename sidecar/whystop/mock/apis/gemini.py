"""Gemini generateContent, streamed as SSE or as one JSON array."""

import base64
import json
from collections.abc import Iterator
from typing import ClassVar

from whystop.mock.answer import Answer, Failure, Json, pieces, present
from whystop.mock.api import BROKE_DOWN, HttpApi, Stops
from whystop.mock.endings import UNMAPPED
from whystop.mock.framing import JSON_ARRAY, Framing, dump

_STATUSES = {
    400: "INVALID_ARGUMENT",
    401: "UNAUTHENTICATED",
    429: "RESOURCE_EXHAUSTED",
    500: "INTERNAL",
    503: "UNAVAILABLE",
}


def google_error(failure: Failure) -> Json:
    return {"error": {"code": failure.status, "message": failure.message, "status": _STATUSES[failure.status]}}


def usage_metadata(answer: Answer, output_field: str) -> Json:
    usage, choices = answer.usage, answer.call.choices
    counts = {
        "promptTokenCount": usage.input,
        "cachedContentTokenCount": usage.cached,
        output_field: (usage.output - usage.reasoning) * choices,
        "thoughtsTokenCount": usage.reasoning * choices,
        "totalTokenCount": usage.input + usage.output * choices,
    }
    return {name: count for name, count in counts.items() if count}


def _encode_sse(event: Json) -> bytes:
    # An error in mid-stream comes as bare JSON, outside the SSE framing.
    if "error" in event:
        return json.dumps(event, indent=2).encode() + b"\n"
    return b"data: " + dump(event) + b"\r\n\r\n"


class Generate(HttpApi):
    title = "Gemini generateContent"
    framing = Framing("text/event-stream", _encode_sse)
    request_id_header = "x-goog-request-id"
    only_streamed = ("error",)
    # With no closing marker, a stream that lacks its reason is one that ended early.
    only_unary = ("missing",)
    stops: ClassVar[Stops] = {
        **dict.fromkeys(("normal", "empty", "at-limit", "tool-call"), "STOP"),
        **dict.fromkeys(("truncated", "all-reasoning"), "MAX_TOKENS"),
        **dict.fromkeys(("filtered", "prompt-blocked"), "SAFETY"),
        "continuation": "CONTINUATION",
        "malformed-call": "MALFORMED_FUNCTION_CALL",
        "unmapped": UNMAPPED.upper(),
        "missing": None,
        "error": None,
    }

    def error(self, failure: Failure) -> Json:
        return google_error(failure)

    def whole(self, answer: Answer) -> Json:
        return _finished(answer, _parts(answer, [answer.ending.text]))

    def opening(self, answer: Answer) -> Iterator[Json]:
        for part in _parts(answer, pieces(answer.ending.text)):
            yield _document(answer, _candidates(answer, [part]))

    def closing(self, answer: Answer) -> Iterator[Json]:
        yield self.error(BROKE_DOWN) if answer.ending.name == "error" else _finished(answer, [])


class GenerateArray(Generate):
    framing = JSON_ARRAY


def _parts(answer: Answer, texts: list[str]) -> list[Json]:
    if answer.ending.arguments:
        return [{"functionCall": {"name": answer.tool, "args": answer.parsed_arguments}}]
    if answer.ending.thinking:
        return [{"text": answer.ending.thinking, "thought": True}]
    return [{"text": text} for text in texts if text]


def _candidates(answer: Answer, parts: list[Json], **stop: str | None) -> Json:
    candidate = present(content=present(role="model", parts=parts or None), **stop)
    return {"candidates": [{**candidate, "index": index} for index in range(answer.call.choices)]}


def _finished(answer: Answer, parts: list[Json]) -> Json:
    outcome: Json
    if answer.ending.name == "prompt-blocked":
        outcome = {"promptFeedback": {"blockReason": answer.stop}}
    else:
        token = base64.b64encode(answer.id.encode()).decode() if answer.stop == "CONTINUATION" else None
        outcome = _candidates(answer, parts, finishReason=answer.stop, continuationToken=token)
    return _document(answer, {**outcome, "usageMetadata": usage_metadata(answer, "candidatesTokenCount")})


def _document(answer: Answer, fields: Json) -> Json:
    return {**fields, "modelVersion": answer.call.model, "responseId": answer.id}
