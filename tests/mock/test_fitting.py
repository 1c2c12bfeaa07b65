"""Answers that fit the request, in each API's own spelling."""

import json
import urllib.error
import urllib.request

import botocore.session
import cohere
import ollama
import pytest

from tests.mock import sdk_calls
from tests.mock.sdk_calls import KEY, MESSAGES, PROMPT
from tests.mock.serving import serving
from whystop.mock.server import make_app

SCHEMA = {"type": "object", "properties": {"days": {"type": "integer", "minimum": 7}}, "required": ["days"]}
FITTING = {"days": 7}
OTHER, WANTED = ({"name": name, "parameters": SCHEMA} for name in ("look_up", "book"))
CHAT_TOOLS = [{"type": "function", "function": function} for function in (OTHER, WANTED)]
FLAT_TOOLS = [{"type": "function", **function} for function in (OTHER, WANTED)]
CLAUDE_TOOLS = [{"name": name, "input_schema": SCHEMA} for name in ("look_up", "book")]
CONVERSE_TOOLS = [{"toolSpec": {"name": name, "inputSchema": {"json": SCHEMA}}} for name in ("look_up", "book")]
COHERE_TOOLS = [{"name": "look_up", "parameter_definitions": {"days": {"type": "int"}}}]
CHAT_RESULT = {"messages": [{"role": "tool", "content": "ok"}]}
CHAT, GEMINI = "/v1/chat/completions", "/v1beta/models/m:generateContent"

# By path: what offers the tools, what then forces `book`, and what gives a result.
TOOLS = {
    CHAT: ({"tools": CHAT_TOOLS}, {"tool_choice": {"type": "function", "function": {"name": "book"}}}, CHAT_RESULT),
    "/old/chat/completions": (
        {"functions": [OTHER, WANTED]},
        {"function_call": {"name": "book"}},
        {"messages": [{"role": "function", "content": "ok"}]},
    ),
    "/v1/responses": (
        {"tools": [{"type": "web_search"}, *FLAT_TOOLS]},
        {"tool_choice": {"type": "allowed_tools", "mode": "required", "tools": [FLAT_TOOLS[1]]}},
        {"input": [{"type": "function_call_output"}, {"role": "user", "content": "A reminder."}]},
    ),
    "/v1/messages": (
        {"tools": [{"type": "web_search_20250305", "name": "web_search"}, *CLAUDE_TOOLS]},
        {"tool_choice": {"type": "tool", "name": "book"}},
        {"messages": [{"role": "user", "content": [{"type": "tool_result"}]}]},
    ),
    GEMINI: (
        {"tools": [{"googleSearch": {}}, {"functionDeclarations": [OTHER, WANTED]}]},
        {"toolConfig": {"functionCallingConfig": {"mode": "ANY", "allowedFunctionNames": ["book"]}}},
        {"contents": [{"role": "user", "parts": [{"functionResponse": {}}]}]},
    ),
    "/v1beta/interactions": (
        {"tools": FLAT_TOOLS},
        {"generation_config": {"tool_choice": {"allowed_tools": {"mode": "any", "tools": ["book"]}}}},
        {"input": [{"type": "function_result"}]},
    ),
    "/model/m/converse": (
        {"toolConfig": {"tools": CONVERSE_TOOLS}},
        {"toolConfig": {"tools": CONVERSE_TOOLS, "toolChoice": {"tool": {"name": "book"}}}},
        {"messages": [{"role": "user", "content": [{"toolResult": {}}]}]},
    ),
    "/v2/chat": ({"tools": CHAT_TOOLS}, {"tools": CHAT_TOOLS[1:], "tool_choice": "REQUIRED"}, CHAT_RESULT),
    "/api/chat": ({"tools": CHAT_TOOLS}, {"tools": CHAT_TOOLS[1:]}, CHAT_RESULT),
}
FORMAT = {"type": "json_schema", "schema": SCHEMA}
CONVERSE_FORMAT = {"type": "json_schema", "structure": {"jsonSchema": {"schema": json.dumps(SCHEMA)}}}
SHOWN = [{"role": "system", "content": f'Not {{"this": 1}} but:\n{json.dumps(SCHEMA, indent=2)}\nThank you.'}]
JSON_REQUESTS = [
    (CHAT, {"response_format": {"type": "json_schema", "json_schema": {"name": "n", "schema": SCHEMA}}}),
    (CHAT, {"response_format": {"type": "json_object"}, "messages": SHOWN}),
    (CHAT, {"structured_outputs": {"json": SCHEMA}}),
    ("/v1/completions", {"guided_json": json.dumps(SCHEMA)}),
    ("/v1/responses", {"text": {"format": FORMAT}}),
    ("/v1/messages", {"output_config": {"format": FORMAT}}),
    (GEMINI, {"generationConfig": {"responseMimeType": "application/json", "responseSchema": SCHEMA}}),
    (GEMINI, {"generation_config": {"responseJsonSchema": SCHEMA}}),
    ("/v1beta/interactions", {"response_format": [{"mime_type": "application/json", "schema": SCHEMA}]}),
    ("/model/m/converse", {"outputConfig": {"textFormat": CONVERSE_FORMAT}}),
    ("/v1/chat", {"response_format": {"type": "json_object", "schema": SCHEMA}}),
    ("/v2/chat", {"response_format": {"type": "json_object", "json_schema": SCHEMA}}),
    ("/completion", {"json_schema": SCHEMA}),
    ("/api/generate", {"format": SCHEMA}),
]


def post(url, body, ending="normal"):
    data = json.dumps({"stream": False, **body}).encode()
    with urllib.request.urlopen(urllib.request.Request(url, data, {"x-mock-ending": ending}), timeout=10) as response:
        return json.load(response)


def within(value):
    yield value
    if isinstance(value, dict | list):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from within(inner)


def calls_in(reply):
    calls = [found for found in within(reply) if isinstance(found, dict) and "name" in found]
    given = [next(call[key] for key in ("arguments", "args", "input", "parameters") if key in call) for call in calls]
    arguments = [json.loads(each) if isinstance(each, str) else each for each in given]
    return [(call["name"], each) for call, each in zip(calls, arguments, strict=True)]


@pytest.mark.parametrize("ending", ["normal", "tool-call"])
@pytest.mark.parametrize("path", TOOLS)
def test_an_offered_tool_is_called_and_its_result_ends_the_turn(mock_url, path, ending):
    offer, force, result = TOOLS[path]
    assert calls_in(post(mock_url + path, offer, ending)) == [("look_up", FITTING)]
    assert calls_in(post(mock_url + path, offer | force, ending)) == [("book", FITTING)]
    assert calls_in(post(mock_url + path, offer | result, ending)) == []
    assert calls_in(post(mock_url + path, offer | force, "only-prose")) == []


def test_cohere_v1_has_its_own_types_and_results(mock_url):
    assert calls_in(post(f"{mock_url}/v1/chat", {"tools": COHERE_TOOLS})) == [("look_up", {"days": 1})]
    assert calls_in(post(f"{mock_url}/v1/chat", {"tools": COHERE_TOOLS, "tool_results": [{}]})) == []


@pytest.mark.parametrize(
    ("more", "called"),
    [
        ({"tool_choice": "none"}, []),
        ({"tool_choice": "required", **CHAT_RESULT}, ["book"]),
        ({"tools": [{"function": {"name": "final_answer"}}, *CHAT_TOOLS], **CHAT_RESULT}, ["final_answer"]),
        ({"messages": [*CHAT_RESULT["messages"], {"role": "assistant"}, *MESSAGES]}, ["look_up"]),
    ],
    ids=["forbidden", "forced after a result", "a tool for the final answer", "a new turn"],
)
def test_which_tool_is_called(mock_url, more, called):
    assert [name for name, _ in calls_in(post(mock_url + CHAT, {"tools": CHAT_TOOLS} | more))] == called


@pytest.mark.parametrize(("path", "body"), JSON_REQUESTS)
def test_json_follows_the_schema_and_a_truncation_halves_it(mock_url, path, body):
    assert json.dumps(FITTING) in within(post(mock_url + path, body))
    assert '{"days' in within(post(mock_url + path, body, "truncated"))
    assert json.dumps(FITTING) not in within(post(mock_url + path, body, "bad-json"))


def test_a_forced_call_is_truncated_in_its_arguments(mock_url):
    [choice] = post(mock_url + CHAT, {"tools": CHAT_TOOLS, "tool_choice": "required"}, "truncated")["choices"]
    assert choice["finish_reason"] == "length"
    assert choice["message"]["tool_calls"][0]["function"] == {"name": "look_up", "arguments": '{"days'}


def test_a_realtime_turn_ends_after_the_result(mock_url):
    def respond():
        connection.response.create()
        return next(event for event in connection if event.type == "response.done").response.output[0]

    with sdk_calls.openai_client(mock_url).realtime.connect(model="gpt-realtime") as connection:
        connection.session.update(session={"type": "realtime", "tools": FLAT_TOOLS})
        call = respond()
        connection.conversation.item.create(item={"type": "function_call_output", "call_id": "c", "output": "ok"})
        assert (call.name, json.loads(call.arguments), respond().type) == ("look_up", FITTING, "message")


def test_googles_sdk_runs_a_function_by_itself(mock_url):
    booked = []

    def book(city: str, days: int) -> str:
        booked.append((city, days))
        return "ok"

    models = sdk_calls.gemini_client(mock_url).models
    assert models.generate_content(model="m", contents=PROMPT, config={"tools": [book]}).text.endswith("home.")
    assert booked == [("Lisbon", 1)]


def test_each_sdk_lists_the_models(mock_url):
    openai, anthropic = sdk_calls.openai_client(mock_url), sdk_calls.anthropic_client(mock_url)
    gemini, local = sdk_calls.gemini_client(mock_url), ollama.Client(host=mock_url)
    bedrock = botocore.session.Session().create_client(
        "bedrock", "us-east-1", endpoint_url=mock_url, aws_access_key_id=KEY, aws_secret_access_key=KEY
    )
    for names in (
        [model.id for model in openai.models.list()],
        [model.id for model in anthropic.models.list()],
        [model.name.removeprefix("models/") for model in gemini.models.list()],
        [model.name for model in cohere.Client(api_key=KEY, base_url=mock_url).models.list().models],
        [model.model for model in local.list().models],
        [model["modelId"] for model in bedrock.list_foundation_models()["modelSummaries"]],
    ):
        assert "mock-truncated" in names
    assert openai.models.retrieve("gpt-5").id == "gpt-5"
    assert gemini.models.get(model="gemini-2.5-pro").name == "models/gemini-2.5-pro"
    assert "tools" in local.show("llama3.2").capabilities


def test_the_default_ending_yields_to_the_models():
    with serving(make_app(pace=0, ending="truncated")) as url:
        stops = [sdk_calls.openai_chat(url, model, False) for model in ("gpt-5", "normal")]
        assert [*stops, sdk_calls.openai_realtime(url, "gpt-realtime")] == ["length", "stop", "max_output_tokens"]


@pytest.mark.parametrize("path", ["/v1/completions", "/completion", "/api/generate"])
def test_an_api_with_no_tools_rejects_a_request_that_forces_one(mock_url, path):
    with pytest.raises(urllib.error.HTTPError) as rejected:
        post(mock_url + path, {"prompt": PROMPT, "tools": CHAT_TOOLS, "tool_choice": "required"})
    with rejected.value as response:
        assert (response.code, b"has no tools" in response.read()) == (400, True)
