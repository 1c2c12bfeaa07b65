"""Gemini generateContent, on AI Studio, Vertex and Code Assist."""

from dataclasses import replace
from typing import Any

import msgspec

from whystop.dialects.base import Dialect, Json, Part, Recognised, first_at, object_at, paths, text_at
from whystop.dialects.failures import failure_of
from whystop.dialects.requests import Request, reader_of
from whystop.stops.bill import Bill, count_or_zero
from whystop.stops.choice import MAX_VALUE_LENGTH, Choice
from whystop.stops.facts import Facts
from whystop.wire.decoding import Camel, Decoder, Shape

# Google's REST clients may ask for enums as integers.
_FINISH_REASONS = {0: "FINISH_REASON_UNSPECIFIED", 1: "STOP", 2: "MAX_TOKENS", 3: "SAFETY", 4: "RECITATION", 5: "OTHER"}
_BLOCK_REASONS = {1: "SAFETY", 2: "OTHER", 3: "BLOCKLIST", 4: "PROHIBITED_CONTENT"}
# A document is priced as the images of its pages.
_MEDIA: dict[str | int | None, str] = {
    **dict.fromkeys(("IMAGE", "DOCUMENT", "image", "document", 2, 5), "image"),
    **dict.fromkeys(("VIDEO", "video", 3), "video"),
    **dict.fromkeys(("AUDIO", "audio", 4), "audio"),
}


class _Part(Camel):
    text: str | None = None
    thought: bool | None = None
    function_call: Shape | None = None
    inline_data: Shape | None = None
    file_data: Shape | None = None
    executable_code: Shape | None = None
    code_execution_result: Shape | None = None
    tool_call: Shape | None = None


class Content(Camel):
    parts: list[_Part] | None = None


class _Candidate(Camel):
    index: int | None = None
    content: Content | None = None
    finish_reason: Any = None


class _Feedback(Camel):
    block_reason: Any = None


class Share(Camel):
    modality: str | int | None = None
    token_count: int | None = None
    tokens: int | None = None  # Interactions


class Usage(Camel):
    prompt_token_count: int | None = None
    candidates_token_count: int | None = None
    response_token_count: int | None = None  # Live
    cached_content_token_count: int | None = None
    thoughts_token_count: int | None = None
    tool_use_prompt_token_count: int | None = None
    prompt_tokens_details: list[Share] | None = None
    prompt_token_details: list[Share] | None = None  # embeddings
    tool_use_prompt_tokens_details: list[Share] | None = None
    cache_tokens_details: list[Share] | None = None
    candidates_tokens_details: list[Share] | None = None
    response_tokens_details: list[Share] | None = None  # Live
    service_tier: str | int | None = None
    traffic_type: str | int | None = None  # Vertex


class _Response(Camel):
    candidates: list[_Candidate] | None = None
    prompt_feedback: _Feedback | None = None
    usage_metadata: Usage | None = None
    model_version: str | None = None
    response_id: str | None = None
    response: "_Response | None" = None  # Code Assist wraps it
    error: Any = None


_decode = Decoder(_Response).decode


def read(facts: Facts, document: bytes) -> None:
    body = _decode(document, facts)
    body = body.response or body
    if facts.response_model is None or facts.response_id is None:
        facts.identify(body.response_id, body.model_version)
    may_be_the_last = not body.candidates
    for position, candidate in enumerate(body.candidates or ()):
        choice = facts.choice(position if candidate.index is None else candidate.index)
        if candidate.content:
            read_content(choice, candidate.content)
        if (value := candidate.finish_reason) is not None:
            choice.stop(_FINISH_REASONS.get(value, value) if isinstance(value, int) else value)
            may_be_the_last = True
    if body.prompt_feedback and (block := body.prompt_feedback.block_reason):
        name = _BLOCK_REASONS.get(block, str(block)) if isinstance(block, int) else str(block)[:MAX_VALUE_LENGTH]
        if not name.upper().endswith("UNSPECIFIED"):
            facts.block_reason = name
    if body.usage_metadata:
        read_usage(facts, body.usage_metadata)
        if may_be_the_last:  # every event repeats the usage, and its details take time to read
            read_bill(facts.bill, body.usage_metadata)
    if body.error:
        facts.fail(failure_of(body.error))


def read_content(choice: Choice, content: Content) -> None:
    for part in content.parts or ():
        if part.function_call:
            choice.client_call()
        elif part.thought:
            choice.reasoning(part.text or "")
        elif part.text:
            choice.text(part.text)
        elif part.inline_data or part.file_data:
            choice.media()
        elif part.executable_code or part.code_execution_result or part.tool_call:
            choice.server_call()


def read_usage(facts: Facts, usage: Usage) -> None:
    facts.output_excludes_reasoning = True
    prompt = usage.prompt_token_count
    facts.count(
        prompt and prompt + (usage.tool_use_prompt_token_count or 0),
        usage.response_token_count or usage.candidates_token_count,
        usage.cached_content_token_count,
        reasoning=usage.thoughts_token_count,
    )


def read_bill(bill: Bill, usage: Usage) -> None:
    traffic = usage.traffic_type
    bill.note_tier(traffic.removeprefix("ON_DEMAND_") if isinstance(traffic, str) else usage.service_tier)
    prompt = usage.prompt_tokens_details or usage.prompt_token_details
    given = [*(prompt or ()), *(usage.tool_use_prompt_tokens_details or ())]
    made = usage.response_tokens_details or usage.candidates_tokens_details
    if given or made:
        read_media(bill, given, usage.cache_tokens_details, made)


def read_media(bill: Bill, given: list[Share], cached: list[Share] | None, made: list[Share] | None) -> None:
    units: dict[str, int] = {}
    for spelling, shares in (("input_{}_tokens", given), ("cache_{}_read_tokens", cached), ("output_{}_tokens", made)):
        for share in shares or ():
            if medium := _MEDIA.get(share.modality):
                unit = spelling.format(medium)
                units[unit] = units.get(unit, 0) + count_or_zero(share.token_count or share.tokens)
    bill.units |= units


def _recognise(body: Json) -> Recognised | None:
    if text_at(object_at(body, "error"), "status"):
        return Recognised(GENERATE, Part.ERROR)
    body = object_at(body, "response") or body
    in_snake_case = (
        "model_version" in body or "usage_metadata" in body or "finish_reason" in first_at(body, "candidates")
    )
    if body.get("prompt_feedback") or (body.get("candidates") and in_snake_case):
        return Recognised(
            _DUMP, Part.EITHER, text_at(body, "response_id") or None, text_at(body, "model_version") or None
        )
    response_id, model = text_at(body, "responseId") or None, text_at(body, "modelVersion") or None
    if isinstance(body.get("candidates"), list) or body.get("promptFeedback") is not None:
        return Recognised(GENERATE, Part.EITHER, response_id, model)
    if body.get("usageMetadata") is not None and (model or response_id):  # embeddings have usage too
        return Recognised(GENERATE, Part.TRAILER, response_id)
    return None


_decode_any = Decoder[Any](Any).decode


def _read_dump(facts: Facts, document: bytes) -> None:
    """As the Python SDK dumps a response."""
    read(facts, msgspec.json.encode(_in_camel_case(_decode_any(document))))


def _in_camel_case(value: Any, depth: int = 6) -> Any:
    """Goes no deeper than the parts of a candidate."""
    if isinstance(value, list) and depth:
        return [_in_camel_case(item, depth - 1) for item in value]
    if isinstance(value, dict) and depth:
        return {_camel(key): _in_camel_case(item, depth - 1) for key, item in value.items()}
    return value


def _camel(name: str) -> str:
    first, *rest = name.split("_")
    return first + "".join(map(str.capitalize, rest))


class _TextFormat(Shape):
    """Google reads both spellings of every field in a request."""

    mimeType: str | None = None
    mime_type: str | None = None


class _ResponseFormat(Shape):
    text: _TextFormat | None = None


class _Config(Shape):
    maxOutputTokens: int | None = None
    max_output_tokens: int | None = None
    candidateCount: int | None = None
    candidate_count: int | None = None
    responseMimeType: str | None = None
    response_mime_type: str | None = None
    responseFormat: _ResponseFormat | None = None
    response_format: _ResponseFormat | None = None


class _FunctionCalling(Shape):
    mode: str | int | None = None


class _ToolConfig(Shape):
    functionCallingConfig: _FunctionCalling | None = None
    function_calling_config: _FunctionCalling | None = None


class GenerateRequest(Request):
    request: "GenerateRequest | None" = None  # Code Assist wraps it
    generationConfig: _Config | None = None
    generation_config: _Config | None = None
    toolConfig: _ToolConfig | None = None
    tool_config: _ToolConfig | None = None

    def _config(self) -> _Config:
        return self.generationConfig or self.generation_config or _Config()

    def output_limit(self) -> int | None:
        return self._config().maxOutputTokens or self._config().max_output_tokens

    def forces_call(self) -> bool:
        config = self.toolConfig or self.tool_config or _ToolConfig()
        calling = config.functionCallingConfig or config.function_calling_config or _FunctionCalling()
        return calling.mode in ("ANY", "any", 2)

    def asks_for_json(self) -> bool:
        config = self._config()
        text = (config.responseFormat or config.response_format or _ResponseFormat()).text or _TextFormat()
        mime_type = config.responseMimeType or config.response_mime_type or text.mimeType or text.mime_type
        return (mime_type or "").lower().endswith("json")

    def note(self, facts: Facts, document: bytes) -> None:
        if self.request:
            self.request.model = self.model
            self.request.note(facts, document)
        else:
            super().note(facts, document)
            facts.choices_asked = self._config().candidateCount or self._config().candidate_count


def google_envelope(status: int, code: str, message: str) -> Json:
    kinds = {400: "INVALID_ARGUMENT", 403: "PERMISSION_DENIED", 404: "NOT_FOUND", 504: "DEADLINE_EXCEEDED"}
    return {"error": {"code": status, "message": message, "status": kinds.get(status, "UNAVAILABLE")}}


GENERATE = Dialect(
    "gemini_generate",
    read,
    _recognise,
    posts=paths(r"/(?:v1internal|(?P<model>[^/:]+))(?::|%3[Aa])(?:generateContent|(?P<stream>streamGenerateContent))"),
    read_request=reader_of(GenerateRequest),
    error_envelope=google_envelope,
    operation="generate_content",
)
_DUMP = replace(GENERATE, read=_read_dump)
DIALECTS = (GENERATE,)
