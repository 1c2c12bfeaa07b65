"""The results of LangChain, pydantic-ai and LiteLLM, as Chat completions. None of them is imported.

Frameworks fold stop values into a few words of their own, so the provider's value is taken wherever one is kept.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

Json = dict[str, Any]

# Where LangChain's integrations put the provider's value, the most exact first.
_LANGCHAIN_VALUES = ("stop_reason", "stopReason", "done_reason", "finish_reason", "finishReason", "status")
_LANGCHAIN_TYPES = ("ai", "AIMessageChunk")


class Completion(NamedTuple):
    document: Json
    framework: str | None = None


def field(value: Any, *path: str) -> Any:
    """Objects and their dumps read alike."""
    for name in path:
        value = value.get(name) if isinstance(value, Mapping) else getattr(value, name, None)
    return value


def completion_of(result: Any) -> Completion | None:
    """None if this is no framework's. Of a whole conversation, the last answer counts."""
    for message in reversed(_messages_in(result)):
        if _is_langchain(message):
            return Completion(_from_langchain(message), "langchain")
        if field(message, "kind") == "response" and field(message, "parts") is not None:
            return Completion(_from_pydantic_ai(message), "pydantic_ai")
    return _from_litellm(result)


def event_of(event: Any, kind: object) -> Json | None:
    """One piece of a framework's stream. `kind` is its `type`, which is slow to look up where there is none."""
    if kind in _LANGCHAIN_TYPES and _is_langchain(event):
        return {**_from_langchain(event), "usage": None}  # a piece counts only its own tokens
    found = None if kind else _from_litellm(event)
    return found.document if found else None


def _is_langchain(message: Any) -> bool:
    return field(message, "type") in _LANGCHAIN_TYPES and field(message, "response_metadata") is not None


def _messages_in(result: Any) -> list[Any]:
    if isinstance(result, list | tuple):
        first = result[0] if result else None
        is_a_conversation = field(first, "parts") is not None or field(first, "response_metadata") is not None
        return list(result) if is_a_conversation and field(first, "type") != "AIMessageChunk" else []
    if callable(all_messages := field(result, "all_messages")):  # a run of pydantic-ai
        return list(all_messages())
    if isinstance(generations := field(result, "generations"), list) and generations:  # as LangChain's callbacks get
        last = generations[-1]
        return [field(each, "message") for each in (last if isinstance(last, list) else generations)]
    if isinstance(messages := field(result, "messages"), list):  # an agent's state
        return messages
    return [field(result, "raw"), result]  # structured output keeps its message as `raw`


def _from_langchain(message: Any) -> Json:
    metadata, extras = field(message, "response_metadata"), field(message, "additional_kwargs")
    if block_reason := field(metadata, "prompt_feedback", "block_reason"):
        return _blocked(block_reason)
    values = [field(metadata, "incomplete_details", "reason"), *(field(metadata, name) for name in _LANGCHAIN_VALUES)]
    if is_piece := field(message, "type") == "AIMessageChunk":
        calls = field(message, "tool_call_chunks") or []
    else:
        calls = [*(field(message, "tool_calls") or ()), *(field(message, "invalid_tool_calls") or ())]
    content = field(message, "content")
    said = {
        "content": [_langchain_part(part) for part in content] if isinstance(content, list) else content,
        "refusal": field(extras, "refusal"),
        "reasoning": field(extras, "reasoning_content"),
        "audio": field(extras, "audio"),
        "function_call": None if calls else field(extras, "function_call"),
        "tool_calls": [_call(field(call, "name"), field(call, "args"), field(call, "index")) for call in calls],
    }
    choice = {
        "delta" if is_piece else "message": said,
        "finish_reason": next((value for value in values if value and value != "in_progress"), None),
        "native_finish_reason": field(metadata, "native_finish_reason"),
        "stop_reason": field(metadata, "stop_sequence"),
    }
    model = field(metadata, "model_name") or field(metadata, "model")
    return _completion(choice, model, field(message, "usage_metadata"))


def _langchain_part(part: Any) -> Json:
    if isinstance(part, str):
        return {"type": "text", "text": part}
    kind = field(part, "type")
    return {"type": "reasoning" if kind == "reasoning_content" else kind, "text": field(part, "text")}


def _from_pydantic_ai(response: Any) -> Json:
    details = field(response, "provider_details")
    if block_reason := field(details, "block_reason"):
        return _blocked(block_reason)
    said: Json = {"content": [], "tool_calls": [], "refusal": field(details, "refusal")}
    for part in field(response, "parts"):
        kind = field(part, "part_kind")
        if kind == "tool-call":
            said["tool_calls"].append(_call(field(part, "tool_name"), field(part, "args")))
        elif kind in ("text", "thinking", "file"):
            said["content"].append({"type": kind, "text": None if kind == "file" else field(part, "content")})
        elif kind == "builtin-tool-call":
            said["executed_tools"] = [{}]
    own = field(response, "finish_reason")
    if said["refusal"]:
        own = "refusal"  # which it files under content_filter
    elif details and own == "stop":
        own = None  # which it also says when the provider said nothing
    choice = {"message": said, "finish_reason": field(details, "finish_reason") or own}
    return _completion(choice, field(response, "model_name"), field(response, "usage"))


def _from_litellm(response: Any) -> Completion | None:
    """Its responses are Chat completions already, with the provider's value on the side."""
    choices = field(response, "choices")
    if not (isinstance(choices, list) and any(field(choice, "finish_reason") for choice in choices)):
        return None
    for choice in choices:
        if block_reason := field(choice, "provider_specific_fields", "block_reason"):
            return Completion(_blocked(block_reason))
    values = [
        field(choice, "provider_specific_fields", "native_finish_reason")
        or field(choice, "message", "provider_specific_fields", "stop_reason")
        for choice in choices
    ]
    if not any(values):
        return None
    document = dict(response) if isinstance(response, Mapping) else response.model_dump(warnings=False)
    pairs = zip(document["choices"], values, strict=True)
    restored = [{**choice, "finish_reason": value} if value else choice for choice, value in pairs]
    return Completion({**document, "choices": restored})


def _call(name: object, arguments: object, index: int | None = None) -> Json:
    return {"index": index, "function": {"name": name, "arguments": arguments}}


def _blocked(reason: object) -> Json:
    return {"promptFeedback": {"blockReason": reason}}


def _completion(choice: Json, model: object, usage: object) -> Json:
    tokens = {"prompt_tokens": field(usage, "input_tokens"), "completion_tokens": field(usage, "output_tokens")}
    return {"model": model, "choices": [choice], "usage": tokens}
