"""Which dialect a document is in, for responses that come without the path that would say."""

from dataclasses import replace
from enum import Enum, auto
from typing import Any, NamedTuple

import msgspec

from whystop.dialects import (
    anthropic,
    bedrock_converse,
    bedrock_invoke,
    cohere,
    gemini,
    gemini_interactions,
    ollama,
    openai_chat,
    openai_responses,
)
from whystop.dialects.base import Dialect
from whystop.dialects.registry import OTHER
from whystop.stops.facts import Facts
from whystop.wire.decoding import Decoder, Shape


class Part(Enum):
    """How much of a response a document is."""

    WHOLE = auto()
    OPENING = auto()  # the first event of a stream
    EVENT = auto()
    TRAILER = auto()  # an event that can follow the end
    EITHER = auto()  # an event and a whole response look alike
    ERROR = auto()  # all of a response, or the end of any API's stream


class Recognised(NamedTuple):
    dialect: Dialect  # OTHER for an error in a shape that several APIs share
    part: Part
    response_id: str | None = None  # where each event repeats it
    model: str | None = None  # likewise, in APIs that may give no id


class _Choice(Shape):
    delta: Shape | None = None
    message: Shape | None = None
    finish_reason: str | int | None = None
    stop_reason: str | int | None = None


class _Output(Shape):
    message: Shape | None = None


class _Message(Shape):
    role: str | None = None


class _Error(Shape):
    status: str | int | None = None


class _Gemini(Shape):
    candidates: list[_Choice] | None = None
    promptFeedback: Shape | None = None
    usageMetadata: Shape | None = None
    modelVersion: str | None = None
    responseId: str | None = None
    # As its Python SDK dumps it
    prompt_feedback: Shape | None = None
    usage_metadata: Shape | None = None
    model_version: str | None = None
    response_id: str | None = None


class _Marks(_Gemini):
    """The top-level fields that set the dialects apart."""

    id: str | None = None
    object: str | None = None
    type: str | None = None
    event_type: str | None = None
    status: str | int | None = None
    error: _Error | str | bool | None = None
    choices: list[_Choice] | None = None
    output: list[Shape] | _Output | None = None
    content: list[Shape] | str | None = None
    message: _Message | str | None = None
    stop_reason: str | int | None = None
    finish_reason: str | None = None
    generation_id: str | None = None
    done: bool | None = None
    done_reason: str | None = None
    model: str | None = None
    steps: list[Shape] | None = None
    response: _Gemini | str | None = None  # Code Assist wraps Gemini
    # Converse
    stopReason: str | None = None
    messageStart: Shape | None = None
    contentBlockStart: Shape | None = None
    contentBlockDelta: Shape | None = None
    contentBlockStop: Shape | None = None
    messageStop: Shape | None = None
    metadata: "_Metadata | None" = None
    # InvokeModel
    chunk: Shape | None = None
    guardrail: str | None = msgspec.field(default=None, name="amazon-bedrock-guardrailAction")
    generation: str | None = None
    completion: str | None = None
    outputText: str | None = None
    results: list["_Completion"] | None = None
    outputs: list["_Completion"] | None = None
    generations: list["_Completion"] | None = None
    completions: list["_Completion"] | None = None


class _Metadata(Shape):
    usage: Shape | None = None


class _Completion(Shape):
    completionReason: str | None = None
    stop_reason: str | None = None
    finish_reason: str | None = None
    finishReason: Shape | None = None


_decode = Decoder(_Marks).decode
_decode_any = Decoder[Any](Any).decode
_OPENINGS = {"message_start", "message-start", "stream-start", "response.created", "interaction.created"}
_EVENT_PREFIXES = (
    (("message_", "content_block_"), anthropic.MESSAGES),
    (("response.",), openai_responses.RESPONSES),
    (("message-", "content-", "tool-", "citation-", "stream-", "text-generation", "search-"), cohere.CHAT),
)
# Only under `event_type`: OpenAI's stream helper has a `type` of "content.delta".
_INTERACTION_PREFIXES = (("interaction.", "step.", "content."), gemini_interactions.INTERACTIONS)


def recognise(document: bytes) -> Recognised | None:
    """Raises UnreadableError unless the document is a JSON object."""
    marks = _decode(document)
    if marks.guardrail or (marks.chunk and not marks.type):
        return Recognised(bedrock_invoke.INVOKE, Part.EVENT if marks.chunk else Part.EITHER)
    if marks.choices is not None:
        return _with_choices(marks, marks.choices)
    inner = marks.response if isinstance(marks.response, _Gemini) else marks
    return _whole(marks) or _gemini(inner) or _event(marks) or _plain_completion(marks) or _error(marks)


def _with_choices(marks: _Marks, choices: list[_Choice]) -> Recognised:
    if not choices:
        return Recognised(openai_chat.CHAT, Part.WHOLE if marks.object == "chat.completion" else Part.TRAILER)
    first = choices[0]
    if first.stop_reason and not first.finish_reason:  # DeepSeek on Bedrock
        return Recognised(bedrock_invoke.INVOKE, Part.EITHER)
    if first.delta:
        return Recognised(openai_chat.CHAT, Part.EVENT, marks.id)
    if first.message or "chat" in (marks.object or ""):
        return Recognised(openai_chat.CHAT, Part.WHOLE)
    return Recognised(openai_chat.COMPLETIONS, Part.EITHER, marks.id)


def _whole(marks: _Marks) -> Recognised | None:
    if marks.type == "message" or (marks.stop_reason and isinstance(marks.content, list)):
        dialect = anthropic.MESSAGES
    elif marks.object == "response" or (marks.status and isinstance(marks.output, list)):
        dialect = openai_responses.RESPONSES
    elif marks.object == "interaction" or (marks.status and marks.model and (marks.steps or marks.outputs)):
        dialect = gemini_interactions.INTERACTIONS
    elif marks.stopReason or (isinstance(marks.output, _Output) and marks.output.message):
        dialect = bedrock_converse.CONVERSE
    elif marks.done is not None and (marks.model or marks.done_reason):
        return Recognised(ollama.OLLAMA, Part.EITHER, model=marks.model)
    elif not marks.event_type and (marks.generation_id or (marks.id and _is_answer(marks))):
        dialect = cohere.CHAT
    else:
        return None
    return Recognised(dialect, Part.WHOLE)


def _is_answer(marks: _Marks) -> bool:
    return isinstance(marks.message, _Message) and bool(marks.finish_reason or marks.message.role == "assistant")


def _gemini(marks: _Gemini) -> Recognised | None:
    candidates = marks.candidates
    if marks.prompt_feedback or (
        candidates and (marks.model_version or marks.usage_metadata or candidates[0].finish_reason)
    ):
        return Recognised(_GEMINI_DUMP, Part.EITHER, marks.response_id, marks.model_version)
    if candidates is not None or marks.promptFeedback:
        return Recognised(gemini.GENERATE, Part.EITHER, marks.responseId, marks.modelVersion)
    if marks.usageMetadata and (marks.modelVersion or marks.responseId):  # embeddings have usage too
        return Recognised(gemini.GENERATE, Part.TRAILER, marks.responseId)
    return None


def _event(marks: _Marks) -> Recognised | None:
    if marks.type == "ping":
        return Recognised(anthropic.MESSAGES, Part.TRAILER)
    if name := marks.event_type or marks.type:
        for prefixes, dialect in (*_EVENT_PREFIXES, _INTERACTION_PREFIXES) if marks.event_type else _EVENT_PREFIXES:
            if name.startswith(prefixes):
                return Recognised(dialect, Part.OPENING if name in _OPENINGS else Part.EVENT)
    if marks.messageStart:
        return Recognised(bedrock_converse.CONVERSE, Part.OPENING)
    if marks.contentBlockStart or marks.contentBlockDelta or marks.contentBlockStop or marks.messageStop:
        return Recognised(bedrock_converse.CONVERSE, Part.EVENT)
    return Recognised(bedrock_converse.CONVERSE, Part.TRAILER) if marks.metadata and marks.metadata.usage else None


def _plain_completion(marks: _Marks) -> Recognised | None:
    listed = marks.results or marks.outputs or marks.generations or marks.completions
    texts = (marks.generation, marks.outputText, marks.completion if marks.stop_reason or marks.type else None)
    if (listed and any(msgspec.structs.astuple(listed[0]))) or any(text is not None for text in texts):
        return Recognised(bedrock_invoke.INVOKE, Part.EITHER)
    return None


def _error(marks: _Marks) -> Recognised | None:
    if marks.type == "error":
        return Recognised(anthropic.MESSAGES if marks.error else openai_responses.RESPONSES, Part.ERROR)
    if isinstance(marks.error, _Error) and isinstance(marks.error.status, str):
        return Recognised(gemini.GENERATE, Part.ERROR)
    return Recognised(OTHER, Part.ERROR) if marks.error or marks.object == "error" else None


def _read_gemini_dump(facts: Facts, document: bytes) -> None:
    gemini.read(facts, msgspec.json.encode(_in_camel_case(_decode_any(document))))


def _in_camel_case(value: Any, depth: int = 6) -> Any:
    """Goes no deeper than the parts of a candidate."""
    if isinstance(value, list) and depth:
        return [_in_camel_case(item, depth - 1) for item in value]
    if isinstance(value, dict) and depth:
        return {_camel(key): _in_camel_case(item, depth - 1) for key, item in value.items()}
    return value


def _camel(name: str) -> str:
    first, *rest = name.split("_")
    return first + "".join(map(str.capitalize, rest))


_GEMINI_DUMP = replace(gemini.GENERATE, read=_read_gemini_dump)
