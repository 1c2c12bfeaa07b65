"""OpenAI Chat Completions and Completions, with the fields that compatible servers add."""

from typing import Any

from whystop.dialects.base import Dialect, note_call, paths
from whystop.dialects.failures import failure_of, read_error_body
from whystop.stops.facts import MAX_VALUE_LENGTH, Choice, Facts
from whystop.text import clip
from whystop.wire.decoding import Decoder, Shape


class Function(Shape):
    name: str | None = None
    arguments: Any = None


class ToolCall(Shape):
    index: int | None = None
    id: str | None = None
    function: Function | None = None


class _Part(Shape):
    type: str | None = None
    text: str | None = None


class _Message(Shape):
    content: str | list[_Part] | None = None
    refusal: str | None = None
    reasoning: Any = None
    reasoning_content: Any = None
    executed_tools: list[Shape] | None = None  # Groq ran these itself
    tool_calls: list[ToolCall] | None = None
    function_call: Function | None = None
    audio: Any = None
    images: Any = None


class TokenDetails(Shape):
    cached_tokens: int | None = None
    cache_write_tokens: int | None = None
    reasoning_tokens: int | None = None


class _Usage(Shape):
    prompt_tokens: int | None = None
    completion_tokens: int | None = None
    total_tokens: int | None = None
    prompt_tokens_details: TokenDetails | None = None
    completion_tokens_details: TokenDetails | None = None
    prompt_cache_hit_tokens: int | None = None  # DeepSeek
    num_cached_tokens: int | None = None  # Mistral
    cached_tokens: int | None = None  # Together, Moonshot
    reasoning_tokens: int | None = None  # SGLang


class _Choice(Shape):
    index: int | None = None
    delta: _Message | None = None
    message: _Message | None = None
    text: str | None = None
    finish_reason: str | int | None = None
    native_finish_reason: str | None = None  # OpenRouter
    stop_reason: str | int | None = None  # vLLM
    matched_stop: Any = None  # SGLang
    usage: _Usage | None = None  # Moonshot
    error: Any = None


class _Groq(Shape):
    usage: _Usage | None = None
    error: Any = None


class _Timings(Shape):  # llama.cpp
    prompt_n: int | None = None
    cache_n: int | None = None
    predicted_n: int | None = None


class _Completion(Shape):
    id: str | None = None
    object: str | None = None
    model: str | None = None
    choices: list[_Choice] | None = None
    usage: _Usage | None = None
    error: Any = None
    x_groq: _Groq | None = None
    timings: _Timings | None = None


_decode = Decoder(_Completion).decode
NO_DETAILS = TokenDetails()
_NUMERIC_FAULT = "NaN happened"


def read(facts: Facts, document: bytes) -> None:
    body = _decode(document)
    if facts.response_model is None or facts.response_id is None:
        facts.identify(body.id, body.model)
    if body.choices:
        for position, found in enumerate(body.choices):
            _read_choice(facts.choice(position if found.index is None else found.index), found)
            if found.usage and not body.usage:
                body.usage = found.usage
    elif body.object == "error":
        read_error_body(facts, document)
    if body.error:
        facts.fail(failure_of(body.error))
    if body.x_groq:
        facts.fail(failure_of(body.x_groq.error))
        body.usage = body.usage or body.x_groq.usage
    if body.usage:
        _read_usage(facts, body.usage)
    elif (timings := body.timings) and timings.prompt_n is not None:
        facts.count(timings.prompt_n + (timings.cache_n or 0), timings.predicted_n, timings.cache_n)


def _read_choice(choice: Choice, found: _Choice) -> None:
    if found.delta:
        _read_message(choice, found.delta)
    if found.message:
        # A stream may repeat the whole message beside its deltas.
        _read_message(choice, found.message, check_arguments=not choice.has_client_call)
    if found.text:
        choice.output()
    if found.finish_reason is not None:
        choice.stop(found.finish_reason)
        matched = found.stop_reason or found.matched_stop
        if matched == _NUMERIC_FAULT:
            choice.native_value = _NUMERIC_FAULT
        elif isinstance(matched, str) and matched not in (found.finish_reason, "end_turn"):
            choice.stop_string = matched[:MAX_VALUE_LENGTH]
    if found.native_finish_reason:
        choice.native_value = clip(found.native_finish_reason, MAX_VALUE_LENGTH)
    if found.error:
        choice.failure = choice.failure or failure_of(found.error)


def _read_message(choice: Choice, message: _Message, *, check_arguments: bool = True) -> None:
    if content := message.content:
        if isinstance(content, str):
            # Some servers pad a tool call with a line break.
            if not (choice.ends_in_client_call and content.isspace()):
                choice.output()
        else:
            for part in content:
                _read_part(choice, part)
    elif message.reasoning or message.reasoning_content:
        choice.reasoning()
    if message.refusal:
        choice.refusal()
    if message.audio or message.images or message.executed_tools:
        choice.output()
    # Some servers send a blank call with every message.
    if (function := message.function_call) and (function.name or function.arguments):
        note_call(choice, None, function.arguments)
    for position, call in enumerate(message.tool_calls or ()):
        if not (call.id or call.function is None or call.function.name or call.function.arguments):
            continue
        arguments = call.function.arguments if call.function and check_arguments else None
        key = position if call.index is None else call.index
        if call.id and (not isinstance(arguments, str) or arguments[:1] in ("", "{")):
            choice.restart_arguments(key)  # some servers give every call the same index, or none
        note_call(choice, key, arguments)


def _read_part(choice: Choice, part: _Part) -> None:
    if part.type in ("thinking", "reasoning"):
        choice.reasoning()
    elif part.type == "refusal":
        choice.refusal()
    elif part.text or part.type not in ("text", None):
        choice.output()


def _read_usage(facts: Facts, usage: _Usage) -> None:
    prompt = usage.prompt_tokens_details or NO_DETAILS
    reasoning = (usage.completion_tokens_details or NO_DETAILS).reasoning_tokens
    if reasoning is None:
        reasoning = usage.reasoning_tokens
    spellings = (prompt.cached_tokens, usage.prompt_cache_hit_tokens, usage.num_cached_tokens, usage.cached_tokens)
    cached = next((count for count in spellings if count is not None), None)
    facts.count(usage.prompt_tokens, usage.completion_tokens, cached, prompt.cache_write_tokens, reasoning)
    if reasoning and usage.total_tokens:
        # xAI and Vertex count reasoning apart from the completion, which shows in their total.
        rest = usage.total_tokens - (usage.prompt_tokens or 0) - (usage.completion_tokens or 0)
        facts.output_excludes_reasoning = rest == reasoning


CHAT = Dialect(
    "openai_chat",
    read,
    posts=paths(
        r"/(?:chat|agents)/completions"
        r"|/publishers/(?:mistralai|ai21)/models/(?P<model>[^/:]+):(?:rawPredict|(?P<stream>streamRawPredict))"
    ),
)
COMPLETIONS = Dialect("openai_completions", read, posts=paths("/completions"), operation="text_completion")
