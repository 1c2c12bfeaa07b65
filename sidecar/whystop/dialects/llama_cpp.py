"""llama.cpp's own completion API. Its server speaks OpenAI's and Anthropic's too, at their paths."""

from typing import Any

from msgspec import Raw

from whystop.dialects.base import Dialect, Json, Part, Recognised, paths
from whystop.dialects.failures import failure_of
from whystop.dialects.requests import Request, reader_of
from whystop.stops.facts import Facts
from whystop.wire.decoding import ABSENT, Decoder, Shape, is_filled


class _Result(Shape):
    """An event, or a whole response."""

    index: int | None = None
    model: str | None = None
    content: str | None = None
    stop: bool | None = None
    stop_type: Any = None
    stopping_word: str | None = None
    truncated: bool | None = None
    tokens_evaluated: int | None = None
    tokens_predicted: int | None = None
    error: Any = None


_decode = Decoder(_Result).decode


def read(facts: Facts, document: bytes) -> None:
    result = _decode(document, facts)
    choice = facts.choice(result.index or 0)
    if result.content:
        choice.text(result.content)
    if result.stop or result.stop_type not in (None, "none"):
        facts.identify(None, result.model)
        facts.count(result.tokens_evaluated, result.tokens_predicted)
        facts.filled_the_window = bool(result.truncated)
        choice.stop(result.stop_type)
        choice.stop_string = result.stopping_word
    if result.error:
        facts.fail(failure_of(result.error))


def _recognise(body: Json) -> Recognised | None:
    is_ours = isinstance(body.get("stop"), bool) and "content" in body and "tokens_predicted" in body
    return Recognised(COMPLETION, Part.EITHER) if is_ours else None


class CompletionRequest(Request):
    n_predict: int | None = None
    json_schema: Raw = ABSENT

    def output_limit(self) -> int | None:
        return self.max_tokens if self.n_predict is None else self.n_predict

    def asks_for_json(self) -> bool:
        return is_filled(self.json_schema)


# Its other path, /completions, is OpenAI's too, and there the marks lead here.
_PATHS = paths("/completion|/infill")
COMPLETION = Dialect(
    "llama_cpp",
    read,
    _recognise,
    posts=_PATHS,
    shared_posts=_PATHS,
    read_request=reader_of(CompletionRequest),
    operation="text_completion",
)
DIALECTS = (COMPLETION,)
