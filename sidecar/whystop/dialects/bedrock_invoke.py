"""Bedrock InvokeModel: each model family answers in its own shape, which we tell by its fields."""

from collections.abc import Mapping
from typing import Any

import msgspec

from whystop.dialects import anthropic, bedrock_converse, cohere, openai_chat
from whystop.dialects.base import Dialect, Reader, paths
from whystop.dialects.failures import failure_of, flat_envelope
from whystop.dialects.gemini import Camel
from whystop.stops.facts import Facts
from whystop.wire.decoding import Decoder, Shape
from whystop.wire.limits import Fault, UnreadableError


class _Reason(Shape):
    reason: str | None = None


class _Text(Shape):
    text: str | None = None


class _Completion(_Text):
    """A plain text completion, as Titan, Llama, Mistral, Command, Jurassic and the first Claudes spell it."""

    index: int | None = None
    outputText: str | None = None
    generation: str | None = None
    completion: str | None = None
    data: _Text | None = None
    completionReason: str | None = None
    stop_reason: str | None = None
    finish_reason: str | None = None
    finishReason: _Reason | None = None
    inputTextTokenCount: int | None = None
    prompt_token_count: int | None = None
    tokenCount: int | None = None
    totalOutputTextTokenCount: int | None = None
    generation_token_count: int | None = None


class _Metrics(Camel):
    input_token_count: int | None = None
    output_token_count: int | None = None
    cache_read_input_token_count: int | None = None
    cache_write_input_token_count: int | None = None


class _Chunk(Shape):
    encoded: bytes | None = msgspec.field(default=None, name="bytes")


class _Body(_Completion):
    chunk: _Chunk | None = None
    guardrail: str | None = msgspec.field(default=None, name="amazon-bedrock-guardrailAction")
    metrics: _Metrics | None = msgspec.field(default=None, name="amazon-bedrock-invocationMetrics")
    error: Any = None
    results: list[_Completion] | None = None
    outputs: list[_Completion] | None = None
    generations: list[_Completion] | None = None
    completions: list[_Completion] | None = None
    # These only tell the family.
    type: str | None = None
    choices: list[_Completion] | None = None
    event_type: str | None = None
    generation_id: str | None = None
    stopReason: str | None = None
    output: Shape | None = None
    messageStart: Shape | None = None
    contentBlockStart: Shape | None = None
    contentBlockDelta: Shape | None = None
    messageStop: Shape | None = None
    metadata: Shape | None = None


_decode = Decoder(_Body).decode


def read(facts: Facts, document: bytes) -> None:
    body = _decode(document)
    if body.chunk:
        if not body.chunk.encoded:
            raise UnreadableError(Fault.INVALID)
        document = body.chunk.encoded
        body = _decode(document)
    if reader := _reader_for(body):
        reader(facts, document)
        for position, item in enumerate(body.choices or ()):
            if not item.finish_reason:  # DeepSeek and Mistral call it stop_reason
                facts.choice(position if item.index is None else item.index).stop(item.stop_reason)
    elif not _read_completions(facts, body) and not facts.stream and not body.guardrail:
        facts.is_generation = False  # an embedding, an image or a ranking
    facts.fail(failure_of(body.error))
    facts.guardrail |= body.guardrail == "INTERVENED"
    if metrics := body.metrics:
        facts.closed = True
        facts.input_excludes_cache |= metrics.cache_read_input_token_count is not None
        facts.count(*msgspec.structs.astuple(metrics))


def _reader_for(body: _Body) -> Reader | None:
    if body.choices is not None:
        return openai_chat.read
    if body.type and body.completion is None:
        return anthropic.read
    if body.event_type or body.generation_id:
        return cohere.read
    nova_events = (body.messageStart, body.contentBlockStart, body.contentBlockDelta, body.messageStop, body.metadata)
    return bedrock_converse.read if body.stopReason or body.output or any(nova_events) else None


def _read_completions(facts: Facts, body: _Body) -> bool:
    listed = body.results or body.outputs or body.generations or body.completions
    found = False
    for position, item in enumerate(listed or (body,)):
        texts = (item.text, item.outputText, item.generation, item.completion, item.data and item.data.text)
        value = item.completionReason or item.stop_reason or item.finish_reason
        value = value or (item.finishReason.reason if item.finishReason else None)
        if value or any(text is not None for text in texts):
            found = True
            choice = facts.choice(position if item.index is None else item.index)
            if any(texts):
                choice.output()
            choice.stop(value)
            output_tokens = item.tokenCount or item.totalOutputTextTokenCount or item.generation_token_count
            facts.count(body.inputTextTokenCount or body.prompt_token_count, output_tokens)
    return found


def _read_headers(facts: Facts, headers: Mapping[str, str]) -> None:
    bedrock_converse.read_headers(facts, headers)
    values = [headers.get(f"x-amzn-bedrock-{side}-token-count", "")[:12] for side in ("input", "output")]
    facts.count(*[int(value) if value.isdecimal() else None for value in values])


INVOKE = Dialect(
    "bedrock_invoke",
    read,
    # A failed call shows no shape, so models that never generate text are also told by name.
    posts=paths(
        r"/model/(?![^/]*(?:embed|rerank|titan-image|nova-canvas|stability\.))"
        r"(?P<model>[^/]+|arn:.+)/invoke(?P<stream>-with-response-stream)?"
    ),
    read_request=bedrock_converse.read_request,
    read_headers=_read_headers,
    error_envelope=flat_envelope,
)
