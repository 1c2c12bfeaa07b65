"""The calls that the relay benchmark makes, shaped like the providers' own."""

import gzip
import json
import random
from base64 import b64encode
from dataclasses import dataclass
from functools import cached_property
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
    title: str
    path: str
    request: bytes
    pieces: list[bytes]  # more than one make a stream, each written by itself
    calls: int
    at_once: int = 32
    pace: float = 0  # seconds between events
    per_event: bool = False  # the unit of work; otherwise a call
    coding: str | None = None
    new_connection: bool = False  # for each call
    socket: bool = False  # the pieces are WebSocket messages, and the request is sent before each

    @cached_property
    def reply(self) -> bytes:
        return b"".join(self.pieces)

    def request_for(self, model: str) -> bytes:
        return self.request.replace(b"gpt-4o", model.encode())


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


def _text_stream(events: int) -> list[bytes]:
    return _chat_stream([{"content": _text(1)} for _ in range(events - 2)], "stop")


def _json_in_fragments(fragments: int) -> list[str]:
    rows = [{"id": number, "done": False, "note": _text(4)} for number in range(fragments // 14)]
    text = json.dumps({"rows": rows})
    return [text[start : start + 4] for start in range(0, len(text), 4)]


def _json_stream(fragments: int) -> list[bytes]:
    return _chat_stream([{"content": part} for part in _json_in_fragments(fragments)], "stop")


def _sound() -> str:
    """100 ms of it."""
    return b64encode(_random.randbytes(4800)).decode()


def _spoken_turn(messages: int) -> list[bytes]:
    sound = {"type": "response.output_audio.delta", "response_id": "resp_1", "delta": _sound()}
    done = {"id": "resp_1", "status": "completed", "usage": {"input_tokens": 250, "output_tokens": 200}}
    events = [{"type": "response.created", "response": {"id": "resp_1"}}, *[sound] * (messages - 2)]
    return [_json(event) for event in (*events, {"type": "response.done", "response": done})]


def _anthropic_tool_stream(fragments: int) -> list[bytes]:
    message = {"id": "msg_1", "model": "claude-sonnet-4-5", "content": [], "usage": {"input_tokens": 250}}
    deltas = [{"type": "input_json_delta", "partial_json": part} for part in _json_in_fragments(fragments)]
    events: list[dict[str, Any]] = [
        {"type": "message_start", "message": message},
        {"type": "content_block_start", "index": 0, "content_block": {"type": "tool_use", "id": "t", "name": "write"}},
        *({"type": "content_block_delta", "index": 0, "delta": delta} for delta in deltas),
        {"type": "message_delta", "delta": {"stop_reason": "tool_use"}, "usage": {"output_tokens": fragments}},
        {"type": "message_stop"},
    ]
    return [_event(event) for event in events]


_ANSWER = [_chat_answer(_text(105))]
_ASKED, _STREAMED = chat_request(2), chat_request(2, stream=True)
_FOR_JSON = chat_request(2, stream=True, response_format={"type": "json_object"})
_WITH_TOOLS = chat_request(2, stream=True, tools=[{"name": "write", "description": _text(40)}])
_SPEECH = _json({"type": "input_audio_buffer.append", "audio": _sound()})
_PACED: dict[str, Any] = {"calls": 100, "at_once": 100, "pace": 0.02, "per_event": True}
_BURST: dict[str, Any] = {"calls": 320, "at_once": 8, "per_event": True}

MAIN = [
    Workload("Unary call", _CHAT, _ASKED, _ANSWER, calls=6400),
    Workload("400 KB call", _CHAT, chat_request(400, stream=True), _text_stream(20), 640, at_once=8, pace=0.001),
    Workload("Paced event", _CHAT, _STREAMED, _text_stream(100), **_PACED),
    Workload("Burst event", _CHAT, _STREAMED, _text_stream(1000), **_BURST),
]
OTHERS = [
    Workload("Unary call, gzip", _CHAT, _ASKED, [gzip.compress(_ANSWER[0], mtime=0)], 6400, coding="gzip"),
    Workload("Unary call on a new connection", _CHAT, _ASKED, _ANSWER, 640, new_connection=True),
    Workload("Tool-call event, paced", "/v1/messages", _WITH_TOOLS, _anthropic_tool_stream(100), **_PACED),
    Workload("Tool-call event, burst", "/v1/messages", _WITH_TOOLS, _anthropic_tool_stream(1000), **_BURST),
    Workload("JSON event, burst", _CHAT, _FOR_JSON, _json_stream(1000), **_BURST),
    Workload("Text event with tools offered, burst", _CHAT, _WITH_TOOLS, _text_stream(1000), **_BURST),
    Workload("WebSocket audio, 100 ms each way", "/v1/realtime", _SPEECH, _spoken_turn(100), socket=True, **_PACED),
    Workload("4 MB prompt", _CHAT, chat_request(4000), _ANSWER, 64, at_once=4),
    Workload("8 MB answer", _CHAT, _ASKED, [_chat_answer(b64encode(_random.randbytes(6_000_000)).decode())], 48, 4),
]
