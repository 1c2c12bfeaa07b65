"""The ways a call can end, apart from how any API spells them."""

from dataclasses import dataclass
from enum import Enum, auto

ENDING_HEADER = "x-mock-ending"
UNMAPPED = "never_seen_before"

_WHOLE_TEXT = "The lighthouse keeper climbed the stairs, lit the lamp and watched the ships come home."
_HALF_TEXT = "The lighthouse keeper climbed the stairs, lit the"
_ARGUMENTS = '{"city": "Lisbon", "unit": "celsius"}'


class Fault(Enum):
    """A way to break off the delivery before the stop value."""

    CUT = auto()
    EARLY_END = auto()
    STALL = auto()
    UNREADABLE = auto()


@dataclass(frozen=True)
class Ending:
    name: str
    text: str = ""
    thinking: str = ""
    arguments: str = ""
    spends_limit: bool = False
    fault: Fault | None = None


ENDINGS = {
    ending.name: ending
    for ending in (
        Ending("normal", _WHOLE_TEXT),
        Ending("empty"),
        Ending("at-limit", _HALF_TEXT, spends_limit=True),
        Ending("stop-sequence", _WHOLE_TEXT),
        Ending("tool-call", arguments=_ARGUMENTS),
        Ending("bad-arguments", arguments='{"city": Lisbon, "unit"}'),
        Ending("paused", _HALF_TEXT),
        Ending("continuation", _HALF_TEXT),
        Ending("unmapped", _WHOLE_TEXT),
        Ending("missing", _WHOLE_TEXT),
        Ending("unreadable", fault=Fault.UNREADABLE),
        Ending("truncated", _HALF_TEXT, spends_limit=True),
        Ending("truncated-tool-call", arguments=_ARGUMENTS[:13], spends_limit=True),
        Ending("all-reasoning", thinking="First I should work out what the question", spends_limit=True),
        Ending("context-full", _HALF_TEXT),
        Ending("prompt-too-long"),
        Ending("malformed-call"),
        Ending("refused", "I can't help with that."),
        Ending("filtered", _HALF_TEXT),
        Ending("prompt-blocked"),
        Ending("cancelled", _HALF_TEXT),
        Ending("stall", _HALF_TEXT, fault=Fault.STALL),
        Ending("cut", _HALF_TEXT, fault=Fault.CUT),
        Ending("early-end", _HALF_TEXT, fault=Fault.EARLY_END),
        Ending("error", _HALF_TEXT),
        Ending("rate-limited"),
        Ending("server-error"),
    )
}


def ending_of_model(model: str) -> str:
    model = model.rpartition("/")[2]  # Google's SDKs put `models/` in front
    # The longest name wins, since `server-error` also ends in `-error`.
    named = (name for name in ENDINGS if f"-{model}".endswith(f"-{name}"))
    return max(named, key=len, default="normal")
