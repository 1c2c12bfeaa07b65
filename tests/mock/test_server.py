"""The mock at the level of HTTP."""

import http.client
import json
from contextlib import closing
from urllib.parse import urlsplit

import pytest

from tests.mock.serving import serving
from whystop.mock.jobs import MOST_JOBS
from whystop.mock.server import make_app

CHAT = "/v1/chat/completions"
GEMINI = "/v1beta/models/gemini-2.5-pro:generateContent"
LIMITS = {
    "max_tokens": 50,
    "generationConfig": {"maxOutputTokens": 50},
    "inferenceConfig": {"maxTokens": 50},
}


def connection_to(url):
    return closing(http.client.HTTPConnection(urlsplit(url).netloc, timeout=10))


@pytest.fixture
def connection(mock_url):
    with connection_to(mock_url) as connection:
        yield connection


def post(connection, path, body, ending=None):
    data = body if isinstance(body, bytes) else json.dumps(body)
    connection.request("POST", path, data, {"x-mock-ending": ending} if ending else {})
    return connection.getresponse()


@pytest.mark.parametrize(
    ("model", "header", "status", "reason"),
    [
        ("truncated", None, 200, "length"),
        ("gpt-5-truncated", None, 200, "length"),
        ("untruncated", None, 200, "stop"),
        ("mock-truncated-tool-call", None, 200, "length"),
        ("mock-server-error", None, 500, None),
        ("mock-truncated", "filtered", 200, "content_filter"),
    ],
)
def test_the_header_picks_the_ending_or_else_the_model(connection, model, header, status, reason):
    response = post(connection, CHAT, {"model": model}, header)
    [choice] = json.load(response).get("choices", [{}])
    assert (response.status, choice.get("finish_reason")) == (status, reason)


def test_an_azure_deployment_names_the_model(connection):
    response = post(connection, "/openai/deployments/mock-truncated/chat/completions?api-version=1", {})
    assert json.load(response)["choices"][0]["finish_reason"] == "length"


@pytest.mark.parametrize("ending", ["filtered", "error", "nonsense"])
def test_an_ending_that_the_api_lacks_gets_the_list(connection, ending):
    response = post(connection, "/v1/messages", {}, ending)
    error = json.load(response)["error"]
    assert (response.status, error["type"]) == (400, "invalid_request_error")
    offered = error["message"].partition("Its endings: ")[2].rstrip(".").split(", ")
    assert "paused" in offered
    assert ending not in offered


@pytest.mark.parametrize("body", [b"{", b"[]", b"\xff", b"[" * 100_000, b'{"n": 0}', b'{"n": "2"}'], ids=range(6))
@pytest.mark.parametrize(
    ("path", "keys"),
    [
        (CHAT, {"error"}),
        ("/v1/messages", {"type", "error"}),
        (GEMINI, {"error"}),
        ("/v1beta/interactions", {"error"}),
        ("/model/m/converse", {"message"}),
        ("/v2/chat", {"message"}),
        ("/api/chat", {"error"}),
    ],
)
def test_a_bad_body_gets_a_400_in_the_dialect(connection, path, keys, body):
    response = post(connection, path, body)
    assert (response.status, set(json.load(response))) == (400, keys)


def test_an_unknown_path_gets_a_404(connection):
    assert post(connection, "/v1/embeddings", {}).status == 404


@pytest.mark.parametrize(
    ("path", "usage", "fields"),
    [
        (CHAT, "usage", ["completion_tokens"]),
        ("/v1/responses", "usage", ["output_tokens"]),
        ("/v1/messages", "usage", ["output_tokens"]),
        (GEMINI, "usageMetadata", ["candidatesTokenCount", "thoughtsTokenCount"]),
        ("/v1beta/interactions", "usage", ["total_output_tokens", "total_thought_tokens"]),
        ("/model/m/converse", "usage", ["outputTokens"]),
    ],
)
def test_only_a_limited_answer_uses_the_whole_limit(connection, path, usage, fields):
    def output_tokens(ending):
        counts = json.load(post(connection, path, LIMITS, ending))[usage]
        return sum(counts.get(field, 0) for field in fields)

    for _ in range(10):
        assert [output_tokens(ending) for ending in ("truncated", "at-limit", "all-reasoning")] == [50] * 3
        assert 0 < output_tokens("normal") < 50


@pytest.mark.parametrize(
    ("path", "request_id", "limit", "remaining"),
    [
        (CHAT, "x-request-id", "x-ratelimit-limit-tokens", "x-ratelimit-remaining-tokens"),
        ("/v1/messages", "request-id", "anthropic-ratelimit-tokens-limit", "anthropic-ratelimit-tokens-remaining"),
    ],
)
def test_headers_carry_an_id_and_the_headroom(connection, path, request_id, limit, remaining):
    headers = post(connection, path, {}).headers
    assert headers[request_id]
    assert 0 < int(headers[remaining]) <= int(headers[limit])


@pytest.mark.parametrize("ending", ["truncated", "error"])
def test_gemini_streams_one_array_without_alt_sse(connection, ending):
    *chunks, last = json.load(post(connection, "/v1/models/m:streamGenerateContent", {}, ending))
    assert "".join(chunk["candidates"][0]["content"]["parts"][0]["text"] for chunk in chunks).endswith("lit the")
    assert ("error" in last) == (ending == "error")


def test_a_cut_stream_delivers_its_output_first(connection):
    with pytest.raises(http.client.IncompleteRead) as raised:
        post(connection, CHAT, {"stream": True}, "cut").read()
    assert raised.value.partial.count(b"data: ") == 9


def test_a_stall_ends_with_its_client_or_with_the_server():
    with serving(make_app(pace=0)) as url:
        with connection_to(url) as leaving:
            assert post(leaving, CHAT, {"stream": True}, "stall").readline().startswith(b"data: ")
        staying = http.client.HTTPConnection(urlsplit(url).netloc, timeout=10)
        response = post(staying, CHAT, {"stream": True}, "stall")
    with closing(staying), pytest.raises(http.client.IncompleteRead):
        response.read()


def test_only_the_newest_background_jobs_are_kept(connection):
    ids = [json.load(post(connection, "/v1/responses", {"background": True}))["id"] for _ in range(MOST_JOBS + 1)]
    statuses = []
    for job_id in ids[:2]:
        connection.request("GET", f"/v1/responses/{job_id}")
        with connection.getresponse() as response:
            response.read()
            statuses.append(response.status)
    assert statuses == [404, 200]
