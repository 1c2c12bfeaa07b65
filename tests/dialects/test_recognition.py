"""A response read without its path gives what the proxy, which knows the path, records."""

import http.client
import json
from contextlib import closing
from urllib.parse import urlsplit

import pytest

from tests.saved.samples import findings
from tools.playback import Playback
from whystop.dialects.registry import recognise

ENDINGS = """normal empty stop-sequence tool-call bad-arguments paused unmapped missing truncated truncated-tool-call
    all-reasoning refused filtered prompt-blocked early-end"""
PATHS = {
    "/v1/chat/completions": "openai_chat",
    "/v1/completions": "openai_completions",
    "/v1/responses": "openai_responses",
    "/v1/messages": "anthropic_messages",
    "/v1/models/m:generateContent": "gemini_generate",
    "/v1/models/m:streamGenerateContent": "gemini_generate",
    "/v1/models/m:streamGenerateContent?alt=sse": "gemini_generate",
    "/v1/interactions": "gemini_interactions",
    "/model/m/converse": "bedrock_converse",
    "/model/m/converse-stream": "bedrock_converse",
    "/model/claude/invoke": "anthropic_messages",  # the same body as the model's own API gives
    "/model/nova/invoke": "bedrock_converse",
    "/model/claude/invoke-with-response-stream": "bedrock_invoke",
    "/model/nova/invoke-with-response-stream": "bedrock_invoke",
    "/v1/chat": "cohere_chat",
    "/v2/chat": "cohere_chat",
    "/completion": "llama_cpp",
    "/api/chat": "ollama",
    "/api/generate": "ollama",
}


@pytest.fixture(scope="module")
def connection(mock_url):
    with closing(http.client.HTTPConnection(urlsplit(mock_url).netloc, timeout=30)) as it:
        yield it


def stops_by_path(path, body):
    playback = Playback()
    playback.call(path, b"", [body])
    return playback.generations[0].stops


@pytest.mark.parametrize("path", PATHS)
@pytest.mark.parametrize("stream", [False, True])
def test_content_tells_what_the_path_does(connection, path, stream):
    by_content, by_path = {}, {}
    for ending in ENDINGS.split():
        connection.request("POST", path, json.dumps({"model": "m", "stream": stream}), {"x-mock-ending": ending})
        response = connection.getresponse()
        body = response.read()
        if response.status == 200:
            by_path[ending] = [(PATHS[path], stops_by_path(path, body))]
            calls = findings(body, chunk_size=2**20)
            by_content[ending] = [(call.generation.origin.dialect, call.generation.stops) for call in calls]
    assert "truncated" in by_path
    assert by_content == by_path


@pytest.mark.parametrize(
    ("document", "dialect"),
    [
        ({"results": [{"outputText": "a", "completionReason": "LENGTH"}]}, "bedrock_invoke"),
        ({"generation": "", "stop_reason": "length"}, "bedrock_invoke"),
        ({"outputs": [{"text": "a", "stop_reason": "length"}]}, "bedrock_invoke"),
        ({"choices": [{"text": "a", "stop_reason": "length"}]}, "bedrock_invoke"),
        ({"type": "message", "amazon-bedrock-guardrailAction": "INTERVENED"}, "bedrock_invoke"),
        ({"type": "error", "error": {"type": "api_error"}}, "anthropic_messages"),
        ({"error": {"code": 429, "status": "RESOURCE_EXHAUSTED"}}, "gemini_generate"),
        ({"error": {"message": "a", "code": None}}, "other"),
        ({"object": "list", "data": []}, None),
        ({"embedding": {"values": [1]}, "usageMetadata": {}}, None),
        ({"results": [{"index": 0, "relevance_score": 1}]}, None),
        ({"model": "m", "messages": []}, None),
        ({"id": 1, "type": "task", "status": "done", "done": True}, None),
        ({"status": "ok", "output": {"rows": 3}}, None),
        ({"id": "1", "message": {"text": "hello"}}, None),
    ],
)
def test_less_common_documents(document, dialect):
    found = recognise(json.dumps(document).encode())
    assert (found and found.dialect.name) == dialect
