"""What a request wants the answer to be: a call to which tool, or JSON of which shape."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

from whystop.mock.answer import Failure, Json, RejectedError, Tool, Wishes
from whystop.mock.fields import find, find_all, objects, text

# Each setting, under every name that an API gives it.
_TOOLS = ("tools", "tool_config.tools", "functions")
_PARAMETERS = ("parameters", "parameters_json_schema", "input_schema.json", "input_schema")
_TOOL_CHOICE = (
    "tool_choice",
    "function_call",
    "tool_config.tool_choice",
    "tool_config.function_calling_config",
    "generation_config.tool_choice",
)
_FORMAT = (
    "response_format",
    "text.format",
    "output_config.format",
    "output_format",
    "output_config.text_format",
    "generation_config.response_format.text",
)
_SCHEMA_IN_FORMAT = ("json_schema.schema", "schema", "json_schema", "structure.json_schema.schema")
_SCHEMA = (
    "generation_config.response_json_schema",
    "generation_config.response_schema",
    "format",
    "json_schema",
    "guided_json",
    "structured_outputs.json",
)
_MIME_TYPE = ("response_mime_type", "generation_config.response_mime_type")
_TURNS = ("messages", "contents", "input")
_PROMPT = ("system", "instructions", "system_instruction", "prompt", *_TURNS)

_OPEN_CHOICES = ("auto", "validated", "allowed_tools", "mode_unspecified", "")
_RESULT_TYPES = ("tool_result", "function_result", "function_call_output", "custom_tool_call_output")
_COHERE_TYPES = {"str": "string", "int": "integer", "float": "number", "bool": "boolean", "list": "array"}
# pydantic-ai and smolagents take the final answer as a call to a tool of such a name.
_FINAL_TOOLS = ("final_result", "final_answer")
_OBJECT_START = re.compile(r'\{\s*"')
_MOST_OBJECTS_TRIED = 20


def read_wishes(body: Json) -> Wishes:
    choices = [each for each in find_all(body, *_TOOL_CHOICE) if each and isinstance(each, str | dict)]
    mode, names = _tool_choice(choices[0] if choices else None)
    offered = _offered(body)
    forced = bool(offered) and mode not in (*_OPEN_CHOICES, "none")
    has_result = bool(body.get("tool_results")) or _ends_with_a_result(objects(find(body, *_TURNS)))
    tools = [tool for entry in offered for tool in _functions(entry)]
    tools = [tool for tool in tools if tool.name in names] or tools
    if forced and not tools:
        # The mock runs none of the provider's own tools, so it can only call one as if it were a function.
        tools = [Tool(text(find(offered[0], "name", "custom.name", "type")) or next(iter(offered[0]), "tool"), {})]
    final = [tool for tool in tools if tool.name.startswith(_FINAL_TOOLS)]
    # Frameworks that always force a call put the tool that ends the run last.
    candidates = (final or tools[-1:]) if has_result else tools
    return Wishes(
        tool=candidates[0] if candidates else None,
        wants_call=bool(tools) and mode != "none" and (forced or bool(final) or not has_result),
        forces_call=forced,
        has_result=has_result,
        schema=_answer_schema(body),
        old_style_call=bool(body.get("functions")) and not body.get("tools"),
    )


def _offered(body: Json) -> list[Json]:
    lists = list(find_all(body, *_TOOLS))
    if any(objects(tools) not in (tools, [tools]) for tools in lists):
        raise RejectedError(Failure(400, "The tools must be a list of objects."))
    return [entry for tools in lists for entry in objects(tools)]


def _tool_choice(choice: object) -> tuple[str, list[object]]:
    """Its word, and the names that it narrows the tools to."""
    if not isinstance(choice, dict):
        return (text(choice) or "").lower(), []
    choice = next(iter(objects(find(choice, "allowed_tools"))), choice)
    listed = find(choice, "tools", "allowed_function_names")
    named = listed if isinstance(listed, list) else [choice]
    names = [text(each) or find(each, "name", "function.name", "tool.name") for each in named]
    converse = next((word for word in ("any", "tool") if word in choice), None)
    words = filter(None, map(text, find_all(choice, "mode", "type", "name")))
    return next(words, converse or "").lower(), names


def _functions(entry: Json) -> Iterator[Tool]:
    """A tool that the provider defines has a type of its own, and is left out."""
    for function in objects(find(entry, "function_declarations", "function", "tool_spec") or entry):
        parameters = _schema(find(function, *_PARAMETERS))
        if (name := text(function.get("name"))) and (parameters or entry.get("type", "function") == "function"):
            yield Tool(name, parameters or _cohere_parameters(function.get("parameter_definitions")))


def _cohere_parameters(definitions: object) -> Json:
    """Cohere v1 names Python's types."""
    kinds = {name: str(find(each, "type")) for found in objects(definitions) for name, each in found.items()}
    types = {name: _COHERE_TYPES.get(kind.lower().partition("[")[0], "object") for name, kind in kinds.items()}
    return {"properties": {name: {"type": kind} for name, kind in types.items()}}


def _ends_with_a_result(turns: list[Json]) -> bool:
    """Whether a tool's result has come since the model last spoke. Agents may add a reminder after it."""
    for turn in reversed(turns):
        parts = [turn, *objects(find(turn, "content", "parts"))]
        if turn.get("role") in ("tool", "function") or any(map(_is_result, parts)):
            return True
        if turn.get("role") in ("assistant", "model") or turn.get("type") == "model_output":
            break
    return False


def _is_result(part: Json) -> bool:
    return part.get("type") in _RESULT_TYPES or find(part, "tool_result", "function_response") is not None


def _answer_schema(body: Json) -> Json | None:
    """Empty if any JSON will do, and None if none is asked for."""
    formats = [each for found in find_all(body, *_FORMAT) for each in objects(found)]
    bare = [each for each in formats if each.get("type") in ("object", "array")]
    inner = [found for each in formats for found in find_all(each, *_SCHEMA_IN_FORMAT)]
    if schema := next(filter(None, map(_schema, (*bare, *inner, *find_all(body, *_SCHEMA)))), None):
        return schema
    words = [*find_all(body, *_MIME_TYPE, *_FORMAT)]
    words += [word for each in formats for word in find_all(each, "type", "mime_type")]
    has_any_schema = any(each != "" for each in find_all(body, *_SCHEMA))  # such as `{}`, or Ollama's "json"
    if has_any_schema or any("json" in (text(word) or "").lower() for word in words):
        return _schema_in_prompt(body)
    return None


def _schema(value: object) -> Json | None:
    if isinstance(value, str):  # Bedrock and vLLM take it as text
        with suppress(ValueError, RecursionError):
            value = json.loads(value)
    return value if isinstance(value, dict) else None


def _schema_in_prompt(body: Json) -> Json:
    """In JSON mode, libraries such as instructor show the model the schema."""
    prompts = _texts(list(find_all(body, *_PROMPT)))
    starts = ((prompt, start.start()) for prompt in prompts for start in _OBJECT_START.finditer(prompt))
    for prompt, start in islice(starts, _MOST_OBJECTS_TRIED):
        with suppress(ValueError, RecursionError):
            found: Json = json.JSONDecoder().raw_decode(prompt, start)[0]
            if found.get("type") == "object" and "properties" in found:
                return found
    return {}


def _texts(value: object) -> Iterator[str]:
    waiting = [value]
    while waiting:
        match waiting.pop():
            case str(found):
                yield found
            case list(items):
                waiting += reversed(items)
            case dict(fields):
                waiting += find_all(fields, "content", "parts", "text")
