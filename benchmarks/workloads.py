"""The calls that the relay benchmark makes, shaped like the providers' own."""

import gzip
import json
import random
from base64 import b64encode
from dataclasses import dataclass
from functools import cache
from typing import Any

_WORDS = [
    "the",
    "a",
    "model",
    "answer",
    "value",
    '"quoted"',
    "if",
    "return\n",
    "for",
    "café",
    "stream",
    "{x}",
    "42",
    "limit",
    "because",
    "request",
]
_random = random.Random(0)
_CHAT = "/v1/chat/completions"
_CHAT_FIELDS = {
    "id": "chatcmpl-" + "a" * 29,
    "created": 1798761600,
    "model": "gpt-4o-2024-08-06",
    "service_tier": "default",
}
_CHAT_USAGE = {
    "prompt_tokens": 250,
    "completion_tokens": 200,
    "total_tokens": 450,
    "prompt_tokens_details": {"cached_tokens": 0, "audio_tokens": 0},
    "completion_tokens_details": {"reasoning_tokens": 0, "audio_tokens": 0},
}


@dataclass(frozen=True)
class Workload:
    path: str
    request: bytes
    pieces: list[bytes]  # more than one make a stream, each written by itself
    calls: int
    at_once: int = 32
    pace: float = 0  # seconds between events
    per_event: bool = False  # the unit of work; otherwise a call
    coding: str | None = None


def _text(words: int) -> str:
    return " ".join(_random.choices(_WORDS, k=words))


def _json(value: Any) -> bytes:
    return json.dumps(value, separators=(",", ":")).encode()


def chat_request(messages: int, **fields: Any) -> bytes:
    turns = [{"role": "user", "content": _text(160)} for _ in range(messages)]
    return _json({"messages": turns, "model": "gpt-4o", "max_tokens": 1024, **fields})


def _event(value: dict[str, Any]) -> bytes:
    name = f"event: {value['type']}\n".encode() if "type" in value else b""
    return name + b"data: " + _json(value) + b"\n\n"


def _chat_answer(content: str) -> bytes:
    choice = {"index": 0, "message": {"role": "assistant", "content": content}, "finish_reason": "stop"}
    return _json({**_CHAT_FIELDS, "object": "chat.completion", "choices": [choice], "usage": _CHAT_USAGE})


def _chat_stream(deltas: list[dict[str, Any]], finish_reason: str) -> list[bytes]:
    def event(delta: dict[str, Any], reason: str | None, **more: Any) -> bytes:
        choice = {"index": 0, "delta": delta, "logprobs": None, "finish_reason": reason}
        return _event({**_CHAT_FIELDS, "object": "chat.completion.chunk", "choices": [choice], **more})

    return [*(event(delta, None) for delta in deltas), event({}, finish_reason, usage=_CHAT_USAGE), b"data: [DONE]\n\n"]


def _anthropic_tool_stream(fragments: int) -> list[bytes]:
    message = {"id": "msg_1", "model": "claude-sonnet-4-5", "content": [], "usage": {"input_tokens": 250}}
    arguments = json.dumps({"path": "a.py", "text": _text(fragments)})
    size = len(arguments) // fragments + 1
    deltas = [
        {"type": "input_json_delta", "partial_json": arguments[n : n + size]} for n in range(0, len(arguments), size)
    ]
    events: list[dict[str, Any]] = [
        {"type": "message_start", "message": message},
        {"type": "content_block_start", "index": 0, "content_block": {"type": "tool_use", "id": "t", "name": "write"}},
        *({"type": "content_block_delta", "index": 0, "delta": delta} for delta in deltas),
        {"type": "message_delta", "delta": {"stop_reason": "tool_use"}, "usage": {"output_tokens": fragments}},
        {"type": "message_stop"},
    ]
    return [_event(event) for event in events]


@cache
def workloads() -> dict[str, Workload]:
    def text_stream(events: int) -> list[bytes]:
        return _chat_stream([{"content": _text(1)} for _ in range(events - 2)], "stop")

    answer = _chat_answer(_text(105))
    image = _chat_answer(b64encode(_random.randbytes(6_000_000)).decode())
    asked, streamed = chat_request(2), chat_request(2, stream=True)
    paced: dict[str, Any] = {"calls": 100, "at_once": 100, "pace": 0.02, "per_event": True}
    return {
        "Unary call: 2 KB in, 1 KB out": Workload(_CHAT, asked, [answer], calls=6400),
        "Agent call: 400 KB in, 20 events out": Workload(
            _CHAT, chat_request(400, stream=True), text_stream(20), 640, 8, 0.001
        ),
        "Event, paced: 100 streams at 50 a second": Workload(_CHAT, streamed, text_stream(100), **paced),
        "Event, in a burst of 1,000": Workload(_CHAT, streamed, text_stream(1000), 160, 8, per_event=True),
        "Tool-call event, paced": Workload("/v1/messages", streamed, _anthropic_tool_stream(100), **paced),
        "Unary call, gzip": Workload(_CHAT, asked, [gzip.compress(answer, mtime=0)], 6400, coding="gzip"),
        "4 MB prompt": Workload(_CHAT, chat_request(4000), [answer], 64, 4),
        "8 MB answer": Workload(_CHAT, asked, [image], 48, 4),
    }
