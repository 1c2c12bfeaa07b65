"""OpenAI Chat Completions and Completions, with the fields that compatible servers add."""

from typing import Any

from msgspec import Raw

from whystop.dialects.base import Dialect, Json, Part, Recognised, first_at, paths, text_at
from whystop.dialects.failures import BaseResponse, failure_in, failure_of, read_error_body
from whystop.dialects.llama_cpp import CompletionRequest
from whystop.dialects.openai_usage import Usage, read_usage
from whystop.dialects.requests import (
    Format,
    ToolChoice,
    forces_a_call,
    is_json_format,
    measure_prompt,
    prepare_to_measure,
    reader_of,
)
from whystop.stops.choice import MAX_VALUE_LENGTH, Choice
from whystop.stops.facts import Facts
from whystop.wire.decoding import ABSENT, Decoder, Shape, is_filled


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


class _Audio(Shape):
    expires_at: Any = None


class _Message(Shape):
    content: str | list[_Part] | Shape | None = None  # Cloudflare sends a JSON answer as an object
    refusal: str | None = None
    reasoning: Any = None
    reasoning_content: Any = None
    executed_tools: list[Shape] | None = None  # Groq ran these itself
    tool_calls: list[ToolCall] | None = None
    function_call: Function | None = None
    audio: _Audio | None = None
    images: Any = None


class _Native(Shape):
    native_finish_reason: Any = None


class _Choice(Shape):
    index: int | None = None
    delta: _Message | None = None
    message: _Message | None = None
    text: str | None = None
    finish_reason: Any = None
    native_finish_reason: Any = None  # OpenRouter
    provider_specific_fields: _Native | None = None  # LiteLLM
    stop_reason: Any = None  # vLLM
    matched_stop: Any = None  # SGLang
    usage: Usage | None = None  # Moonshot
    error: Any = None


class _Groq(Shape):
    usage: Usage | None = None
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
    usage: Usage | None = None
    error: Any = None
    x_groq: _Groq | None = None
    timings: _Timings | None = None
    base_resp: BaseResponse | None = None
    system_fingerprint: str | None = None
    service_tier: Any = None
    cost: Any = None  # Venice


_decode = Decoder(_Completion).decode
_NUMERIC_FAULT = "NaN happened"


def read(facts: Facts, document: bytes) -> None:
    body = _decode(document, facts)
    if facts.measure_prompt:
        measure_prompt(facts, needed=body.system_fingerprint == "fp_ollama")
    if facts.response_model is None or facts.response_id is None:
        facts.identify(body.id, body.model)
    if body.choices:
        for position, found in enumerate(body.choices):
            index = position if found.index is None else found.index
            _read_choice(facts.choices.get(index) or facts.choice(index), found)  # spares each event a call
            if found.usage and not body.usage:
                body.usage = found.usage
    elif body.object == "error":
        read_error_body(facts, document)
    if body.error:
        facts.fail(failure_of(body.error))
    if body.base_resp:
        facts.fail(failure_in(body.base_resp))
    if body.x_groq:
        facts.fail(failure_of(body.x_groq.error))
        body.usage = body.usage or body.x_groq.usage
    if body.usage:
        read_usage(facts, body.usage)
        facts.bill.note_tier(body.service_tier)
    elif (timings := body.timings) and timings.prompt_n is not None:
        facts.count(timings.prompt_n + (timings.cache_n or 0), timings.predicted_n, timings.cache_n)
    if body.cost and isinstance(body.cost, dict):
        facts.bill.note_cost(body.cost.get("usd"))


def _read_choice(choice: Choice, found: _Choice) -> None:
    if found.delta:
        _read_delta(choice, found.delta)
    if found.message:
        _read_whole_message(choice, found.message)
    if found.text:
        choice.text(found.text)
    if found.finish_reason is not None:
        choice.stop(found.finish_reason)
        if found.provider_specific_fields:
            choice.native_stop(found.provider_specific_fields.native_finish_reason)
        matched = found.stop_reason or found.matched_stop
        if matched == _NUMERIC_FAULT:
            choice.native_stop(matched)
        elif isinstance(matched, str) and matched not in (found.finish_reason, "end_turn"):
            choice.stop_string = matched[:MAX_VALUE_LENGTH]
    if found.native_finish_reason:
        choice.native_stop(found.native_finish_reason)
    if found.error:
        choice.failure = choice.failure or failure_of(found.error)


def _read_delta(choice: Choice, delta: _Message) -> None:
    if thought := delta.reasoning or delta.reasoning_content:
        choice.reasoning(thought if isinstance(thought, str) else "")
    if (content := delta.content) and (text := content if isinstance(content, str) else _text_of(choice, content)):
        choice.text(text)
    if delta.refusal or delta.audio or delta.images or delta.executed_tools:
        _read_other_output(choice, delta)
        if delta.audio and delta.audio.expires_at:  # a stream of audio ends with this, and has no stop value
            choice.implied_value = "stop"
    if delta.tool_calls or delta.function_call:
        _read_calls(choice, delta, check_arguments=True)


def _read_whole_message(choice: Choice, message: _Message) -> None:
    """A stream may repeat the whole message beside its deltas."""
    if isinstance(thought := message.reasoning or message.reasoning_content, str):
        choice.whole_reasoning(thought)
    _read_other_output(choice, message)
    if content := message.content:
        choice.whole_message(content if isinstance(content, str) else _text_of(choice, content))
    if message.tool_calls or message.function_call:
        _read_calls(choice, message, check_arguments=not choice.has_client_call)


def _text_of(choice: Choice, content: list[_Part] | Shape) -> str:
    """Also notes the parts that are not text."""
    if not isinstance(content, list):
        return "{}"  # it stands for the object, which is JSON already
    texts = []
    for part in content:
        if part.type in ("thinking", "reasoning"):
            choice.reasoning(part.text or "")
        elif part.type == "refusal":
            choice.refusal()
        elif part.text:
            texts.append(part.text)
        elif part.type not in ("text", None):
            choice.media()
    return "".join(texts)


def _read_other_output(choice: Choice, message: _Message) -> None:
    if message.refusal:
        choice.refusal()
    if message.audio or message.images:
        choice.media()
    if message.executed_tools:
        choice.server_call()


def _read_calls(choice: Choice, message: _Message, *, check_arguments: bool) -> None:
    # Some servers send a blank call with every message.
    if (function := message.function_call) and (function.name or function.arguments):
        choice.client_call(None, function.arguments if check_arguments else None)
    for position, call in enumerate(message.tool_calls or ()):
        if not (call.id or call.function is None or call.function.name or call.function.arguments):
            continue
        arguments = call.function.arguments if call.function and check_arguments else None
        key = position if call.index is None else call.index
        if call.id and (not isinstance(arguments, str) or arguments[:1] in ("", "{")):
            choice.restart_arguments(key)  # some servers give every call the same index, or none
        choice.client_call(key, arguments)


def _recognise(body: Json) -> Recognised | None:
    if not isinstance(body.get("choices"), list):
        return None
    kind, response_id = text_at(body, "object"), text_at(body, "id") or None
    if not body["choices"]:
        return Recognised(CHAT, Part.WHOLE if kind == "chat.completion" else Part.TRAILER)
    first = first_at(body, "choices")
    if first.get("delta") is not None:
        return Recognised(CHAT, Part.EVENT, response_id)
    if first.get("message") is not None or "chat" in kind:
        return Recognised(CHAT, Part.WHOLE)
    return Recognised(COMPLETIONS, Part.EITHER, response_id)


class _StructuredOutputs(Shape):
    json: Raw = ABSENT


class _NvidiaOptions(Shape):
    guided_json: Raw = ABSENT


class _Request(CompletionRequest):
    """llama.cpp takes its own fields here too."""

    max_completion_tokens: int | None = None
    n: int | None = None
    response_format: Format | str | None = None
    functions: Raw = ABSENT
    function_call: ToolChoice | str | None = None
    guided_json: Raw = ABSENT  # vLLM, as is the next
    structured_outputs: _StructuredOutputs | None = None
    nvext: _NvidiaOptions | None = None

    def output_limit(self) -> int | None:
        return self.max_completion_tokens or super().output_limit()

    def offers_tools(self) -> bool:
        return super().offers_tools() or is_filled(self.functions)

    def forces_call(self) -> bool:
        return forces_a_call(self.tool_choice or self.function_call)

    def asks_for_json(self) -> bool:
        schema = self.structured_outputs.json if self.structured_outputs else (self.nvext or self).guided_json
        return is_json_format(self.response_format) or is_filled(schema) or super().asks_for_json()

    def note(self, facts: Facts, document: bytes) -> None:
        super().note(facts, document)
        facts.choices_asked = self.n
        prepare_to_measure(facts, document)


_read_request = reader_of(_Request)
CHAT = Dialect(
    "openai_chat",
    read,
    _recognise,
    posts=paths(
        r"/(?:chat|agents)/completions"
        r"|/publishers/(?:mistralai|ai21)/models/(?P<model>[^/:]+):(?:rawPredict|(?P<stream>streamRawPredict))"
    ),
    read_request=_read_request,
)
COMPLETIONS = Dialect(
    "openai_completions",
    read,
    posts=paths("/completions"),
    shared_posts=paths("(?<!/v1)/completions"),
    read_request=_read_request,
    operation="text_completion",
)
DIALECTS = (CHAT, COMPLETIONS)
