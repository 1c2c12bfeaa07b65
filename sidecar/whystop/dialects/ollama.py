"""Ollama's native chat and generate."""

from typing import Any

from whystop.dialects.base import Dialect, Json, Part, Recognised, paths, text_at
from whystop.dialects.failures import failure_of
from whystop.dialects.requests import Request, measure_prompt, prepare_to_measure, reader_of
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
    done_reason: Any = None
    prompt_eval_count: int | None = None
    eval_count: int | None = None
    error: Any = None


_decode = Decoder(_Line).decode


def read(facts: Facts, document: bytes) -> None:
    line = _decode(document, facts)
    if facts.response_model is None:
        facts.identify(None, line.model)
        measure_prompt(facts, needed=True)
    choice = facts.choice()
    message = line.message or line
    if message.thinking:
        choice.reasoning(message.thinking)
    if text := message.content or line.response:
        choice.text(text)
    if message.images or line.image:
        choice.media()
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


def _recognise(body: Json) -> Recognised | None:
    if isinstance(body.get("done"), bool) and (body.get("model") or body.get("done_reason")):
        return Recognised(OLLAMA, Part.EITHER, model=text_at(body, "model") or None)
    return None


class _Options(Shape):
    num_predict: int | None = None
    num_ctx: int | None = None


class _Request(Request):
    options: _Options | None = None
    format: Shape | str | None = None  # a schema, or "json"

    def output_limit(self) -> int | None:
        return self.options.num_predict if self.options else None

    def forces_call(self) -> bool:
        return False  # this API has no tool_choice, and ignores one

    def asks_for_json(self) -> bool:
        return bool(self.format)

    def note(self, facts: Facts, document: bytes) -> None:
        self.stream = self.stream is not False  # it streams unless told not to
        super().note(facts, document)
        facts.window = self.options.num_ctx if self.options else None
        prepare_to_measure(facts, document)


_PATHS = paths("/api/(?:chat|generate)")
OLLAMA = Dialect(
    "ollama",
    read,
    _recognise,
    posts=_PATHS,
    shared_posts=_PATHS,
    read_request=reader_of(_Request),
    error_envelope=lambda status, code, message: {"error": message},
)
DIALECTS = (OLLAMA,)
