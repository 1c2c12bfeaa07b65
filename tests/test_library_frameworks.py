"""The frameworks' results, in the shape of their dumps. `make frameworks` tests the real objects."""

import pytest

import whystop
from tests.saved.samples import chat


def langchain(kind="ai", content="Once", **metadata):
    return {"type": kind, "content": content, "response_metadata": metadata, "usage_metadata": {"output_tokens": 7}}


def pydantic_ai(own, **details):
    parts = [{"part_kind": "text", "content": "Once"}]
    return {"kind": "response", "parts": parts, "finish_reason": own, "provider_details": details or None}


def litellm(own, **fields):
    body = chat(own)
    body["choices"][0]["provider_specific_fields"] = fields
    return body


@pytest.mark.parametrize(
    ("result", "expected"),
    [
        (langchain(stopReason="model_context_window_exceeded"), "context_limit model_context_window_exceeded None"),
        (
            langchain(status="incomplete", incomplete_details={"reason": "content_filter"}),
            "content_filter content_filter None",
        ),
        (langchain(prompt_feedback={"block_reason": "SAFETY"}), "content_filter SAFETY prompt"),
        (langchain(content=[{"type": "reasoning_content"}], done_reason="length"), "max_tokens length no_output"),
        (langchain(finish_reason="length") | {"invalid_tool_calls": [{"args": "{"}]}, "max_tokens length in_tool_call"),
        (langchain(), "unknown None missing"),
        ({"messages": [langchain(finish_reason="length"), {"type": "human"}]}, "max_tokens length None"),
        ({"raw": langchain(finish_reason="stop"), "parsed": None}, "end_turn stop None"),
        ([langchain("AIMessageChunk"), langchain("AIMessageChunk", "", finish_reason="stop")], "end_turn stop None"),
        ([langchain("AIMessageChunk")], "cut_off None early_end"),
        (pydantic_ai("length", finish_reason="model_length"), "context_limit model_length None"),
        (pydantic_ai("stop", timestamp="now"), "unknown None missing"),
        (pydantic_ai("content_filter", refusal="No."), "refusal refusal None"),
        ([{"kind": "request", "parts": []}, pydantic_ai("stop")], "end_turn stop None"),
        (litellm("stop", native_finish_reason="novel"), "unknown novel unmapped"),
        (litellm("length", native_finish_reason="model_length"), "context_limit model_length None"),
        (litellm("content_filter", block_reason="SAFETY"), "content_filter SAFETY prompt"),
        (litellm("length"), "max_tokens length None"),
    ],
)
def test_the_providers_own_value_decides(result, expected):
    found = whystop.explain(result)
    assert f"{found.reason} {found.raw_reason} {found.detail}" == expected


def test_the_rest_of_the_result():
    found = whystop.explain(langchain(finish_reason="stop", model_name="gpt"), max_tokens=7)
    assert (found.dialect, found.model, found.output_tokens, found.detail) == ("langchain", "gpt", 7, "at_limit")
