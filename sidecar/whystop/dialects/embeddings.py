"""Embeddings, in every API. They have no stop, so only their model, usage and errors are read."""

from typing import Any

from whystop.dialects import bedrock_invoke, gemini
from whystop.dialects.base import Dialect, paths
from whystop.dialects.costs import CostedUsage
from whystop.dialects.failures import failure_of
from whystop.stops.facts import Facts
from whystop.wire.decoding import Decoder, Shape


class _Usage(CostedUsage):
    prompt_tokens: int | None = None
    input_tokens: int | None = None
    total_tokens: int | None = None  # all that Voyage gives


class _Meta(Shape):
    billed_units: _Usage | None = None


class _Statistics(Shape):
    token_count: int | None = None


class _Vector(Shape):
    statistics: _Statistics | None = None


class _Prediction(Shape):
    embeddings: _Vector | None = None


class _Answer(Shape):
    model: str | None = None
    usage: _Usage | None = None
    error: Any = None
    meta: _Meta | None = None  # Cohere
    usageMetadata: gemini.Usage | None = None
    predictions: list[_Prediction] | None = None  # Vertex
    prompt_eval_count: int | None = None  # Ollama
    inputTextTokenCount: int | None = None  # Titan


_decode = Decoder(_Answer).decode


def read(facts: Facts, document: bytes) -> None:
    if document.startswith(b"["):  # bare vectors, as from Text Embeddings Inference
        return
    answer = _decode(document, facts)
    facts.identify(None, answer.model)
    facts.fail(failure_of(answer.error))
    if usage := answer.usage or (answer.meta and answer.meta.billed_units):
        facts.count(usage.prompt_tokens or usage.input_tokens or usage.total_tokens, None)
        usage.note_cost(facts.bill)
    elif answer.usageMetadata:
        gemini.read_usage(facts, answer.usageMetadata)
        gemini.read_bill(facts.bill, answer.usageMetadata)
    elif answer.predictions:
        vectors = [each.embeddings for each in answer.predictions if each.embeddings]
        facts.count(sum(each.statistics.token_count or 0 for each in vectors if each.statistics) or None, None)
    else:
        facts.count(answer.prompt_eval_count or answer.inputTextTokenCount, None)


# The metrics count these requests under the dialect `other`, with all else that is no generation.
EMBEDDINGS = Dialect("other", read, read_headers=bedrock_invoke.INVOKE.read_headers, operation="embeddings")
PATHS = (
    paths(r"/embeddings|/(?:v\d|api)/embed"),
    paths(r"/(?P<model>[^/:]+)(?::|%3[Aa])(?:embedContent|batchEmbedContents)"),
    paths(r"/models/(?P<model>[^/:]*embedding[^/:]*)(?::|%3[Aa])predict"),
    paths(r"/model/(?P<model>[^/]*embed[^/]*)/invoke"),
)
