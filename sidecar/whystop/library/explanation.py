from dataclasses import dataclass

from whystop.record import Generation
from whystop.stops.vocabulary import Reason, Stop, guidance


@dataclass(frozen=True, slots=True)
class Explanation:
    """Why a call stopped. Where there are several choices, the stop is that of the most severe."""

    reason: Reason
    raw_reason: str | None
    detail: str | None
    advice: str | None
    guidance: str
    abnormal: bool
    error_type: str | None
    choices: tuple[Stop, ...]
    dialect: str
    model: str | None
    input_tokens: int | None
    output_tokens: int | None


def explanation_of(generation: Generation) -> Explanation:
    stop = generation.stop
    return Explanation(
        reason=stop.reason,
        raw_reason=stop.raw_reason,
        detail=stop.detail,
        advice=stop.advice,
        guidance=guidance(stop.reason, stop.detail),
        abnormal=generation.abnormal,
        error_type=stop.error_type,
        choices=generation.stops,
        dialect=generation.origin.dialect,
        model=generation.model,
        input_tokens=generation.input_tokens,
        output_tokens=generation.output_tokens,
    )
