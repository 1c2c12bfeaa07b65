"""Bedrock Converse. Nova answers InvokeModel in the same shapes."""

from typing import Any

from msgspec import Raw

from whystop.dialects.base import Dialect, Json, Part, Recognised, flat_envelope, object_at, paths
from whystop.dialects.failures import failure_of
from whystop.dialects.requests import Format, Request, is_json_format, reader_of
from whystop.stops.choice import Choice
from whystop.stops.facts import Facts
from whystop.wire.decoding import ABSENT, Camel, Decoder, Shape, is_filled

_EVENT_NAMES = ("messageStart", "contentBlockStart", "contentBlockDelta", "contentBlockStop", "messageStop")


class _ToolUse(Shape):
    type: str | None = None
    input: Any = None


class _Text(Shape):
    text: str | None = None


class _Reasoning(Camel):
    text: str | None = None  # in a stream
    reasoning_text: _Text | None = None


class _Block(Camel):
    text: str | None = None
    tool_use: _ToolUse | None = None
    reasoning_content: _Reasoning | None = None
    citations_content: Shape | None = None
    tool_result: Any = None
    image: Shape | None = None
    audio: Shape | None = None
    video: Shape | None = None


class _BlockEvent(Camel):
    content_block_index: int | None = None
    start: _Block | None = None
    delta: _Block | None = None


class _Message(Shape):
    content: list[_Block] | None = None


class _Output(Shape):
    message: _Message | None = None


class _CacheWrite(Camel):
    ttl: str | None = None
    input_tokens: int | None = None


class _Usage(Camel):
    input_tokens: int | None = None
    output_tokens: int | None = None
    cache_read_input_tokens: int | None = None
    cache_write_input_tokens: int | None = None
    cache_details: list[_CacheWrite] | None = None
    cache_read_input_token_count: int | None = None  # Nova's own spelling
    cache_write_input_token_count: int | None = None


class _ModelFields(Shape):
    stop_sequence: str | None = None


class _Tier(Shape):
    type: str | None = None


class _End(Camel):
    stop_reason: Any = None
    additional_model_response_fields: _ModelFields | str | None = None  # any JSON that the model chooses
    usage: _Usage | None = None
    service_tier: _Tier | None = None


class _Event(_End):
    """An event, or a whole response."""

    output: _Output | None = None
    content_block_start: _BlockEvent | None = None
    content_block_delta: _BlockEvent | None = None
    message_stop: _End | None = None
    metadata: _End | None = None
    error: Any = None


_decode = Decoder(_Event).decode


def read(facts: Facts, document: bytes) -> None:
    event = _decode(document, facts)
    choice = facts.choice()
    if step := event.content_block_delta or event.content_block_start:
        if step.delta and step.delta.tool_use:
            choice.more_arguments(step.content_block_index, step.delta.tool_use.input)
        elif block := step.delta or step.start:
            _read_block(choice, block)
        return
    if event.output and event.output.message:
        for block in event.output.message.content or ():
            _read_block(choice, block)
    end = event.message_stop or event.metadata or event
    facts.closed |= event.message_stop is not None
    choice.stop(end.stop_reason)
    if end.stop_reason == "stop_sequence" and isinstance(end.additional_model_response_fields, _ModelFields):
        choice.stop_string = end.additional_model_response_fields.stop_sequence
    if usage := end.usage:
        facts.input_excludes_cache = True
        facts.count(usage.input_tokens, usage.output_tokens, usage.cache_read_input_tokens)
        facts.count(None, None, usage.cache_read_input_token_count, usage.cache_write_input_token_count)
        facts.count(None, None, cache_write=usage.cache_write_input_tokens)
        for write in usage.cache_details or ():
            if write.ttl == "1h":
                facts.bill.note_units("cache_write_1h_tokens", write.input_tokens)
    if end.service_tier:
        facts.bill.note_tier(end.service_tier.type)
    facts.fail(failure_of(event.error))


def _read_block(choice: Choice, block: _Block) -> None:
    if block.tool_use and block.tool_use.type != "server_tool_use":
        choice.client_call()
    elif block.tool_use or block.tool_result:
        choice.server_call()
    elif thought := block.reasoning_content:
        choice.reasoning((thought.reasoning_text or thought).text or "")
    elif block.text:
        choice.text(block.text)
    elif block.citations_content or block.image or block.audio or block.video:
        choice.media()


def _recognise(body: Json) -> Recognised | None:
    if body.get("stopReason") or "message" in object_at(body, "output"):
        return Recognised(CONVERSE, Part.WHOLE)
    if not body.keys().isdisjoint(_EVENT_NAMES):
        return Recognised(CONVERSE, Part.OPENING if "messageStart" in body else Part.EVENT)
    return Recognised(CONVERSE, Part.TRAILER) if "usage" in object_at(body, "metadata") else None


class _InferenceConfig(Shape):
    maxTokens: int | None = None
    max_new_tokens: int | None = None  # Nova's own spelling


class _ToolChoice(Shape):
    any: Shape | None = None
    tool: Shape | None = None


class _ToolConfig(Shape):
    tools: Raw = ABSENT
    toolChoice: _ToolChoice | None = None


class _OutputConfig(Shape):
    textFormat: Format | None = None


class ConverseRequest(Request):
    inferenceConfig: _InferenceConfig | None = None
    toolConfig: _ToolConfig | None = None
    outputConfig: _OutputConfig | None = None

    def output_limit(self) -> int | None:
        config = self.inferenceConfig or _InferenceConfig()
        return config.maxTokens or config.max_new_tokens or super().output_limit()

    def offers_tools(self) -> bool:
        return is_filled(self.toolConfig.tools) if self.toolConfig else super().offers_tools()

    def forces_call(self) -> bool:
        choice = self.toolConfig.toolChoice if self.toolConfig else None
        return bool(choice.any or choice.tool) if choice else super().forces_call()

    def asks_for_json(self) -> bool:
        return self.outputConfig is not None and is_json_format(self.outputConfig.textFormat)


CONVERSE = Dialect(
    "bedrock_converse",
    read,
    _recognise,
    posts=paths(r"/model/(?P<model>[^/]+|arn:.+)/converse(?P<stream>-stream)?"),
    read_request=reader_of(ConverseRequest),
    error_envelope=flat_envelope,
)
DIALECTS = (CONVERSE,)
