"""What each SDK should report for each ending, written apart from the mock's own tables."""

from tests.mock import sdk_calls

NOVEL = "never_seen_before"


def _stops(endings_by_value):
    return {ending: value for value, endings in endings_by_value.items() for ending in endings.split()}


_NORMAL = "normal empty at-limit"
_LIMITED = "truncated truncated-tool-call all-reasoning"

_CHAT = {
    "stop": f"{_NORMAL} stop-sequence refused",
    "length": _LIMITED,
    "tool_calls": "tool-call bad-arguments",
    "content_filter": "filtered",
    "model_length": "context-full",
    NOVEL: "unmapped",
    None: "missing",
}
_COMPLETIONS = {
    "stop": f"{_NORMAL} stop-sequence",
    "length": "truncated",
    "content_filter": "filtered",
    NOVEL: "unmapped",
    None: "missing",
}
_RESPONSES = {
    "completed": f"{_NORMAL} refused tool-call bad-arguments",
    "max_output_tokens": _LIMITED,
    "content_filter": "filtered",
    "failed": "error",
    NOVEL: "unmapped",
    None: "missing",
}
_REALTIME = {
    "completed": f"{_NORMAL} tool-call bad-arguments",
    "max_output_tokens": "truncated truncated-tool-call",
    "content_filter": "filtered",
    "turn_detected": "cancelled",
    "failed": "error",
    NOVEL: "unmapped",
}
_CLAUDE_AND_BEDROCK = {
    "end_turn": _NORMAL,
    "max_tokens": _LIMITED,
    "tool_use": "tool-call",
    "stop_sequence": "stop-sequence",
    "model_context_window_exceeded": "context-full",
    NOVEL: "unmapped",
    None: "missing",
}
_CLAUDE = {**_CLAUDE_AND_BEDROCK, "pause_turn": "paused", "refusal": "refused"}
_NOVA = {**_CLAUDE_AND_BEDROCK, "content_filtered": "filtered", "malformed_tool_use": "malformed-call"}
_GEMINI = {
    "STOP": f"{_NORMAL} tool-call",
    "MAX_TOKENS": "truncated all-reasoning",
    "SAFETY": "filtered prompt-blocked",
    "CONTINUATION": "continuation",
    "MALFORMED_FUNCTION_CALL": "malformed-call",
    NOVEL.upper(): "unmapped",
}
_INTERACTIONS = {
    "completed": _NORMAL,
    "incomplete": "truncated all-reasoning",
    "requires_action": "tool-call",
    "requires_continuation": "continuation",
    "cancelled": "cancelled",
    "safety": "filtered",
    "malformed_function_call": "malformed-call",
    "api_error": "error",
    NOVEL: "unmapped",
}
_LIVE = {
    "turnComplete": _NORMAL,
    "toolCall": "tool-call",
    "interrupted": "cancelled",
    "MALFORMED_FUNCTION_CALL": "malformed-call",
    "RESPONSE_REJECTED": "refused",
    "GENERATED_CONTENT_SAFETY": "filtered",
    "PROHIBITED_INPUT_CONTENT": "prompt-blocked",
    NOVEL.upper(): "unmapped",
}
_COHERE = {"STOP_SEQUENCE": "stop-sequence", "ERROR": "error", NOVEL.upper(): "unmapped", None: "missing"}
_COHERE_V1 = {
    **_COHERE,
    "COMPLETE": f"{_NORMAL} tool-call",
    "MAX_TOKENS": "truncated",
    "ERROR_TOXIC": "filtered",
    "ERROR_LIMIT": "context-full",
    "USER_CANCEL": "cancelled",
}
_COHERE_V2 = {**_COHERE, "COMPLETE": _NORMAL, "MAX_TOKENS": _LIMITED, "TOOL_CALL": "tool-call bad-arguments"}
_OLLAMA = {"stop": _NORMAL, "length": "truncated all-reasoning", NOVEL: "unmapped", None: "missing"}

# Each holds, by call, the raw value of every ending for which the SDK raises nothing.
HTTP_STOPS = {
    sdk_calls.openai_chat: _stops(_CHAT),
    sdk_calls.openai_completions: _stops(_COMPLETIONS),
    sdk_calls.openai_responses: _stops(_RESPONSES),
    sdk_calls.anthropic_messages: _stops(_CLAUDE),
    sdk_calls.anthropic_vertex: _stops(_CLAUDE),
    sdk_calls.gemini_generate: _stops(_GEMINI),
    sdk_calls.gemini_interactions: _stops(_INTERACTIONS),
    sdk_calls.bedrock_converse: _stops({**_NOVA, "guardrail_intervened": "prompt-blocked"}),
    sdk_calls.bedrock_invoke_claude: _stops(_CLAUDE),
    sdk_calls.bedrock_invoke_nova: _stops(_NOVA),
    sdk_calls.cohere_v1: _stops(_COHERE_V1),
    sdk_calls.cohere_v2: _stops(_COHERE_V2),
    sdk_calls.ollama_chat: _stops({**_OLLAMA, "stop": f"{_NORMAL} tool-call"}),
    sdk_calls.ollama_generate: _stops(_OLLAMA),
}
SOCKET_STOPS = {
    sdk_calls.openai_responses_socket: _stops(_RESPONSES),
    sdk_calls.openai_realtime: _stops(_REALTIME),
}
LIVE_STOPS = _stops(_LIVE)
