"""Bedrock InvokeModel: each model family answers in its own shape, which we tell by its fields."""

from collections.abc import Mapping
from typing import Any

import msgspec

from whystop.dialects import anthropic, bedrock_converse, cohere, openai_chat
from whystop.dialects.base import Dialect, Json, Part, Reader, Recognised, first_at, flat_envelope, paths
from whystop.dialects.failures import failure_of
from whystop.dialects.requests import Format, is_json_format, reader_of
from whystop.stops.facts import Facts
from whystop.wire.decoding import Camel, Decoder, Shape
from whystop.wire.limits import Fault, UnreadableError


class _Reason(Shape):
    reason: Any = None


class _Text(Shape):
    text: str | None = None


class _Completion(_Text):
    """A plain text completion, as Titan, Llama, Mistral, Command, Jurassic and the first Claudes spell it."""

    index: int | None = None
    outputText: str | None = None
    generation: str | None = None
    completion: str | None = None
    data: _Text | None = None
    completionReason: Any = None
    stop_reason: Any = None
    finish_reason: Any = None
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
_LISTS = ("results", "outputs", "generations", "completions")
_STOP_FIELDS = ("completionReason", "stop_reason", "finish_reason", "finishReason")


def read(facts: Facts, document: bytes) -> None:
    body = _decode(document, facts)
    if body.chunk:
        if not body.chunk.encoded:
            raise UnreadableError(Fault.INVALID)
        document = body.chunk.encoded
        body = _decode(document, facts)
    if reader := _reader_for(body):
        reader(facts, document)
        for position, item in enumerate(body.choices or ()):
            if not item.finish_reason:  # DeepSeek and Mistral call it stop_reason
                facts.choice(position if item.index is None else item.index).stop(item.stop_reason)
    elif not _read_completions(facts, body) and not facts.is_stream and not body.guardrail:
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
        texts = (item.text, item.outputText, item.generation, item.completion, item.data.text if item.data else None)
        value = item.completionReason or item.stop_reason or item.finish_reason
        value = value or (item.finishReason.reason if item.finishReason else None)
        if value or any(text is not None for text in texts):
            found = True
            choice = facts.choice(position if item.index is None else item.index)
            if text := next(filter(None, texts), None):
                choice.text(text)
            choice.stop(value)
            output_tokens = item.tokenCount or item.totalOutputTextTokenCount or item.generation_token_count
            facts.count(body.inputTextTokenCount or body.prompt_token_count, output_tokens)
    return found


def _read_headers(facts: Facts, headers: Mapping[str, str]) -> None:
    values = [headers.get(f"x-amzn-bedrock-{side}-token-count", "")[:12] for side in ("input", "output")]
    facts.count(*[int(value) if value.isdecimal() else None for value in values])
    facts.bill.note_tier(headers.get("x-amzn-bedrock-service-tier"))


def _recognise(body: Json) -> Recognised | None:
    if isinstance(body.get("chunk"), dict) and not body.get("type"):
        return Recognised(INVOKE, Part.EVENT)
    choice = first_at(body, "choices")
    is_ours = (
        body.get("amazon-bedrock-guardrailAction")
        or (choice.get("stop_reason") and not choice.get("finish_reason"))  # DeepSeek and Mistral
        or isinstance(body.get("generation", body.get("outputText")), str)
        or (isinstance(body.get("completion"), str) and (body.get("stop_reason") or body.get("type")))
        or any(first_at(body, name).get(field) for name in body.keys() & _LISTS for field in _STOP_FIELDS)
    )
    return Recognised(INVOKE, Part.EITHER) if is_ours else None


class _TextGenerationConfig(Shape):
    maxTokenCount: int | None = None


class _Request(bedrock_converse.ConverseRequest):
    """Every model family has its own names."""

    textGenerationConfig: _TextGenerationConfig | None = None
    maxTokens: int | None = None
    max_gen_len: int | None = None
    max_tokens_to_sample: int | None = None
    max_completion_tokens: int | None = None
    response_format: Format | None = None
    output_config: anthropic.OutputConfig | None = None

    def output_limit(self) -> int | None:
        titan = self.textGenerationConfig.maxTokenCount if self.textGenerationConfig else None
        own = titan or self.maxTokens or self.max_gen_len or self.max_tokens_to_sample or self.max_completion_tokens
        return own or super().output_limit()

    def asks_for_json(self) -> bool:
        wanted = self.output_config.format if self.output_config else self.response_format
        return is_json_format(wanted) or super().asks_for_json()


INVOKE = Dialect(
    "bedrock_invoke",
    read,
    _recognise,
    # A failed call shows no shape, so models that never generate text are also told by name.
    posts=paths(
        r"/model/(?![^/]*(?:embed|rerank|titan-image|nova-canvas|stability\.))"
        r"(?P<model>[^/]+|arn:.+)/invoke(?P<stream>-with-response-stream)?"
    ),
    read_request=reader_of(_Request),
    read_headers=_read_headers,
    error_envelope=flat_envelope,
)
DIALECTS = (INVOKE,)
