"""Cohere Chat, v1 and v2."""

from typing import Any

from whystop.dialects.base import Dialect, Json, Part, Recognised, flat_envelope, object_at, paths, text_at
from whystop.dialects.failures import failure_of
from whystop.dialects.openai_chat import ToolCall
from whystop.dialects.requests import Format, Request, is_json_format, reader_of
from whystop.stops.bill import Charge, count_or_zero
from whystop.stops.choice import Choice
from whystop.stops.facts import Facts
from whystop.wire.decoding import Decoder, Shape

_EVENT_PREFIXES = ("message-", "content-", "tool-", "citation-", "stream-", "text-generation", "search-")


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
    reasoning_tokens: int | None = None


class _Usage(Shape):
    tokens: _Tokens | None = None
    billed_units: _Tokens | None = None
    cached_tokens: int | None = None


class _Answer(Shape):
    finish_reason: Any = None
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
    event = _decode(document, facts)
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
            (choice.text if event.event_type == "text-generation" else choice.whole_message)(answer.text)
        if answer.tool_calls:
            choice.client_call()
        choice.stop(answer.finish_reason)
        facts.fail(failure_of(answer.error))
        if (usage := answer.usage or answer.meta) and (tokens := usage.tokens or usage.billed_units):
            facts.count(tokens.input_tokens, tokens.output_tokens, usage.cached_tokens, None, tokens.reasoning_tokens)
            if billed := usage.billed_units:  # far fewer, as Cohere's own preamble is free
                facts.bill.seller = "cohere"
                facts.bill.charges = (Charge(count_or_zero(billed.input_tokens), count_or_zero(billed.output_tokens)),)


def _read_message(choice: Choice, message: _Message, index: int) -> None:
    if message.tool_plan:
        choice.reasoning(message.tool_plan)
    for content in [message.content] if isinstance(message.content, _Content) else message.content or ():
        if content.text:
            choice.text(content.text)
        elif content.thinking:
            choice.reasoning(content.thinking)
    calls = [message.tool_calls] if isinstance(message.tool_calls, ToolCall) else message.tool_calls or ()
    for position, call in enumerate(calls, index):
        choice.client_call(position, call.function.arguments if call.function else None)


def _recognise(body: Json) -> Recognised | None:
    if (kind := text_at(body, "event_type") or text_at(body, "type")).startswith(_EVENT_PREFIXES):
        return Recognised(CHAT, Part.OPENING if kind in ("message-start", "stream-start") else Part.EVENT)
    message = object_at(body, "message")
    is_an_answer = "message" in body and (body.get("finish_reason") or message.get("role") == "assistant")
    return Recognised(CHAT, Part.WHOLE) if body.get("generation_id") or (body.get("id") and is_an_answer) else None


class _Request(Request):
    response_format: Format | None = None

    def asks_for_json(self) -> bool:
        return is_json_format(self.response_format)


_PATHS = paths(r"(?<!/api)/v1/chat|/v2/chat")  # /api/v1/chat is LM Studio's own API, which gives no stop value
CHAT = Dialect(
    "cohere_chat",
    read,
    _recognise,
    posts=_PATHS,
    shared_posts=_PATHS,
    read_request=reader_of(_Request),
    error_envelope=flat_envelope,
)
DIALECTS = (CHAT,)
