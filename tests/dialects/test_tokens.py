"""Every provider counts the same call in its own way, and the record is the same."""

import pytest

from tests.dialects.bodies import CHAT, GEMINI, INTERACTIONS, MESSAGES, RESPONSES, completion, picked, record, sse

PLAIN = {"input_tokens": 100, "output_tokens": 50}
CACHED = {**PLAIN, "cache_read_tokens": 60}
REASONED = {**CACHED, "reasoning_tokens": 20}
CHAT_USAGE = {"prompt_tokens": 100, "completion_tokens": 50}
DETAILS = {"prompt_tokens_details": {"cached_tokens": 60}, "completion_tokens_details": {"reasoning_tokens": 20}}
GEMINI_USAGE = {"cachedContentTokenCount": 60, "candidatesTokenCount": 30, "thoughtsTokenCount": 20}
USAGES = {
    "openai": (CHAT, {"usage": {**CHAT_USAGE, **DETAILS, "total_tokens": 150}}, REASONED),
    "xai": (CHAT, {"usage": {**CHAT_USAGE, **DETAILS, "completion_tokens": 30, "total_tokens": 150}}, REASONED),
    "gemini on openai's route": (
        CHAT,
        {"usage": {**CHAT_USAGE, "completion_tokens": 30, "total_tokens": 150}},
        {**PLAIN, "reasoning_tokens": 20},
    ),
    "a total that adds the cache": (
        CHAT,
        {"usage": {**CHAT_USAGE, "prompt_tokens": 40, "cached_tokens": 60, "total_tokens": 150}},
        CACHED,
    ),
    "databricks": (
        CHAT,
        {
            "usage": {
                **CHAT_USAGE,
                "cache_read_input_tokens": 60,
                "cache_creation_input_tokens": 30,
                "total_tokens": 150,
            }
        },
        {**CACHED, "cache_write_tokens": 30},
    ),
    "perplexity": (
        CHAT,
        {
            "usage": {
                **CHAT_USAGE,
                "completion_tokens": 10,
                "reasoning_tokens": 40,
                "citation_tokens": 7,
                "total_tokens": 110,
            }
        },
        {**PLAIN, "reasoning_tokens": 40},
    ),
    "a rough count of reasoning": (
        CHAT,
        {"usage": {**CHAT_USAGE, "completion_tokens_details": {"reasoning_tokens": 53}, "total_tokens": 150}},
        {**PLAIN, "reasoning_tokens": 53},
    ),
    "perplexity's responses": (
        RESPONSES,
        {
            "usage": {
                **PLAIN,
                "input_tokens_details": {"cache_read_input_tokens": 60, "cache_creation_input_tokens": 30},
            }
        },
        {**CACHED, "cache_write_tokens": 30},
    ),
    "cohere's reasoning": (
        "/v2/chat",
        {"usage": {"tokens": {**PLAIN, "reasoning_tokens": 20}, "cached_tokens": 60}},
        REASONED,
    ),
    "deepseek": (CHAT, {"usage": {**CHAT_USAGE, "prompt_cache_hit_tokens": 60}}, CACHED),
    "mistral": (CHAT, {"usage": {**CHAT_USAGE, "num_cached_tokens": 60}}, CACHED),
    "together": (CHAT, {"usage": {**CHAT_USAGE, "cached_tokens": 60, "reasoning_tokens": 20}}, REASONED),
    "moonshot": (CHAT, {"choices": [{"usage": CHAT_USAGE}]}, PLAIN),
    "groq": (CHAT, {"x_groq": {"usage": CHAT_USAGE}}, PLAIN),
    "llama.cpp": (CHAT, {"timings": {"prompt_n": 40, "cache_n": 60, "predicted_n": 50}}, CACHED),
    "responses": (
        RESPONSES,
        {
            "usage": {
                **PLAIN,
                "input_tokens_details": {"cached_tokens": 60},
                "output_tokens_details": {"reasoning_tokens": 20},
            }
        },
        REASONED,
    ),
    "anthropic": (
        MESSAGES,
        {"usage": {**PLAIN, "input_tokens": 10, "cache_read_input_tokens": 60, "cache_creation_input_tokens": 30}},
        {**CACHED, "cache_write_tokens": 30},
    ),
    "converse": (
        "/model/m/converse",
        {"usage": {"inputTokens": 10, "outputTokens": 50, "cacheReadInputTokens": 60, "cacheWriteInputTokens": 30}},
        {**CACHED, "cache_write_tokens": 30},
    ),
    "gemini": (GEMINI, {"usageMetadata": {**GEMINI_USAGE, "promptTokenCount": 100}}, REASONED),
    "gemini with tools": (
        GEMINI,
        {"usageMetadata": {**GEMINI_USAGE, "promptTokenCount": 90, "toolUsePromptTokenCount": 10}},
        REASONED,
    ),
    "interactions": (
        INTERACTIONS,
        {
            "usage": {
                "total_input_tokens": 90,
                "total_tool_use_tokens": 10,
                "total_cached_tokens": 60,
                "total_output_tokens": 30,
                "total_thought_tokens": 20,
            }
        },
        REASONED,
    ),
    "cohere": (
        "/v2/chat",
        {"usage": {"tokens": {"input_tokens": 100.0, "output_tokens": 50.0}, "billed_units": {"input_tokens": 1}}},
        PLAIN,
    ),
    "ollama": ("/api/chat", {"done": True, "prompt_eval_count": 100, "eval_count": 50}, PLAIN),
}


def tokens(found):
    return {name: count for name, count in found.items() if name.endswith("_tokens")}


@pytest.mark.parametrize(("path", "body", "expected"), USAGES.values(), ids=USAGES)
def test_token_counts_mean_the_same(path, body, expected):
    assert tokens(record(path, body)) == expected


def test_later_figures_replace_earlier_ones():
    start = {"type": "message_start", "message": {"usage": {"input_tokens": 100, "output_tokens": 1}}}
    end = {"type": "message_delta", "delta": {}, "usage": {"input_tokens": None, "output_tokens": 50}}
    assert picked(record(MESSAGES, sse(start, end)), PLAIN) == PLAIN


def test_the_count_that_opens_a_stream_does_not_stand_for_its_output():
    start = {"type": "message_start", "message": {"usage": {"input_tokens": 100, "output_tokens": 1}}}
    words = {"type": "content_block_delta", "delta": {"text": "many words"}}
    assert tokens(record(MESSAGES, sse(start, words, words))) == {"input_tokens": 100}
    start["message"]["stop_reason"] = "tool_use"  # the whole message, as when code calls a tool
    assert tokens(record(MESSAGES, sse(start))) == {"input_tokens": 100, "output_tokens": 1}


@pytest.mark.parametrize("usage", [None, {}, {"prompt_tokens": -1, "completion_tokens": 10**20}])
def test_absent_or_absurd_counts_are_unknown(usage):
    assert tokens(record(CHAT, completion(usage=usage))) == {}


def test_a_stream_takes_the_name_of_the_model_after_a_fallback():
    start = {"type": "message_start", "message": {"model": "first"}}
    fallback = {"type": "content_block_start", "content_block": {"type": "fallback", "to": {"model": "second"}}}
    assert record(MESSAGES, sse(start, fallback))["response_model"] == "second"


def test_a_compaction_does_not_count_against_the_limit_on_the_answer():
    runs = [{"input_tokens": 900, "output_tokens": 45}, {"input_tokens": 100, "output_tokens": 5}]
    body = {"content": [{"text": "hi"}], "stop_reason": "end_turn", "usage": {**runs[1], "iterations": runs}}
    found = record(MESSAGES, body, {"max_tokens": 50})
    assert (found["input_tokens"], found["output_tokens"], found["detail"]) == (1000, 50, None)
    assert found["other_runs_output_tokens"] == 45


def test_compacting_a_conversation_is_a_normal_generation():
    kept = [{"type": "message", "role": "user", "content": "hi"}, {"type": "function_call", "arguments": "{"}]
    body = {"object": "response.compaction", "output": [*kept, {"type": "compaction"}], "usage": PLAIN}
    request = {"tools": [{"type": "function"}], "tool_choice": "required", "text": {"format": {"type": "json_object"}}}
    found = record(f"{RESPONSES}/compact", body, request)
    assert (found["reason"], found["detail"], tokens(found)) == ("end_turn", None, PLAIN)
