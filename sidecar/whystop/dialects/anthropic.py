"""Anthropic Messages, also on Vertex."""

from typing import Any

from whystop.dialects.base import Dialect, Json, Part, Recognised, paths, text_at
from whystop.dialects.costs import CacheWrites, CostedUsage
from whystop.dialects.failures import BaseResponse, failure_in, failure_of, read_error_body
from whystop.dialects.requests import Format, Request, is_json_format, reader_of
from whystop.stops.bill import Bill, Charge, count_or_zero
from whystop.stops.choice import MAX_VALUE_LENGTH, Choice
from whystop.stops.facts import MAX_ID_LENGTH, Facts
from whystop.wire.decoding import Decoder, Shape

_MAX_ITERATIONS = 1000


class _Fallback(Shape):
    model: str | None = None


class _Block(Shape):
    type: str | None = None
    text: str | None = None
    thinking: str | None = None
    to: _Fallback | None = None


class _OutputDetails(Shape):
    thinking_tokens: int | None = None


class _ServerTools(Shape):
    web_search_requests: int | None = None


class _Counts(CostedUsage):
    input_tokens: int | None = None
    output_tokens: int | None = None
    cache_read_input_tokens: int | None = None
    cache_creation_input_tokens: int | None = None
    cache_creation: CacheWrites | None = None


class _Iteration(_Counts):
    """One run of a model: a turn of a tool loop, a compaction, an adviser's answer or an attempt that was refused."""

    model: str | None = None


class _Usage(_Counts):
    output_tokens_details: _OutputDetails | None = None
    server_tool_use: _ServerTools | None = None
    speed: str | None = None
    inference_geo: str | None = None
    iterations: list[_Iteration] | None = None


class _StopDetails(Shape):
    category: str | None = None


class _Stopping(Shape):
    stop_reason: Any = None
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
    base_resp: BaseResponse | None = None


_decode = Decoder(_Event).decode


def read(facts: Facts, document: bytes) -> None:
    event = _decode(document, facts)
    choice = facts.choice()
    if delta := event.delta:
        if delta.text:
            choice.text(delta.text)
        elif delta.thinking:
            choice.reasoning(delta.thinking)
        elif delta.partial_json:
            choice.more_arguments(event.index, delta.partial_json)
        else:
            _read_stop(facts, delta)
            _read_usage(facts, event.usage)
    elif event.content_block:
        _read_block(facts, choice, event.content_block)
    elif event.type == "message_stop":
        facts.closed = True
    elif event.type == "error":
        read_error_body(facts, document)
    else:
        message = event.message if isinstance(event.message, _Message) else event
        facts.identify(message.id, message.model)
        for block in message.content or ():
            _read_block(facts, choice, block)
        _read_stop(facts, message)
        if event.type == "message_start" and message.usage and not message.stop_reason:
            message.usage.output_tokens = None  # a token or two, which would stand for all of a stream that is cut
        _read_usage(facts, message.usage)
        if event.base_resp:
            facts.fail(failure_in(event.base_resp))
    if event.error:
        facts.fail(failure_of(event.error))


def _read_block(facts: Facts, choice: Choice, block: _Block) -> None:
    kind = block.type or ""
    if kind == "tool_use":
        choice.client_call()
    elif block.text:
        choice.text(block.text)
    elif block.thinking:
        choice.reasoning(block.thinking)
    elif kind.endswith(("_tool_use", "_tool_result")):
        choice.server_call()
    elif kind in ("image", "container_upload"):
        choice.media()
    elif kind == "fallback" and block.to and block.to.model:  # a stream began under the name of the model that refused
        facts.response_model = block.to.model[:MAX_ID_LENGTH]


def _read_stop(facts: Facts, stopping: _Stopping) -> None:
    choice = facts.choice()
    choice.stop(stopping.stop_reason)
    if stopping.stop_sequence:  # llama.cpp names it beside `end_turn`
        choice.stop_string = stopping.stop_sequence[:MAX_VALUE_LENGTH]
    if stopping.stop_reason == "refusal" and stopping.stop_details and stopping.stop_details.category:
        facts.refusal_category = stopping.stop_details.category[:MAX_VALUE_LENGTH]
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
        _read_bill(facts.bill, usage)
        facts.counts_omit_charges = bool(facts.bill.charges)


def _read_bill(bill: Bill, usage: _Usage) -> None:
    usage.note_cost(bill)
    if usage.speed:
        bill.note_tier(usage.speed)
    bill.us_only |= usage.inference_geo == "us"
    if usage.cache_creation:
        usage.cache_creation.note(bill)
    if usage.server_tool_use:
        bill.note_units("web_searches", usage.server_tool_use.web_search_requests)
    if usage.iterations:
        bill.charges = tuple(map(_charge_for, usage.iterations[:_MAX_ITERATIONS]))
        bill.charges[-1].units["web_searches"] = bill.units.get("web_searches", 0)


def _charge_for(run: _Iteration) -> Charge:
    read, written = count_or_zero(run.cache_read_input_tokens), count_or_zero(run.cache_creation_input_tokens)
    for_an_hour = count_or_zero(run.cache_creation.ephemeral_1h_input_tokens if run.cache_creation else None)
    return Charge(
        count_or_zero(run.input_tokens) + read + written,
        count_or_zero(run.output_tokens),
        read,
        written,
        {"cache_write_1h_tokens": for_an_hour},
        run.model and run.model[:MAX_ID_LENGTH],
    )


def _recognise(body: Json) -> Recognised | None:
    kind = text_at(body, "type")
    if kind == "message" or (body.get("stop_reason") and isinstance(body.get("content"), list)):
        return Recognised(MESSAGES, Part.WHOLE)
    if kind.startswith(("message_", "content_block_")):
        return Recognised(MESSAGES, Part.OPENING if kind == "message_start" else Part.EVENT)
    if kind == "ping":
        return Recognised(MESSAGES, Part.TRAILER)
    return Recognised(MESSAGES, Part.ERROR) if kind == "error" and body.get("error") else None


class OutputConfig(Shape):
    format: Format | None = None


class _Request(Request):
    output_config: OutputConfig | None = None
    output_format: Format | None = None  # its name in the beta

    def asks_for_json(self) -> bool:
        return is_json_format((self.output_config and self.output_config.format) or self.output_format)


def _envelope(status: int, code: str, message: str) -> Json:
    kinds = {400: "invalid_request_error", 403: "permission_error", 404: "not_found_error", 504: "timeout_error"}
    return {"type": "error", "error": {"type": kinds.get(status, "api_error"), "message": message}}


MESSAGES = Dialect(
    "anthropic_messages",
    read,
    _recognise,
    posts=paths(
        r"(?:^|/v\d\w*|/anthropic)/messages"
        r"|/publishers/anthropic/models/(?!count-tokens)(?P<model>[^/:]+):(?:rawPredict|(?P<stream>streamRawPredict))"
    ),
    read_request=reader_of(_Request),
    error_envelope=_envelope,
)
DIALECTS = (MESSAGES,)
