"""Anthropic Messages, also on Vertex."""

from typing import Any

from whystop.dialects.base import Dialect, note_call, paths
from whystop.dialects.failures import anthropic_envelope, failure_of, read_error_body
from whystop.stops.facts import MAX_VALUE_LENGTH, Choice, Facts
from whystop.text import clip
from whystop.wire.decoding import Decoder, Shape


class _Block(Shape):
    type: str | None = None
    text: str | None = None


class _OutputDetails(Shape):
    thinking_tokens: int | None = None


class _Usage(Shape):
    input_tokens: int | None = None
    output_tokens: int | None = None
    cache_read_input_tokens: int | None = None
    cache_creation_input_tokens: int | None = None
    output_tokens_details: _OutputDetails | None = None


class _StopDetails(Shape):
    category: str | None = None


class _Stopping(Shape):
    stop_reason: str | int | None = None
    stop_sequence: str | None = None
    stop_details: _StopDetails | None = None


class _Delta(_Stopping):
    text: str | None = None
    thinking: str | None = None
    partial_json: str | None = None


class _Message(_Stopping):
    id: str | None = None
    model: str | None = None
    content: list[_Block] | None = None
    usage: _Usage | None = None


class _Event(_Message):
    """An event, or a whole message."""

    type: str | None = None
    index: int | None = None
    message: _Message | str | None = None
    content_block: _Block | None = None
    delta: _Delta | None = None
    error: Any = None


_decode = Decoder(_Event).decode


def read(facts: Facts, document: bytes) -> None:
    event = _decode(document)
    choice = facts.choice()
    if delta := event.delta:
        if delta.text:
            choice.output()
        elif delta.thinking:
            choice.reasoning()
        elif delta.partial_json:
            # Server-side tools stream their input the same way.
            if choice.ends_in_client_call:
                note_call(choice, event.index, delta.partial_json)
        else:
            _read_stop(facts, delta)
            _read_usage(facts, event.usage)
    elif event.content_block:
        _read_block(choice, event.content_block)
    elif event.type == "message_stop":
        facts.closed = True
    elif event.type == "error":
        read_error_body(facts, document)
    else:
        message = event.message if isinstance(event.message, _Message) else event
        facts.identify(message.id, message.model)
        for block in message.content or ():
            _read_block(choice, block)
        _read_stop(facts, message)
        _read_usage(facts, message.usage)
    if event.error:
        facts.fail(failure_of(event.error))


def _read_block(choice: Choice, block: _Block) -> None:
    kind = block.type or ""
    if kind == "tool_use":
        choice.client_call()
    elif block.text or kind.endswith(("_tool_use", "_tool_result")) or kind in ("image", "container_upload"):
        choice.output()


def _read_stop(facts: Facts, stopping: _Stopping) -> None:
    choice = facts.choice()
    choice.stop(stopping.stop_reason)
    if stopping.stop_sequence:  # llama.cpp names it beside `end_turn`
        choice.stop_string = stopping.stop_sequence[:MAX_VALUE_LENGTH]
    if stopping.stop_reason == "refusal" and stopping.stop_details and stopping.stop_details.category:
        facts.refusal_category = clip(stopping.stop_details.category, 64)
    if facts.max_tokens == 0:
        facts.is_generation = False  # it only warms the cache


def _read_usage(facts: Facts, usage: _Usage | None) -> None:
    if usage:
        facts.input_excludes_cache = True
        facts.count(
            usage.input_tokens,
            usage.output_tokens,
            usage.cache_read_input_tokens,
            usage.cache_creation_input_tokens,
            usage.output_tokens_details.thinking_tokens if usage.output_tokens_details else None,
        )


MESSAGES = Dialect(
    "anthropic_messages",
    read,
    posts=paths(
        r"(?:^|/v\d\w*|/anthropic)/messages"
        r"|/publishers/anthropic/models/(?!count-tokens)(?P<model>[^/:]+):(?:rawPredict|(?P<stream>streamRawPredict))"
    ),
    error_envelope=anthropic_envelope,
)
