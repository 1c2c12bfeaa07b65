"""Calls that use tokens and have no stop."""

import pytest
from yarl import URL

from tests.dialects.bodies import MESSAGES, encode
from tools.playback import Playback, in_pieces
from whystop.config.routes import Route
from whystop.wire.limits import MAX_DOCUMENT

VECTOR = [0.25, -0.5]
STATISTICS = [{"embeddings": {"values": VECTOR, "statistics": {"token_count": count}}} for count in (3.0, 4.0)]
EMBEDDINGS = {
    "openai": ("/v1/embeddings", {"data": [{"embedding": VECTOR}], "usage": {"prompt_tokens": 7, "total_tokens": 7}}),
    "voyage": ("/v1/embeddings", {"data": [], "usage": {"total_tokens": 7}}),
    "cohere": ("/v2/embed", {"embeddings": {"float": [VECTOR]}, "meta": {"billed_units": {"input_tokens": 7}}}),
    "ollama": ("/api/embed", {"embeddings": [VECTOR], "prompt_eval_count": 7}),
    "gemini": ("/v1/models/an-embedding:embedContent", {"usageMetadata": {"promptTokenCount": 7}}),
    "vertex": ("/v1/publishers/google/models/an-embedding:predict", {"predictions": STATISTICS}),
    "titan": ("/model/an-embedding/invoke", {"embedding": VECTOR, "inputTextTokenCount": 7}),
}


def play(path, body, request=None, playback=None, **options):
    playback = playback or Playback()
    playback.call(path, encode(request or {"model": "an-embedding"}), [encode(body)], **options)
    assert not playback.generations
    assert not playback.faults
    return playback


@pytest.mark.parametrize(("path", "body"), EMBEDDINGS.values(), ids=EMBEDDINGS)
def test_an_embedding_has_a_model_and_tokens(path, body):
    playback = play(path, body)
    [call], [request] = playback.stopless_calls, playback.requests
    assert (call.model, call.input_tokens, call.output_tokens, call.error_type) == ("an-embedding", 7, None, None)
    assert (request.origin.dialect, request.model) == ("other", "an-embedding")


def test_bedrock_counts_any_embedding_in_a_header():
    headers = {"x-amzn-bedrock-input-token-count": "7"}
    [call] = play("/model/cohere.embed-v4/invoke", {"embeddings": [VECTOR]}, headers=headers).stopless_calls
    assert (call.model, call.input_tokens) == ("cohere.embed-v4", 7)


def test_a_batch_is_read_however_many_numbers_it_holds():
    item = encode({"embedding": [-0.012345678] * 3072})
    items = [item + b","] * (MAX_DOCUMENT // len(item) + 10)
    playback = Playback()
    playback.call("/v1/embeddings", b"{}", [b'{"data": [', *items, item, b'], "usage": {"prompt_tokens": 7}}'])
    assert ([call.input_tokens for call in playback.stopless_calls], playback.faults) == ([7], [])


def test_vectors_and_echoed_texts_can_be_cut_anywhere():
    texts = ['a, "b", \\, [1, 2], {c}, \n, ' * 30, "d, \\, e" * 300, "]" + "\\," * 400]
    body = encode({"texts": texts, "embeddings": [VECTOR * 200] * 3, "meta": {"billed_units": {"input_tokens": 7}}})
    playback, sizes = Playback(), range(500, 1500, 7)
    for size in sizes:
        playback.call("/v1/embed", b"{}", in_pieces(body, size))
    assert ([call.input_tokens for call in playback.stopless_calls], playback.faults) == ([7] * len(sizes), [])


def test_bare_vectors_are_no_fault():
    [call] = play("/embeddings", [{"index": 0, "embedding": [VECTOR]}]).stopless_calls
    assert (call.input_tokens, call.error_type) == (None, None)


def test_a_failed_embedding_has_its_error_and_proves_no_model():
    [call] = play("/v1/embeddings", {"error": {"code": "insufficient_quota"}}, status=429).stopless_calls
    assert (call.error_type, call.error_kind, call.proves_model) == ("insufficient_quota", "quota", False)


def test_on_a_host_that_nobody_named_an_embedding_must_report_its_tokens():
    playback = Playback(route=Route("app", URL("http://app"), unnamed=True))
    play("/api/embed", {"html": "<iframe>"}, playback=playback)
    play("/api/embed", {"error": "no such video"}, playback=playback, status=404)
    play(*EMBEDDINGS["ollama"], playback=playback)
    assert [call.input_tokens for call in playback.stopless_calls] == [7]


def test_warming_a_cache_uses_tokens():
    body = {"stop_reason": "max_tokens", "usage": {"input_tokens": 2, "cache_creation_input_tokens": 5000}}
    [call] = play(MESSAGES, body, {"model": "m", "max_tokens": 0}).stopless_calls
    assert (call.input_tokens, call.cache_write_tokens) == (5002, 5000)


def test_an_embedding_that_is_too_long_has_a_kind_since_it_has_no_reason():
    [call] = play("/v1/embeddings", {"error": {"code": "context_length_exceeded"}}, status=400).stopless_calls
    assert (call.error_type, call.error_kind) == ("context_length_exceeded", "request")
