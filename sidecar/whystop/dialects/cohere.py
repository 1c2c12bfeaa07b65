"""Cohere Chat, v1 and v2."""

from typing import Any

from whystop.dialects.base import Dialect, note_call, paths
from whystop.dialects.failures import failure_of, flat_envelope
from whystop.dialects.openai_chat import ToolCall
from whystop.stops.facts import Choice, Facts
from whystop.wire.decoding import Decoder, Shape


class _Content(Shape):
    text: str | None = None
    thinking: str | None = None


class _Message(Shape):
    """Events hold one item where a whole message holds a list."""

    content: list[_Content] | _Content | None = None
    tool_calls: list[ToolCall] | ToolCall | None = None
    tool_plan: str | None = None


class _Tokens(Shape):
    input_tokens: int | None = None
    output_tokens: int | None = None


class _Usage(Shape):
    tokens: _Tokens | None = None
    billed_units: _Tokens | None = None
    cached_tokens: int | None = None


class _Answer(Shape):
    finish_reason: str | None = None
    message: _Message | str | None = None
    usage: _Usage | None = None
    error: Any = None
    # v1
    text: str | None = None
    tool_calls: list[Shape] | None = None
    meta: _Usage | None = None


class _Event(_Answer):
    """An event, or a whole answer."""

    id: str | None = None
    type: str | None = None
    index: int | None = None
    delta: _Answer | None = None
    # v1
    generation_id: str | None = None
    event_type: str | None = None
    response: _Answer | None = None
    tool_call_delta: Shape | None = None


_decode = Decoder(_Event).decode


def read(facts: Facts, document: bytes) -> None:
    event = _decode(document)
    facts.identify(event.id or event.generation_id, None)
    facts.streamed |= event.event_type is not None
    facts.closed |= event.type == "message-end" or event.event_type == "stream-end"
    choice = facts.choice()
    if event.tool_call_delta:
        choice.client_call()
    for answer in (event, event.delta, event.response):
        if answer is None:
            continue
        if isinstance(answer.message, _Message):
            _read_message(choice, answer.message, event.index or 0)
        if answer.text:
            choice.output()
        if answer.tool_calls:
            choice.client_call()
        choice.stop(answer.finish_reason)
        facts.fail(failure_of(answer.error))
        if (usage := answer.usage or answer.meta) and (tokens := usage.tokens or usage.billed_units):
            facts.count(tokens.input_tokens, tokens.output_tokens, usage.cached_tokens)


def _read_message(choice: Choice, message: _Message, index: int) -> None:
    if message.tool_plan:
        choice.reasoning()
    for content in [message.content] if isinstance(message.content, _Content) else message.content or ():
        if content.text:
            choice.output()
        elif content.thinking:
            choice.reasoning()
    calls = [message.tool_calls] if isinstance(message.tool_calls, ToolCall) else message.tool_calls or ()
    for position, call in enumerate(calls, index):
        note_call(choice, position, call.function.arguments if call.function else None)


CHAT = Dialect("cohere_chat", read, posts=paths(r"/v[12]/chat"), error_envelope=flat_envelope)
