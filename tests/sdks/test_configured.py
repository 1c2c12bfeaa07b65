"""Overrides, and routes that name their dialect, through a real process."""

import json
from pathlib import Path

import pytest

from tests.rig.process import serve
from tests.rig.upstream import CHAT, chat_body, response, scripted

FIVE_REASONS = Path(__file__).parents[2] / "examples" / "five-reasons.toml"
GEMINI = "/v1/models/m:generateContent"


@pytest.fixture(scope="module")
def echo():
    """An upstream that answers with the request's body."""
    with scripted(lambda call: call.send(response(call.body()))) as upstream:
        yield upstream


@pytest.fixture(scope="module")
def five_reasons(echo):
    with serve(echo.url, "--config", FIVE_REASONS) as sidecar:
        yield sidecar


def record_of(sidecar, path, body):
    with sidecar.recording() as records:
        sidecar.call(path, body)
    [record] = records
    return record


def gemini_body(value):
    return json.dumps({"candidates": [{"content": {"parts": [{"text": "a"}]}, "finishReason": value}]}).encode()


@pytest.mark.parametrize(
    ("path", "value", "reason"),
    [
        (CHAT, "content_filter", "refusal"),
        *[(GEMINI, value, "refusal") for value in ("SAFETY", "RECITATION", "BLOCKLIST", "PROHIBITED_CONTENT", "SPII")],
        (GEMINI, "CONTENT_FILTER", "refusal"),
        (GEMINI, "MALFORMED_FUNCTION_CALL", "tool_use"),
        *[(GEMINI, value, "end_turn") for value in ("OTHER", "FINISH_REASON_UNSPECIFIED", "", None, "STOP_SEQUENCE")],
        # Other values and other dialects are left alone.
        (GEMINI, "MAX_TOKENS", "max_tokens"),
        (CHAT, "stop_sequence", "stop_sequence"),
        (CHAT, None, "unknown"),
    ],
)
def test_five_reason_catalog(five_reasons, path, value, reason):
    record = record_of(five_reasons, path, chat_body(value) if path == CHAT else gemini_body(value))
    assert (record["reason"], record["raw_reason"]) == (reason, value or None)


@pytest.mark.parametrize("native", ["SAFETY", "RECITATION", "BLOCKLIST", "PROHIBITED_CONTENT", "SPII"])
def test_the_catalog_covers_gemini_through_a_gateway(five_reasons, native):
    body = chat_body(choices=[{"finish_reason": "content_filter", "native_finish_reason": native}])
    assert record_of(five_reasons, CHAT, body)["reason"] == "refusal"


@pytest.mark.parametrize(("value", "reason"), [("SAFETY", "refusal"), ("OTHER", "content_filter")])
def test_a_blocked_prompt_stays_abnormal_in_the_catalog(five_reasons, value, reason):
    assert record_of(five_reasons, GEMINI, {"promptFeedback": {"blockReason": value}})["reason"] == reason


def test_a_route_names_its_dialect(echo, tmp_path):
    config = tmp_path / "whystop.toml"
    config.write_text(
        f"""
        [routes]
        any = {{ url = "{echo.url}", dialect = "openai_chat" }}
        some = {{ url = "{echo.url}", dialect = "gemini_generate", paths = ["/ask", "/completions"] }}
        """
    )
    with serve(None, "--config", config) as sidecar:
        sidecar.call("/any/invocations", chat_body("length"))
        sidecar.call("/any/invocations", method="GET")
        sidecar.call(f"/any{GEMINI}", gemini_body("SAFETY"))
        sidecar.call("/some/embed", gemini_body("STOP"))
        sidecar.call("/some/v1/ask?x=1", gemini_body("STOP"))
        sidecar.call("/some/completions", gemini_body("OTHER"))
        sidecar.stop()
        assert [(record["provider"], record["dialect"], record["reason"]) for record in sidecar.records()] == [
            ("any", "openai_chat", "max_tokens"),
            ("any", "gemini_generate", "content_filter"),
            ("some", "gemini_generate", "end_turn"),
            ("some", "gemini_generate", "unknown"),
        ]
