"""Each model family behind InvokeModel, and Converse."""

import pytest

from tests.dialects.bodies import aws_chunks, aws_event, call, completion, delta, picked, record, records, verdict
from whystop.mock.framing import aws_frame

INVOKE = "/model/m/invoke"
STREAM = "/model/m/invoke-with-response-stream"
METRICS = {"amazon-bedrock-invocationMetrics": {"inputTokenCount": 7, "outputTokenCount": 3}}

# A whole answer, the chunks of a streamed one, and the raw value of both.
FAMILIES = {
    "claude": (
        {"type": "message", "content": [{"type": "text", "text": "a"}], "stop_reason": "max_tokens"},
        [
            {"type": "content_block_delta", "delta": {"text": "a"}},
            {"type": "message_delta", "delta": {"stop_reason": "max_tokens"}},
        ],
        "max_tokens",
    ),
    "claude text": (
        {"type": "completion", "completion": "a", "stop_reason": "max_tokens"},
        [{"completion": "a", "stop_reason": None}, {"completion": "", "stop_reason": "max_tokens"}],
        "max_tokens",
    ),
    "nova": (
        {"output": {"message": {"content": [{"text": "a"}]}}, "stopReason": "max_tokens"},
        [{"contentBlockDelta": {"delta": {"text": "a"}}}, {"messageStop": {"stopReason": "max_tokens"}}],
        "max_tokens",
    ),
    "titan": (
        {"results": [{"outputText": "a", "completionReason": "LENGTH"}]},
        [{"outputText": "a", "index": 0}, {"outputText": "", "index": 0, "completionReason": "LENGTH"}],
        "LENGTH",
    ),
    "llama": (
        {"generation": "a", "stop_reason": "length"},
        [{"generation": "a"}, {"generation": "", "stop_reason": "length"}],
        "length",
    ),
    "mistral text": (
        {"outputs": [{"text": "a", "stop_reason": "length"}]},
        [{"outputs": [{"text": "a"}]}, {"outputs": [{"text": "", "stop_reason": "length"}]}],
        "length",
    ),
    "mistral chat": (
        {"choices": [{"message": {"content": "a"}, "stop_reason": "length"}]},
        [{"choices": [{"message": {"content": "a"}}]}, {"choices": [{"message": {}, "stop_reason": "length"}]}],
        "length",
    ),
    "deepseek": (
        {"choices": [{"text": "a", "stop_reason": "length"}]},
        [{"choices": [{"text": "a"}]}, {"choices": [{"text": "", "stop_reason": "length"}]}],
        "length",
    ),
    "openai and jamba": (completion("length"), [delta(content="a"), delta("length")], "length"),
    "command": (
        {"generations": [{"text": "a", "finish_reason": "MAX_TOKENS"}]},
        [{"text": "a", "is_finished": False}, {"is_finished": True, "finish_reason": "MAX_TOKENS"}],
        "MAX_TOKENS",
    ),
    "command r": (
        {"generation_id": "g", "text": "a", "finish_reason": "MAX_TOKENS"},
        [{"event_type": "text-generation", "text": "a"}, {"event_type": "stream-end", "finish_reason": "MAX_TOKENS"}],
        "MAX_TOKENS",
    ),
}


@pytest.mark.parametrize(("whole", "chunks", "raw"), FAMILIES.values(), ids=FAMILIES)
def test_model_family(whole, chunks, raw):
    expected = {"reason": "max_tokens", "raw_reason": raw, "detail": None, "input_tokens": 7, "output_tokens": 3}
    headers = {"x-amzn-bedrock-input-token-count": "7", "x-amzn-bedrock-output-token-count": "3"}
    assert picked(record(INVOKE, whole, headers=headers), expected) == expected
    assert picked(record(STREAM, aws_chunks(*chunks[:-1], chunks[-1] | METRICS)), expected) == expected
    assert verdict(record(STREAM, aws_chunks(*chunks[:-1]))) == ("cut_off", "early_end")


def test_jurassic():
    body = {"completions": [{"data": {"text": "a"}, "finishReason": {"reason": "endoftext"}}]}
    assert verdict(record(INVOKE, body)) == ("end_turn", None)


def test_mistral_calls_a_tool():
    body = {"choices": [{"message": {"tool_calls": call("{")}, "stop_reason": "tool_calls"}]}
    assert verdict(record(INVOKE, body)) == ("tool_use", "bad_arguments")


@pytest.mark.parametrize(
    "request_body",
    [
        {"max_tokens": 9},
        {"max_gen_len": 9},
        {"max_tokens_to_sample": 9},
        {"inferenceConfig": {"max_new_tokens": 9}},
        {"textGenerationConfig": {"maxTokenCount": 9}},
    ],
    ids=str,
)
def test_each_name_of_the_output_limit(request_body):
    assert record(INVOKE, completion(), request_body)["max_tokens"] == 9


@pytest.mark.parametrize(("action", "reason"), [("INTERVENED", "content_filter"), ("NONE", "end_turn")])
def test_guardrail(action, reason):
    found = record(INVOKE, {"generation": "a", "stop_reason": "stop", "amazon-bedrock-guardrailAction": action})
    assert (found["reason"], found["raw_reason"]) == (reason, "stop")


def test_embeddings_are_not_generations():
    assert records(INVOKE, {"embedding": [0.5], "inputTextTokenCount": 2}) == []
    assert records("/model/amazon.titan-embed-text-v2/invoke", {"message": "x"}, status=429) == []


def test_http_error_is_named_in_a_header():
    headers = {"x-amzn-errortype": "ThrottlingException:http://internal.example/"}
    found = record("/model/m/converse", {"message": "x"}, status=429, headers=headers)
    assert (found["error_type"], found["advice"]) == ("ThrottlingException", "retry")


def test_error_frame():
    found = record(STREAM, aws_frame({":message-type": "error", ":error-code": "InternalError"}, b""))
    assert (*verdict(found), found["error_type"]) == ("error", "in_body", "InternalError")


def test_converse_server_tool_is_not_tool_use():
    body = (
        aws_event("contentBlockStart", {"start": {"toolUse": {"type": "server_tool_use"}}})
        + aws_event("contentBlockDelta", {"delta": {"toolUse": {"input": "{"}}})
        + aws_event("messageStop", {"stopReason": "end_turn"})
    )
    assert verdict(record("/model/m/converse-stream", body)) == ("end_turn", None)


def test_converse_stop_string():
    body = {"stopReason": "stop_sequence", "additionalModelResponseFields": {"stop_sequence": "END"}}
    assert record("/model/m/converse", body)["stop_sequence"] == "END"
