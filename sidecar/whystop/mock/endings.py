"""The ways a call can end, apart from how any API spells them."""

from dataclasses import dataclass
from enum import Enum, auto

ENDING_HEADER = "x-mock-ending"
UNMAPPED = "never_seen_before"

_WHOLE_TEXT = "The lighthouse keeper climbed the stairs, lit the lamp and watched the ships come home."
_HALF_TEXT = "The lighthouse keeper climbed the stairs, lit the"
_LOOP = "The lighthouse keeper" + " climbed the stairs and" * 24
_CALL_AS_TEXT = '<tool_call> {"name": "get_weather", "arguments": {"city": "Lisbon"}} </tool_call>'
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
    like: str | None = None  # the provider reports it as it does that ending, so every API that has one has both


ENDINGS = {
    ending.name: ending
    for ending in (
        Ending("normal", _WHOLE_TEXT),
        Ending("empty"),
        Ending("at-limit", _HALF_TEXT, spends_limit=True),
        Ending("only-thinking", "<think> First I should work out what the question", like="normal"),
        Ending("only-prose", _WHOLE_TEXT, like="normal"),
        Ending("bad-json", f"Here is the JSON: {_ARGUMENTS}", like="normal"),
        Ending("call-as-text", _CALL_AS_TEXT, like="normal"),
        Ending("no-call", _WHOLE_TEXT),
        Ending("prompt-truncated", _WHOLE_TEXT),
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
        Ending("truncated-json", _ARGUMENTS[:13], spends_limit=True, like="truncated"),
        Ending("loop", _LOOP, spends_limit=True, like="truncated"),
        Ending("window-full", _HALF_TEXT, like="truncated"),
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
        Ending("overloaded"),
        Ending("quota-spent"),
        Ending("bad-key"),
    )
}


def ending_of_model(model: str) -> str:
    model = model.rpartition("/")[2]  # Google's SDKs put `models/` in front
    # The longest name wins, since `server-error` also ends in `-error`.
    named = (name for name in ENDINGS if f"-{model}".endswith(f"-{name}"))
    return max(named, key=len, default="normal")
