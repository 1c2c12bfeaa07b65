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


class Fit(Enum):
    """How much comes of the JSON or the arguments that the request asks for, in place of the ending's own."""

    WHOLE = auto()
    HALF = auto()


@dataclass(frozen=True)
class Ending:
    name: str
    text: str = ""
    thinking: str = ""
    arguments: str = ""
    spends_limit: bool = False
    fault: Fault | None = None
    fit: Fit | None = None
    like: str | None = None  # the provider reports it as it does that ending, so every API that has one has both


ENDINGS = {
    ending.name: ending
    for ending in (
        Ending("normal", _WHOLE_TEXT, fit=Fit.WHOLE),
        Ending("empty"),
        Ending("at-limit", _HALF_TEXT, spends_limit=True, fit=Fit.HALF),
        Ending("only-thinking", "<think> First I should work out what the question", like="normal"),
        Ending("only-prose", _WHOLE_TEXT, like="normal"),
        Ending("bad-json", f"Here is the JSON: {_ARGUMENTS}", like="normal"),
        Ending("call-as-text", _CALL_AS_TEXT, like="normal"),
        Ending("no-call", _WHOLE_TEXT),
        Ending("prompt-truncated", _WHOLE_TEXT, fit=Fit.WHOLE),
        Ending("stop-sequence", _WHOLE_TEXT, fit=Fit.WHOLE),
        Ending("tool-call", arguments=_ARGUMENTS, fit=Fit.WHOLE),
        Ending("bad-arguments", arguments='{"city": Lisbon, "unit"}'),
        Ending("paused", _HALF_TEXT),
        Ending("continuation", _HALF_TEXT),
        Ending("unmapped", _WHOLE_TEXT, fit=Fit.WHOLE),
        Ending("missing", _WHOLE_TEXT, fit=Fit.WHOLE),
        Ending("unreadable", fault=Fault.UNREADABLE),
        Ending("truncated", _HALF_TEXT, spends_limit=True, fit=Fit.HALF),
        Ending("truncated-tool-call", arguments=_ARGUMENTS[:13], spends_limit=True, fit=Fit.HALF),
        Ending("truncated-json", _ARGUMENTS[:13], spends_limit=True, like="truncated", fit=Fit.HALF),
        Ending("loop", _LOOP, spends_limit=True, like="truncated"),
        Ending("window-full", _HALF_TEXT, like="truncated", fit=Fit.HALF),
        Ending("all-reasoning", thinking="First I should work out what the question", spends_limit=True),
        Ending("context-full", _HALF_TEXT, fit=Fit.HALF),
        Ending("prompt-too-long"),
        Ending("malformed-call"),
        Ending("refused", "I can't help with that."),
        Ending("filtered", _HALF_TEXT, fit=Fit.HALF),
        Ending("prompt-blocked"),
        Ending("cancelled", _HALF_TEXT, fit=Fit.HALF),
        Ending("stall", _HALF_TEXT, fault=Fault.STALL, fit=Fit.HALF),
        Ending("cut", _HALF_TEXT, fault=Fault.CUT, fit=Fit.HALF),
        Ending("early-end", _HALF_TEXT, fault=Fault.EARLY_END, fit=Fit.HALF),
        Ending("error", _HALF_TEXT, fit=Fit.HALF),
        Ending("rate-limited"),
        Ending("server-error"),
        Ending("overloaded"),
        Ending("quota-spent"),
        Ending("bad-key"),
    )
}


def ending_of_model(model: str) -> str | None:
    model = model.rpartition("/")[2].removesuffix(":latest")  # Google adds `models/`, and Ollama a tag
    # The longest name wins, since `server-error` also ends in `-error`.
    named = (name for name in ENDINGS if f"-{model}".endswith(f"-{name}"))
    return max(named, key=len, default=None)
