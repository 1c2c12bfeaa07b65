"""Each API's own way to ask for JSON, offer tools and force a call, as its official SDK spells it."""

import pytest

from tests.mock import sdk_calls as calls
from tests.rig.tls import ca_file

pytestmark = pytest.mark.filterwarnings(
    "ignore:Interaction stopped before completion",
    "ignore:The `__fields__` attribute is deprecated",
    "ignore::DeprecationWarning:tests.mock.sdk_calls",
)

SCHEMA = {"type": "object", "properties": {"city": {"type": "string"}}}
FUNCTION = {"name": "get_weather", "description": "Weather", "parameters": SCHEMA}
CHAT_TOOLS = {"tools": [{"type": "function", "function": FUNCTION}]}
FLAT_TOOLS = {"tools": [{"type": "function", **FUNCTION}]}
GEMINI_TOOLS = {"tools": [{"function_declarations": [FUNCTION]}]}
CONVERSE_TOOLS = {"tools": [{"toolSpec": {"name": "get_weather", "inputSchema": {"json": SCHEMA}}}]}
RESPONSES = FLAT_TOOLS, {"tool_choice": "required"}, {"text": {"format": {"type": "json_object"}}}
CLAUDE = (
    {"tools": [{"name": "get_weather", "input_schema": SCHEMA}]},
    {"tool_choice": {"type": "tool", "name": "get_weather"}},
    {"output_config": {"format": {"type": "json_schema", "schema": SCHEMA}}},
)
CONVERSE = {"toolConfig": CONVERSE_TOOLS}, {"toolConfig": {**CONVERSE_TOOLS, "toolChoice": {"any": {}}}}
CONVERSE_JSON = {"textFormat": {"type": "json_schema", "structure": {"jsonSchema": {"schema": "{}"}}}}
OBJECT = {"response_format": {"type": "json_object"}}

# What offers tools, what then forces a call, and what asks for JSON; None where the API has no such thing.
SPELLINGS = {
    calls.openai_chat: (CHAT_TOOLS, {"tool_choice": {"type": "function", "function": {"name": "f"}}}, OBJECT),
    calls.openai_responses: RESPONSES,
    calls.openai_responses_socket: RESPONSES,
    calls.openai_realtime: (FLAT_TOOLS, {"tool_choice": "required"}, None),
    calls.anthropic_messages: CLAUDE,
    calls.anthropic_vertex: CLAUDE,
    calls.bedrock_invoke_claude: CLAUDE,
    calls.gemini_generate: (
        {**GEMINI_TOOLS, "automatic_function_calling": {"disable": True}},
        {"tool_config": {"function_calling_config": {"mode": "ANY"}}},
        {"response_mime_type": "application/json", "response_schema": SCHEMA},
    ),
    calls.gemini_interactions: (
        FLAT_TOOLS,
        {"generation_config": {"tool_choice": "any"}},
        {"response_format": {"type": "text", "mime_type": "application/json", "schema": SCHEMA}},
    ),
    calls.gemini_live: (GEMINI_TOOLS, None, None),
    calls.bedrock_converse: (*CONVERSE, {"outputConfig": CONVERSE_JSON}),
    calls.bedrock_invoke_nova: (*CONVERSE, None),
    calls.cohere_v1: ({"tools": [{"name": "get_weather", "description": "Weather"}]}, None, OBJECT),
    calls.cohere_v2: (CHAT_TOOLS, {"tool_choice": "REQUIRED"}, OBJECT),
    calls.ollama_chat: (CHAT_TOOLS, None, {"format": SCHEMA}),
    calls.ollama_generate: (None, None, {"format": "json"}),
}
SOCKETS = (calls.openai_responses_socket, calls.openai_realtime, calls.gemini_live)
FORMS = [(call, stream) for call in SPELLINGS for stream in (False, True) if stream or call not in SOCKETS]


def spelling(position):
    forms = [(call, stream, SPELLINGS[call][position]) for call, stream in FORMS if SPELLINGS[call][position]]
    return pytest.mark.parametrize(("call", "stream", "asked"), forms, ids=[f"{f[0].__name__}-{f[1]}" for f in forms])


@pytest.fixture
def verdict(sidecar, tls_sidecar, call, stream):
    proxy, tls = (tls_sidecar, {"ca_file": ca_file()}) if call is calls.gemini_live else (sidecar, {})

    def ask(ending, **options):
        with proxy.recording() as records:
            call(proxy.url, ending, stream, **tls, **options)
        [record] = records
        assert "reader_fault" not in record
        return record["reason"], record["detail"]

    return ask


@spelling(0)
def test_markup_is_a_lost_call_only_where_tools_were_offered(verdict, asked):
    assert verdict("call-as-text", **asked) == ("malformed_call", "in_text")
    assert verdict("call-as-text") == verdict("only-prose", **asked) == ("end_turn", None)


@spelling(1)
def test_a_forced_call_must_come(verdict, call, asked):
    forced = SPELLINGS[call][0] | asked
    assert verdict("only-prose", **forced) == ("malformed_call", "no_call")
    assert verdict("tool-call", **forced) == ("tool_use", None)


@spelling(2)
def test_json_that_was_asked_for_must_come_whole(verdict, asked):
    assert verdict("bad-json", **asked) == ("end_turn", "bad_json")
    assert verdict("truncated-json", **asked) == ("max_tokens", "in_json")
    assert verdict("bad-json") == ("end_turn", None)


@pytest.mark.parametrize(("call", "stream"), FORMS)
def test_the_normal_ending_gives_what_was_asked_for(verdict, call):
    tools, force, json = SPELLINGS[call]
    if tools:
        assert verdict("normal", **tools) == verdict("normal", **tools | (force or {})) == ("tool_use", None)
    if json:
        assert verdict("normal", **json) == ("end_turn", None)


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize(
    ("call", "asked"),
    [
        (calls.openai_responses, {"tools": [{"type": "web_search"}], "tool_choice": {"type": "web_search"}}),
        (calls.openai_chat, {"functions": [FUNCTION], "function_call": {"name": "get_weather"}}),
        (calls.openai_chat, {**CHAT_TOOLS, "tool_choice": "required", **OBJECT, "n": 2}),
        (calls.openai_chat, {"max_tokens": 1}),
        (calls.ollama_chat, {"format": {"type": "array", "minItems": 300, "items": {"const": "again"}}}),
        (calls.ollama_chat, {"format": {"type": "string", "minLength": 3000}}),
    ],
)
def test_the_normal_ending_is_normal_for_an_odd_request(verdict, asked):
    assert verdict("normal", **asked) in (("end_turn", None), ("tool_use", None))


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("call", [calls.ollama_generate])
def test_a_prompt_that_ollama_cut(verdict):
    assert verdict("prompt-truncated", system="Be brief. " * 400) == ("context_limit", "prompt_truncated")
    assert verdict("normal", system="Be brief. " * 40_000) == ("end_turn", None)
