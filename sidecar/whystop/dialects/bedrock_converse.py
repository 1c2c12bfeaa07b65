"""Bedrock Converse. Nova answers InvokeModel in the same shapes."""

from collections.abc import Mapping
from typing import Any

from whystop.dialects.base import Dialect, note_call, note_request, paths
from whystop.dialects.failures import failure_of, flat_envelope
from whystop.dialects.gemini import Camel
from whystop.stops.facts import Choice, Facts
from whystop.wire.decoding import Decoder, Shape


class _ToolUse(Shape):
    type: str | None = None
    input: Any = None


class _Block(Camel):
    text: str | None = None
    tool_use: _ToolUse | None = None
    reasoning_content: Shape | None = None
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


class _Usage(Camel):
    input_tokens: int | None = None
    output_tokens: int | None = None
    cache_read_input_tokens: int | None = None
    cache_write_input_tokens: int | None = None
    cache_read_input_token_count: int | None = None  # Nova's own spelling
    cache_write_input_token_count: int | None = None


class _ModelFields(Shape):
    stop_sequence: str | None = None


class _End(Camel):
    stop_reason: str | None = None
    additional_model_response_fields: _ModelFields | None = None
    usage: _Usage | None = None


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
    event = _decode(document)
    choice = facts.choice()
    if step := event.content_block_delta or event.content_block_start:
        if step.delta and step.delta.tool_use:
            # Server-side tools stream their input the same way.
            if choice.ends_in_client_call:
                note_call(choice, step.content_block_index, step.delta.tool_use.input)
        elif block := step.delta or step.start:
            _read_block(choice, block)
        return
    if event.output and event.output.message:
        for block in event.output.message.content or ():
            _read_block(choice, block)
    end = event.message_stop or event.metadata or event
    facts.closed |= event.message_stop is not None
    choice.stop(end.stop_reason)
    if end.stop_reason == "stop_sequence" and end.additional_model_response_fields:
        choice.stop_string = end.additional_model_response_fields.stop_sequence
    if usage := end.usage:
        facts.input_excludes_cache = True
        facts.count(usage.input_tokens, usage.output_tokens, usage.cache_read_input_tokens)
        facts.count(None, None, usage.cache_read_input_token_count, usage.cache_write_input_token_count)
        facts.count(None, None, cache_write=usage.cache_write_input_tokens)
    facts.fail(failure_of(event.error))


def _read_block(choice: Choice, block: _Block) -> None:
    if block.tool_use and block.tool_use.type != "server_tool_use":
        choice.client_call()
    elif block.reasoning_content:
        choice.reasoning()
    elif block.text or any(
        (block.tool_use, block.tool_result, block.citations_content, block.image, block.audio, block.video)
    ):
        choice.output()


class _Limits(Shape):
    """Every model family has its own name for the output limit."""

    maxTokens: int | None = None
    maxTokenCount: int | None = None
    max_new_tokens: int | None = None
    max_gen_len: int | None = None
    max_tokens_to_sample: int | None = None
    max_completion_tokens: int | None = None
    max_tokens: int | None = None


class _Request(_Limits):
    inferenceConfig: _Limits | None = None
    textGenerationConfig: _Limits | None = None


_decode_request = Decoder(_Request).decode


def read_request(facts: Facts, document: bytes) -> None:
    request = _decode_request(document)
    limits = request.inferenceConfig or request.textGenerationConfig or request
    values = (getattr(limits, name) for name in _Limits.__struct_fields__)
    note_request(facts, None, False, next((value for value in values if value is not None), None))


def read_headers(facts: Facts, headers: Mapping[str, str]) -> None:
    if error_type := headers.get("x-amzn-errortype"):
        facts.fail(failure_of({"type": error_type.partition(":")[0]}))


CONVERSE = Dialect(
    "bedrock_converse",
    read,
    posts=paths(r"/model/(?P<model>[^/]+|arn:.+)/converse(?P<stream>-stream)?"),
    read_request=read_request,
    read_headers=read_headers,
    error_envelope=flat_envelope,
)
