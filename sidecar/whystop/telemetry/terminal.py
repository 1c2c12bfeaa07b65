"""A generation as one aligned line, for a person at a terminal."""

import os
import time

import click

from whystop.record import Generation
from whystop.stops.vocabulary import Reason, Stop
from whystop.text import printable

_COLOURS = {
    Reason.ERROR: "red",
    Reason.CUT_OFF: "red",
    Reason.CONTENT_FILTER: "magenta",
    Reason.REFUSAL: "magenta",
    Reason.PAUSE_TURN: "cyan",
}


def wants_colour(descriptor: int) -> bool:
    return os.isatty(descriptor) and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"


def paint(text: str, stop: Stop) -> str:
    return click.style(text, fg=_COLOURS.get(stop.reason, "yellow" if stop.abnormal else "green"), bold=stop.abnormal)


def fit(text: str, width: int) -> str:
    text = printable(text)
    return text.ljust(width) if len(text) <= width else text[: width - 1] + "…"


def readable_line(generation: Generation, *, colour: bool) -> str:
    stop = generation.stop
    reason = f"{'!' if generation.abnormal else ' '} {stop.reason:<14}"
    seconds = "" if generation.duration_seconds is None else f"{generation.duration_seconds:.2f}s"
    tokens = "" if generation.output_tokens is None else f"{generation.output_tokens} out"
    notes = [
        stop.raw_reason and f"raw={stop.raw_reason}",
        stop.detail,
        stop.error_kind not in (stop.detail, stop.error_type) and stop.error_kind,
        stop.error_type != stop.raw_reason and stop.error_type,
        len(generation.stops) > 1 and f"worst of {len(generation.stops)}",
        stop.advice and f"-> {stop.advice}",
    ]
    columns = (
        time.strftime("%H:%M:%S", time.localtime(generation.ended_at)),
        paint(reason, stop) if colour else reason,
        fit(generation.origin.provider, 10),
        fit(generation.model or "-", 24),
        f"{generation.status or '-':>3}",
        f"{seconds:>7}",
        f"{tokens:>9} ",
        printable(" ".join(note for note in notes if note)),
    )
    return " ".join(columns).rstrip()
