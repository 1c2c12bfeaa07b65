"""The APIs and models that the demo calls, and the request for each."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from urllib.parse import quote

from whystop.mock.answer import TOOL_NAME, Json
from whystop.mock.api import Api
from whystop.mock.apis.anthropic import Messages
from whystop.mock.apis.bedrock import Converse
from whystop.mock.apis.cohere import CohereV2
from whystop.mock.apis.gemini import Generate
from whystop.mock.apis.gemini_interactions import Interactions
from whystop.mock.apis.ollama import OllamaChat
from whystop.mock.apis.openai_chat import Chat
from whystop.mock.apis.openai_responses import Responses

_PROMPT = "Tell me a story about a lighthouse."
_MESSAGES = [{"role": "user", "content": _PROMPT}]

# From a model, whether to stream and an output limit, to a path and a body.
RequestMaker = Callable[[str, bool, int], tuple[str, Json]]


@dataclass(frozen=True)
class Target:
    provider: str
    api: Api
    request: RequestMaker
    models: tuple[str, ...]
    weight: int
    additions: Mapping[str, Json] = field(default_factory=dict)  # to the request, for endings that depend on it


def _chat(model: str, stream: bool, limit: int) -> tuple[str, Json]:
    body = {"model": model, "messages": _MESSAGES, "stream": stream, "max_completion_tokens": limit}
    return "/v1/chat/completions", {**body, "stream_options": {"include_usage": True}} if stream else body


def _responses(model: str, stream: bool, limit: int) -> tuple[str, Json]:
    return "/v1/responses", {"model": model, "input": _PROMPT, "stream": stream, "max_output_tokens": limit}


def _messages(model: str, stream: bool, limit: int) -> tuple[str, Json]:
    return "/v1/messages", {"model": model, "messages": _MESSAGES, "stream": stream, "max_tokens": limit}


def _generate(model: str, stream: bool, limit: int) -> tuple[str, Json]:
    method = "streamGenerateContent?alt=sse" if stream else "generateContent"
    body = {"contents": [{"parts": [{"text": _PROMPT}]}], "generationConfig": {"maxOutputTokens": limit}}
    return f"/v1beta/models/{model}:{method}", body


def _interactions(model: str, stream: bool, limit: int) -> tuple[str, Json]:
    config = {"max_output_tokens": limit}
    return "/v1beta/interactions", {"model": model, "input": _PROMPT, "stream": stream, "generation_config": config}


def _converse(model: str, stream: bool, limit: int) -> tuple[str, Json]:
    method = "converse-stream" if stream else "converse"
    body = {"messages": [{"role": "user", "content": [{"text": _PROMPT}]}], "inferenceConfig": {"maxTokens": limit}}
    return f"/model/{quote(model, safe='')}/{method}", body


def _cohere(model: str, stream: bool, limit: int) -> tuple[str, Json]:
    return "/v2/chat", {"model": model, "messages": _MESSAGES, "stream": stream, "max_tokens": limit}


def _ollama(model: str, stream: bool, limit: int) -> tuple[str, Json]:
    return "/api/chat", {"model": model, "messages": _MESSAGES, "stream": stream, "options": {"num_predict": limit}}


_TOOLS = {"tools": [{"type": "function", "function": {"name": TOOL_NAME}}]}
_CHAT_ADDITIONS: dict[str, Json] = {
    "call-as-text": _TOOLS,
    "only-prose": {**_TOOLS, "tool_choice": "required"},
    **{ending: {"response_format": {"type": "json_object"}} for ending in ("bad-json", "truncated-json")},
}
_OLLAMA_ADDITIONS: dict[str, Json] = {"prompt-truncated": {"messages": _MESSAGES * 100}}

TARGETS = (
    Target("openai", Chat(), _chat, ("gpt-4.1", "gpt-5-mini"), 5, _CHAT_ADDITIONS),
    Target("openai", Responses(), _responses, ("gpt-5", "gpt-5-mini"), 4),
    Target("anthropic", Messages(), _messages, ("claude-sonnet-4-5", "claude-haiku-4-5"), 7),
    Target("gemini", Generate(), _generate, ("gemini-2.5-flash", "gemini-2.5-pro"), 4),
    Target("gemini", Interactions(), _interactions, ("gemini-2.5-flash",), 1),
    Target("bedrock", Converse(), _converse, ("amazon.nova-pro-v1:0",), 2),
    Target("cohere", CohereV2(), _cohere, ("command-a-03-2025",), 1),
    Target("ollama", OllamaChat(), _ollama, ("llama3.2",), 1, _OLLAMA_ADDITIONS),
)
