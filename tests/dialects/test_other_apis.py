"""What is particular to Anthropic, Gemini, Cohere and Ollama, and which paths are generations."""

import pytest

from tests.dialects.bodies import GEMINI, INTERACTIONS, MESSAGES, picked, record, records, sse, verdict
from tools.playback import Playback
from whystop.dialects.registry import Kind, identify

TEXT = {"parts": [{"text": "a"}]}
CASES = {
    "llama.cpp names the stop word": (
        MESSAGES,
        {"content": [{"text": "a"}], "stop_reason": "end_turn", "stop_sequence": "END"},
        {"reason": "stop_sequence", "raw_reason": "end_turn", "stop_sequence": "END"},
    ),
    "stop details are no refusal": (
        MESSAGES,
        {"stop_reason": "server_timeout", "stop_details": {"category": "cyber"}},
        {"reason": "continuation", "advice": "resume", "refusal_category": None},
    ),
    "integer reason": (GEMINI, {"candidates": [{"finishReason": 3}]}, {"raw_reason": "SAFETY"}),
    "unspecified block": (
        GEMINI,
        {"promptFeedback": {"blockReason": "BLOCKED_REASON_UNSPECIFIED"}, "candidates": [{"finishReason": "STOP"}]},
        {"reason": "end_turn"},
    ),
    "unlisted block": (GEMINI, {"promptFeedback": {"blockReason": "NEW"}}, {"reason": "content_filter"}),
    "code run by the server": (
        GEMINI,
        {"candidates": [{"content": {"parts": [{"executableCode": {}}]}, "finishReason": "STOP"}]},
        {"reason": "end_turn", "detail": None},
    ),
    "code assist": (
        "/v1internal:streamGenerateContent",
        sse({"response": {"candidates": [{"content": TEXT, "finishReason": "STOP"}]}}),
        {"reason": "end_turn", "model": "m", "stream": True},
    ),
    "completed with a call": (
        INTERACTIONS,
        {"status": "completed", "steps": [{"type": "function_call"}]},
        {"reason": "tool_use"},
    ),
    "an answered call is history": (
        INTERACTIONS,
        {"status": "completed", "steps": [{"type": "function_call"}, {"type": "function_result"}]},
        {"reason": "end_turn", "detail": "no_output"},
    ),
    "cohere time limit": ("/v2/chat", {"finish_reason": "TIMEOUT"}, {"reason": "error", "advice": "retry"}),
    "ollama runner left": ("/api/chat", {"done": True}, {"reason": "unknown", "detail": "missing"}),
}


@pytest.mark.parametrize(("path", "body", "expected"), CASES.values(), ids=CASES)
def test_case(path, body, expected):
    assert picked(record(path, body), expected) == expected


def test_a_candidate_that_never_began_is_cut_off():
    body = sse({"candidates": [{"content": TEXT, "finishReason": "STOP"}]})
    found = record("/v1/models/m:streamGenerateContent", body, {"generationConfig": {"candidateCount": 2}})
    assert [verdict(choice) for choice in found["choices"]] == [("end_turn", None), ("cut_off", "early_end")]


def test_a_record_keeps_no_long_trace_header():
    playback = Playback()
    for size in (9, 9000):
        playback.call(MESSAGES, b"{}", [], request_headers=dict.fromkeys(("traceparent", "tracestate"), "x" * size))
    kept = [(each.origin.traceparent, each.origin.tracestate) for each in playback.generations]
    assert kept == [("x" * 9, "x" * 9), ("x" * 64, None)]


def test_a_redirect_is_no_generation_whatever_its_body():
    assert records(MESSAGES, {"error": {"type": "moved"}}, status=307) == []


@pytest.mark.parametrize(
    ("method", "path", "dialect", "kind"),
    [
        ("POST", "/openai/deployments/d/chat/completions", "openai_chat", Kind.GENERATION),
        ("POST", "/v1/publishers/mistralai/models/m:streamRawPredict", "openai_chat", Kind.GENERATION),
        ("POST", "/v1/fim/completions", "openai_completions", Kind.GENERATION),
        ("GET", "/v1/responses/r", "openai_responses", Kind.POLL),
        ("POST", "/v1/interactions/i/cancel", "gemini_interactions", Kind.POLL),
        ("GET", "/v1/chat/completions", "other", Kind.OTHER),
        ("DELETE", "/v1/responses/r", "other", Kind.OTHER),
        ("POST", "/v1/responses/input_tokens", "other", Kind.OTHER),
        ("GET", "/v1/responses/r/input_items", "other", Kind.OTHER),
        ("POST", "/v1/threads/t/messages", "other", Kind.OTHER),
        ("POST", "/v1/messages/count_tokens", "other", Kind.OTHER),
        ("POST", "/v1/publishers/anthropic/models/count-tokens:rawPredict", "other", Kind.OTHER),
    ],
)
def test_path(method, path, dialect, kind):
    endpoint = identify(method, path)
    assert (endpoint.dialect.name, endpoint.kind) == (dialect, kind)
