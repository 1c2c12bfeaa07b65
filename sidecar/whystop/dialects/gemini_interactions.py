"""Gemini Interactions."""

from typing import Any

from whystop.dialects.base import Dialect, note_call, paths
from whystop.dialects.failures import failure_of, google_envelope, read_error_body
from whystop.dialects.gemini import read_request
from whystop.dialects.openai_responses import UNFINISHED
from whystop.stops.facts import Choice, Facts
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


class _Interaction(Shape):
    id: str | None = None
    model: str | None = None
    agent: str | None = None
    status: str | None = None
    steps: list[_Step] | None = None
    outputs: list[_Step] | None = None  # what steps were called in the beta
    usage: _Usage | None = None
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
    event = _decode(document)
    if step := event.step or event.delta:
        _read_step(facts.choice(), step, event.index)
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
        facts.unfinished = interaction.status in UNFINISHED
        if not facts.unfinished:
            choice.stop(interaction.status)
    steps = interaction.steps or interaction.outputs or []
    # A fetched interaction lists its input too, and only what follows that is the answer.
    inputs = [n for n, step in enumerate(steps, 1) if step.type in ("user_input", "function_result")]
    for step in steps[inputs[-1] if inputs else 0 :]:
        _read_step(choice, step, None)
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


def _read_step(choice: Choice, step: _Step, index: int | None) -> None:
    kind = step.type or ""
    if kind == "function_call":
        choice.client_call()
    elif kind == "arguments_delta":
        if choice.ends_in_client_call:
            note_call(choice, index, step.arguments)
    elif kind == "thought_summary":
        choice.reasoning()
    elif kind == "model_output":
        if isinstance(step.content, list) and any(part.text or part.type in _MEDIA for part in step.content):
            choice.output()
    elif (kind == "text" and step.text) or kind in _MEDIA or kind.endswith("_call"):
        choice.output()


INTERACTIONS = Dialect(
    "gemini_interactions",
    read,
    posts=paths("/interactions"),
    polls=paths(r"/interactions/[^/]+(?P<cancel>/cancel)?"),
    read_request=read_request,
    error_envelope=google_envelope,
    operation="generate_content",
)
