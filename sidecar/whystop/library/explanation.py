from dataclasses import dataclass

from whystop.record import Generation
from whystop.stops.vocabulary import Advice, Detail, ErrorKind, Reason, Stop


@dataclass(frozen=True, slots=True)
class Explanation:
    """Why a call stopped. Where there are several choices, the stop is that of the most severe."""

    reason: Reason
    raw_reason: str | None
    detail: Detail | None
    advice: Advice | None
    guidance: str
    abnormal: bool
    truncated: bool
    error_type: str | None
    error_kind: ErrorKind | None
    choices: tuple[Stop, ...]
    dialect: str
    model: str | None
    input_tokens: int | None
    output_tokens: int | None


def explanation_of(generation: Generation, framework: str | None = None) -> Explanation:
    stop = generation.stop
    return Explanation(
        reason=stop.reason,
        raw_reason=stop.raw_reason,
        detail=stop.detail,
        advice=stop.advice,
        guidance=generation.guidance,
        abnormal=generation.abnormal,
        truncated=any(choice.truncated for choice in generation.stops),
        error_type=stop.error_type,
        error_kind=stop.error_kind,
        choices=generation.stops,
        dialect=framework or generation.origin.dialect,
        model=generation.model,
        input_tokens=generation.input_tokens,
        output_tokens=generation.output_tokens,
    )
