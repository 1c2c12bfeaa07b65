"""Gemini generateContent, on AI Studio, Vertex and Code Assist."""

from typing import Any

from whystop.dialects.base import Dialect, note_request, paths
from whystop.dialects.failures import failure_of, google_envelope
from whystop.stops.facts import Choice, Facts
from whystop.wire.decoding import Decoder, Shape

# Google's REST clients may ask for enums as integers.
_FINISH_REASONS = {0: "FINISH_REASON_UNSPECIFIED", 1: "STOP", 2: "MAX_TOKENS", 3: "SAFETY", 4: "RECITATION", 5: "OTHER"}
_BLOCK_REASONS = {1: "SAFETY", 2: "OTHER", 3: "BLOCKLIST", 4: "PROHIBITED_CONTENT"}


class Camel(Shape, rename="camel"):
    pass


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
    finish_reason: str | int | None = None


class _Feedback(Camel):
    block_reason: str | int | None = None


class Usage(Camel):
    prompt_token_count: int | None = None
    candidates_token_count: int | None = None
    response_token_count: int | None = None  # Live
    cached_content_token_count: int | None = None
    thoughts_token_count: int | None = None
    tool_use_prompt_token_count: int | None = None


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
    body = _decode(document)
    body = body.response or body
    facts.identify(body.response_id, body.model_version)
    for position, candidate in enumerate(body.candidates or ()):
        choice = facts.choice(position if candidate.index is None else candidate.index)
        if candidate.content:
            read_content(choice, candidate.content)
        if (value := candidate.finish_reason) is not None:
            choice.stop(_FINISH_REASONS.get(value, value) if isinstance(value, int) else value)
    if body.prompt_feedback and (block := body.prompt_feedback.block_reason):
        name = _BLOCK_REASONS.get(block, str(block)) if isinstance(block, int) else block
        if not name.upper().endswith("UNSPECIFIED"):
            facts.block_reason = name
    if body.usage_metadata:
        read_usage(facts, body.usage_metadata)
    if body.error:
        facts.fail(failure_of(body.error))


def read_content(choice: Choice, content: Content) -> None:
    for part in content.parts or ():
        if part.function_call:
            choice.client_call()
        elif part.thought:
            choice.reasoning()
        elif part.text or any(
            (part.inline_data, part.file_data, part.executable_code, part.code_execution_result, part.tool_call)
        ):
            choice.output()


def read_usage(facts: Facts, usage: Usage) -> None:
    facts.output_excludes_reasoning = True
    prompt = usage.prompt_token_count
    facts.count(
        prompt and prompt + (usage.tool_use_prompt_token_count or 0),
        usage.response_token_count or usage.candidates_token_count,
        usage.cached_content_token_count,
        reasoning=usage.thoughts_token_count,
    )


class Config(Shape):
    """Google reads both spellings."""

    maxOutputTokens: int | None = None
    max_output_tokens: int | None = None
    candidateCount: int | None = None
    candidate_count: int | None = None


class Request(Shape):
    model: str | None = None
    agent: str | None = None  # Interactions
    stream: bool | None = None
    background: bool | None = None
    request: "Request | None" = None  # Code Assist
    generationConfig: Config | None = None
    generation_config: Config | None = None

    @property
    def config(self) -> Config:
        settings = self.request or self
        return settings.generationConfig or settings.generation_config or Config()

    @property
    def limit(self) -> int | None:
        return self.config.maxOutputTokens or self.config.max_output_tokens


_decode_request = Decoder(Request).decode


def read_request(facts: Facts, document: bytes) -> None:
    request = _decode_request(document)
    note_request(facts, request.model or request.agent, request.stream, request.limit)
    facts.choices_asked = request.config.candidateCount or request.config.candidate_count
    if request.background:  # an interaction does not repeat this
        facts.background = True


GENERATE = Dialect(
    "gemini_generate",
    read,
    posts=paths(r"/(?:v1internal|(?P<model>[^/:]+))(?::|%3[Aa])(?:generateContent|(?P<stream>streamGenerateContent))"),
    read_request=read_request,
    error_envelope=google_envelope,
    operation="generate_content",
)
