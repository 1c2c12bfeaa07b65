"""Chat and Responses over HTTP, with what compatible servers add."""

import pytest

from tests.dialects.bodies import CHAT, DONE, RESPONSES, call, completion, delta, picked, record, sse, verdict

PARTS = {"content": [{"type": "thinking", "thinking": [{"text": "hm"}]}]}
VENDORS = {
    "vllm stop string": (completion(stop_reason="###"), {"reason": "stop_sequence", "stop_sequence": "###"}),
    "vllm stop token": (completion(stop_reason=128009), {"reason": "end_turn"}),
    "vllm repetition": (
        completion("repetition", stop_reason="repetition_detected"),
        {"reason": "error", "stop_sequence": None},
    ),
    "vllm flat error": ({"object": "error", "type": "BadRequestError", "code": 400}, {"error_type": "BadRequestError"}),
    "sglang stop string": (completion(matched_stop="x" * 99), {"reason": "stop_sequence", "stop_sequence": "x" * 64}),
    "sglang stop token": (completion(matched_stop=2), {"reason": "end_turn"}),
    "sglang numeric fault": (completion(matched_stop="NaN happened"), {"reason": "error", "raw_reason": "stop"}),
    "tgi eos": (completion("eos_token"), {"reason": "end_turn", "raw_reason": "eos_token"}),
    "tgi error": (sse({"error": {"message": "x", "http_status_code": 503}}), {"reason": "error", "advice": "retry"}),
    "openrouter more severe": (
        completion(native_finish_reason="MAX_TOKENS"),
        {"reason": "max_tokens", "raw_reason": "stop", "native_reason": "MAX_TOKENS"},
    ),
    "openrouter less severe": (completion("length", native_finish_reason="stop"), {"reason": "max_tokens"}),
    "openrouter unlisted": (completion(native_finish_reason="odd"), {"reason": "end_turn", "native_reason": "odd"}),
    "openrouter choice error": (completion("error", error={"code": 502}), {"raw_reason": "error", "advice": "retry"}),
    "openrouter image": (completion(message={"images": [{}]}), {"reason": "end_turn", "detail": None}),
    "groq stopped early": (sse(delta(content="a"), {"x_groq": {"error": "over capacity"}}), {"reason": "error"}),
    "groq ran a tool": (completion(message={"executed_tools": [{}]}), {"reason": "end_turn", "detail": None}),
    "mistral full context": (completion("model_length"), {"reason": "context_limit", "advice": "shorten"}),
    "mistral thinking only": (completion("length", PARTS), {"detail": "no_output", "advice": "raise_limit"}),
    "deepseek overloaded": (completion("insufficient_system_resource"), {"reason": "error", "advice": "retry"}),
    "zhipu filter": (completion("sensitive"), {"reason": "content_filter"}),
    "blank error": ({**completion(), "error": {"code": None, "message": ""}}, {"reason": "end_turn"}),
    "blank call": (completion(message={"content": "a", "function_call": {"name": ""}}), {"reason": "end_turn"}),
    "status as text": ({"error": {"code": "503"}}, {"error_type": "503", "advice": "retry"}),
}


@pytest.mark.parametrize(("body", "expected"), VENDORS.values(), ids=VENDORS)
def test_vendor_field(body, expected):
    assert picked(record(CHAT, body), expected) == expected


@pytest.mark.parametrize(
    ("calls", "detail"),
    [
        ([call('{"a":', index=0, id="1"), call("1}", index=0)], None),
        ([call('{"a":', index=0, id="1"), call("{}}", index=0, id="1")], None),
        ([call('{"a":', index=0), call('{"b":2}', index=1), call("1}", index=0)], None),
        ([call("{}", index=0, id="1"), call("{}", index=0, id="2")], None),
        ([call("{}", id="1"), call("", id="2"), call("{}")], None),
        ([call({"already": "parsed"}, id="1")], None),
        ([call("", id="1")], None),
        ([call("{}", index=0), call('{"b":', index=1)], "bad_arguments"),
        ([call("{}", index=0, id="1"), call("{}", index=0)], "bad_arguments"),
    ],
)
def test_arguments_are_checked_call_by_call(calls, detail):
    body = sse(*(delta(tool_calls=each) for each in calls), delta("tool_calls"), DONE)
    assert verdict(record(CHAT, body)) == ("tool_use", detail)


def response(status="completed", *output, **fields):
    return {"id": "r", "status": status, "output": output, **fields}


@pytest.mark.parametrize(
    ("item", "reason"),
    [
        ({"type": "function_call", "arguments": "{}"}, "tool_use"),
        ({"type": "custom_tool_call", "input": "not json"}, "tool_use"),
        ({"type": "computer_call"}, "tool_use"),
        ({"type": "local_shell_call"}, "tool_use"),
        ({"type": "apply_patch_call"}, "tool_use"),
        ({"type": "mcp_approval_request"}, "tool_use"),
        ({"type": "shell_call", "environment": {"type": "local"}}, "tool_use"),
        ({"type": "tool_search_call", "execution": "client"}, "tool_use"),
        ({"type": "video_read_call", "execution": "client"}, "tool_use"),
        ({"type": "shell_call", "environment": {"type": "container_reference"}}, "end_turn"),
        ({"type": "tool_search_call", "execution": "server"}, "end_turn"),
        ({"type": "mcp_call", "arguments": "{"}, "end_turn"),
        ({"type": "image_generation_call"}, "end_turn"),
        ({"type": "message", "content": "plain text"}, "end_turn"),
    ],
    ids=str,
)
def test_only_a_call_for_the_client_is_tool_use(item, reason):
    assert verdict(record(RESPONSES, response("completed", item))) == (reason, None)


@pytest.mark.parametrize(
    ("event", "reason", "raw"),
    [
        ({"type": "response.failed", "response": {}}, "error", "failed"),
        ({"type": "response.incomplete", "response": {"status": "in_progress"}}, "max_tokens", "incomplete"),
        (
            {"type": "response.completed", "response": {"incomplete_details": {"reason": "steered"}}},
            "cancelled",
            "steered",
        ),
        ({"type": "response.completed", "response": {}}, "unknown", None),
        ({"type": "error", "code": "server_error"}, "error", None),
        ({"type": "error", "error": {"code": "bio_policy"}}, "content_filter", "bio_policy"),
    ],
)
def test_terminal_event_that_says_little(event, reason, raw):
    found = record(RESPONSES, sse(event))
    assert (found["reason"], found["raw_reason"]) == (reason, raw)


@pytest.mark.parametrize("path", [CHAT, RESPONSES])
@pytest.mark.parametrize("field", ["code", "status", "type"])
def test_a_message_in_place_of_a_code_is_not_kept(path, field):
    for body in ({field: "Incorrect key sk-secret"}, {"error": {field: "Incorrect key sk-secret"}}):
        found = record(path, body, status=401)
        assert (found["error_type"], found["raw_reason"]) == ("401", None)


def test_a_litellm_gateway_keeps_the_providers_value_on_the_side():
    side = {"native_finish_reason": "model_context_window_exceeded"}
    found = record(CHAT, completion("length", provider_specific_fields=side))
    assert (found["reason"], found["raw_reason"]) == ("context_limit", "length")


@pytest.mark.parametrize("asked", [{"guided_json": {"a": 1}}, {"nvext": {"guided_json": {"a": 1}}}])
def test_servers_own_ways_to_ask_for_json(asked):
    assert record(CHAT, completion(), asked)["detail"] == "bad_json"
