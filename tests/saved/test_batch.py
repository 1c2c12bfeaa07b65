import pytest

from tests.saved.samples import chat, claude, fields, findings, gemini, lines, openai_line, outcomes

RESPONSE = {"object": "response", "status": "incomplete", "incomplete_details": {"reason": "content_filter"}}
OVERLOADED = {"type": "error", "error": {"type": "overloaded_error", "message": "Overloaded"}}
LIMITED = {"generationConfig": {"maxOutputTokens": 5}}

CASES = {
    "openai chat": (
        openai_line("a", chat("length")),
        {"dialect": "openai_chat", "reason": "max_tokens", "status": 200, "request_id": "req_1", "output_tokens": 5},
    ),
    "openai, through a data frame": (openai_line("a", chat("length"), 200.0), {"reason": "max_tokens", "status": 200}),
    "openai responses": (openai_line("a", RESPONSE), {"dialect": "openai_responses", "reason": "content_filter"}),
    "openai refused": (
        openai_line("a", {"error": {"code": "context_length_exceeded"}}, 400),
        {"reason": "context_limit", "detail": "prompt", "status": 400},
    ),
    "openai refused with no body": (
        {**openai_line("a", None, 400), "error": {"code": "context_length_exceeded"}},
        {"reason": "context_limit", "detail": "prompt", "status": 400},
    ),
    "openai refused in a string": (
        openai_line("a", '{"error": {"code": "context_length_exceeded"}}', 400),
        {"reason": "context_limit"},
    ),
    "azure filtered": (
        {**openai_line("a", None, 400), "error": {"code": None, "message": {"error": {"code": "content_filter"}}}},
        {"reason": "content_filter", "detail": "prompt"},
    ),
    "openai expired": (
        {"custom_id": "a", "response": None, "error": {"code": "batch_expired", "message": "Too late."}},
        {"reason": "error", "detail": "timeout", "advice": "retry", "error_type": "batch_expired", "status": None},
    ),
    "anthropic": (
        {"custom_id": "a", "result": {"type": "succeeded", "message": claude("max_tokens")}},
        {"dialect": "anthropic_messages", "reason": "max_tokens", "model": "claude", "status": None},
    ),
    "anthropic with no stop value": (
        {"custom_id": "a", "result": {"type": "succeeded", "message": claude(None)}},
        {"reason": "unknown", "detail": "missing"},
    ),
    "anthropic errored": (
        {"custom_id": "a", "result": {"type": "errored", "error": OVERLOADED}},
        {"reason": "error", "error_type": "overloaded_error", "advice": "retry"},
    ),
    "anthropic errored, wrapped once": (
        {"custom_id": "a", "result": {"type": "errored", "error": OVERLOADED["error"]}},
        {"reason": "error", "error_type": "overloaded_error", "advice": "retry"},
    ),
    "anthropic errored with no cause": ({"custom_id": "a", "result": {"type": "errored"}}, {"reason": "error"}),
    "anthropic canceled": (
        {"custom_id": "a", "result": {"type": "canceled"}},
        {"reason": "cancelled", "raw_reason": "canceled"},
    ),
    "anthropic expired": ({"custom_id": "a", "result": {"type": "expired"}}, {"reason": "error", "advice": "retry"}),
    "gemini": ({"key": "a", "response": gemini("SAFETY")}, {"dialect": "gemini_generate", "reason": "content_filter"}),
    "gemini blocked": (
        {"key": "a", "response": {"promptFeedback": {"blockReason": "OTHER"}}},
        {"reason": "content_filter", "detail": "prompt"},
    ),
    "gemini failed": (
        {"key": "a", "error": {"code": 8, "message": "Busy."}},
        {"dialect": "gemini_generate", "reason": "error", "error_type": "RESOURCE_EXHAUSTED", "advice": "retry"},
    ),
    "vertex": (
        {"key": "a", "status": "", "request": LIMITED, "response": gemini()},
        {"reason": "end_turn", "detail": "at_limit", "max_tokens": 5},
    ),
    "vertex with claude": (
        {"custom_id": "a", "status": "", "request": {"max_tokens": 9}, "response": claude("max_tokens")},
        {"dialect": "anthropic_messages", "reason": "max_tokens", "max_tokens": 9},
    ),
    "vertex failed": (
        {"key": "a", "status": 'Bad Request: {"error": {"status": "INVALID_ARGUMENT"}}', "request": {}, "response": {}},
        {"reason": "error", "error_type": "INVALID_ARGUMENT", "advice": None},
    ),
    "vertex failed in words": ({"key": "a", "status": "It broke", "request": {}}, {"reason": "error", "status": None}),
}


@pytest.mark.parametrize("case", CASES)
def test_line(case):
    line, expected = CASES[case]
    (call,) = findings(lines(line))
    assert call.custom_id == "a"
    assert call.generation.fields().items() >= expected.items()


def test_a_line_that_only_python_would_write():
    line = lines(openai_line("a", chat("length", "HALF", logprob=float("-inf")))).replace("HALF", r"\ud83d")
    assert fields(line)["reason"] == "max_tokens"


def test_lines_without_an_answer():
    request = {"custom_id": "a", "method": "POST", "url": "/v1/chat/completions", "body": {"model": "gpt"}}
    embedding = openai_line("b", {"object": "list", "data": [{"embedding": [0.5]}]})
    (_, first), (_, second) = outcomes(lines(request, embedding))
    assert "input file" in first
    assert "no response" in second
