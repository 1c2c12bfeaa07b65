"""Gemini Interactions."""

from typing import Any

from whystop.dialects.base import Dialect, Json, Part, Recognised, paths, text_at
from whystop.dialects.failures import failure_of, read_error_body
from whystop.dialects.gemini import Share, google_envelope, read_media
from whystop.dialects.openai_responses import UNFINISHED
from whystop.dialects.requests import Request, ToolChoice, forces_a_call, reader_of
from whystop.stops.choice import Choice
from whystop.stops.facts import Facts
from whystop.wire.decoding import Decoder, Shape

_MEDIA = ("image", "audio", "video", "document")


class _Content(Shape):
    type: str | None = None
    text: str | None = None
    arguments: Any = None


class _Step(_Content):
    content: list[_Content] | _Content | None = None


class _Usage(Shape):
    total_input_tokens: int | None = None
    total_output_tokens: int | None = None
    total_cached_tokens: int | None = None
    total_thought_tokens: int | None = None
    total_tool_use_tokens: int | None = None
    input_tokens_by_modality: list[Share] | None = None
    tool_use_tokens_by_modality: list[Share] | None = None
    cached_tokens_by_modality: list[Share] | None = None
    output_tokens_by_modality: list[Share] | None = None


class _Interaction(Shape):
    id: str | None = None
    model: str | None = None
    agent: str | None = None
    status: Any = None
    steps: list[_Step] | None = None
    outputs: list[_Step] | None = None  # what steps were called in the beta
    usage: _Usage | None = None
    service_tier: Any = None
    error: Any = None
    errors: list[Any] | None = None


class _Event(_Interaction):
    """An event, or a whole interaction."""

    event_type: str | None = None
    index: int | None = None
    interaction: _Interaction | None = None
    interaction_id: str | None = None
    step: _Step | None = None
    delta: _Step | None = None


_decode = Decoder(_Event).decode


def read(facts: Facts, document: bytes) -> None:
    event = _decode(document, facts)
    if step := event.step or event.delta:
        _read_step(facts.choice(), step, event.index, whole=False)
    elif event.event_type == "error":
        read_error_body(facts, document)
    else:
        facts.identify(event.interaction_id, None)
        _read_interaction(facts, event.interaction or event)
        facts.closed |= event.event_type in ("interaction.completed", "interaction.complete")


def _read_interaction(facts: Facts, interaction: _Interaction) -> None:
    facts.identify(interaction.id, interaction.model or interaction.agent)
    choice = facts.choice()
    if interaction.status:
        facts.unfinished = isinstance(interaction.status, str) and interaction.status in UNFINISHED
        if not facts.unfinished:
            choice.stop(interaction.status)
    steps = interaction.steps or interaction.outputs or []
    # A fetched interaction lists its input too, and only what follows that is the answer.
    inputs = [n for n, step in enumerate(steps, 1) if step.type in ("user_input", "function_result")]
    for step in steps[inputs[-1] if inputs else 0 :]:
        _read_step(choice, step, None, whole=True)
    facts.fail(failure_of(interaction.error))
    if interaction.status == "failed" and interaction.errors:
        facts.fail(failure_of(interaction.errors[0]))
    if usage := interaction.usage:
        facts.output_excludes_reasoning = True
        facts.count(
            usage.total_input_tokens and usage.total_input_tokens + (usage.total_tool_use_tokens or 0),
            usage.total_output_tokens,
            usage.total_cached_tokens,
            reasoning=usage.total_thought_tokens,
        )
        given = [*(usage.input_tokens_by_modality or ()), *(usage.tool_use_tokens_by_modality or ())]
        read_media(facts.bill, given, usage.cached_tokens_by_modality, usage.output_tokens_by_modality)
    facts.bill.note_tier(interaction.service_tier)


def _read_step(choice: Choice, step: _Step, index: int | None, *, whole: bool) -> None:
    kind = step.type or ""
    if kind == "function_call":
        choice.client_call()
    elif kind == "arguments_delta":
        choice.more_arguments(index, step.arguments)
    elif kind == "thought_summary":
        choice.reasoning((step.content.text or "") if isinstance(step.content, _Content) else "")
    elif kind.endswith("_call"):
        choice.server_call()
    elif kind == "model_output":
        _read_output(choice, step.content if isinstance(step.content, list) else [], whole=whole)
    elif kind == "text" or kind in _MEDIA:
        _read_output(choice, [step], whole=whole)


def _read_output(choice: Choice, parts: list[_Content], *, whole: bool) -> None:
    if any(part.type in _MEDIA for part in parts):
        choice.media()
    if text := "".join(part.text for part in parts if part.text):
        (choice.whole_message if whole else choice.text)(text)


def _recognise(body: Json) -> Recognised | None:
    has_steps = body.get("status") and body.get("model") and (body.get("steps") or body.get("outputs"))
    if has_steps or body.get("object") == "interaction":
        return Recognised(INTERACTIONS, Part.WHOLE)
    if (kind := text_at(body, "event_type")).startswith(("interaction.", "step.", "content.")):
        return Recognised(INTERACTIONS, Part.OPENING if kind == "interaction.created" else Part.EVENT)
    return None


class _Config(Shape):
    max_output_tokens: int | None = None
    tool_choice: ToolChoice | str | None = None


class _Format(Shape):
    type: str | None = None
    mime_type: str | None = None


class _Request(Request):
    agent: str | None = None
    background: bool | None = None
    generation_config: _Config | None = None
    response_format: list[_Format] | _Format | None = None  # one for each medium, or in the beta a bare schema
    response_mime_type: str | None = None

    def output_limit(self) -> int | None:
        return self.generation_config.max_output_tokens if self.generation_config else None

    def forces_call(self) -> bool:
        return self.generation_config is not None and forces_a_call(self.generation_config.tool_choice)

    def asks_for_json(self) -> bool:
        formats = [self.response_format] if isinstance(self.response_format, _Format) else self.response_format or []
        mime_types = [self.response_mime_type, *(each.mime_type for each in formats)]
        return "application/json" in mime_types or any(each.type in ("object", "array") for each in formats)

    def note(self, facts: Facts, document: bytes) -> None:
        self.model = self.model or self.agent
        super().note(facts, document)
        if self.background:  # an interaction does not repeat this
            facts.background = True


INTERACTIONS = Dialect(
    "gemini_interactions",
    read,
    _recognise,
    posts=paths("/interactions"),
    polls=paths(r"/interactions/[^/]+(?P<cancel>/cancel)?"),
    read_request=reader_of(_Request),
    error_envelope=google_envelope,
    operation="generate_content",
)
DIALECTS = (INTERACTIONS,)
