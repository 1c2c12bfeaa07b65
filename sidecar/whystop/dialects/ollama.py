"""Ollama's native chat and generate."""

from typing import Any

from whystop.dialects.base import Dialect, note_request, paths
from whystop.dialects.failures import failure_of
from whystop.stops.facts import Facts
from whystop.wire.decoding import Decoder, Shape


class _Message(Shape):
    content: str | None = None
    thinking: str | None = None
    images: list[str] | None = None
    tool_calls: list[Shape] | None = None


class _Line(_Message):
    model: str | None = None
    message: _Message | None = None
    response: str | None = None
    image: str | None = None
    done: bool | None = None
    done_reason: str | None = None
    prompt_eval_count: int | None = None
    eval_count: int | None = None
    error: Any = None


_decode = Decoder(_Line).decode


def read(facts: Facts, document: bytes) -> None:
    line = _decode(document)
    facts.identify(None, line.model)
    choice = facts.choice()
    message = line.message or line
    if message.content or message.images or line.response or line.image:
        choice.output()
    elif message.thinking:
        choice.reasoning()
    if message.tool_calls:
        choice.client_call()
    if line.done:
        facts.closed = True
        facts.is_generation = line.done_reason not in ("load", "unload")
        choice.stop(line.done_reason)
        facts.count(line.prompt_eval_count, line.eval_count)
    elif line.done is False:
        facts.streamed = True  # even if this line is the only one
    if line.error:
        facts.fail(failure_of(line.error))


class _Options(Shape):
    num_predict: int | None = None


class _Request(Shape):
    model: str | None = None
    stream: bool | None = None
    options: _Options | None = None


_decode_request = Decoder(_Request).decode


def _read_request(facts: Facts, document: bytes) -> None:
    request = _decode_request(document)
    limit = request.options.num_predict if request.options else None
    note_request(facts, request.model, request.stream is not False, limit)


OLLAMA = Dialect(
    "ollama",
    read,
    posts=paths("/api/(?:chat|generate)"),
    read_request=_read_request,
    error_envelope=lambda status, code, message: {"error": message},
)
