"""What each share divides by what. A whole holds only calls that could have ended that way, so errors dilute none."""

from collections.abc import Iterable
from dataclasses import dataclass

from whystop.stops.vocabulary import ABNORMAL_REASONS, ABOUT_THE_PROMPT, TRUNCATING_REASONS

STOPS = "whystop_stop_reasons_total"
UNMAPPED = 'detail="unmapped"'
PROMPT_TOO_LONG = 'reason="context_limit", detail="prompt"'

Stops = tuple[str, ...]  # alternative matchers on `reason` and `detail`


def _any_of(values: Iterable[str]) -> str:
    return f'"{"|".join(sorted(values))}"'


ALL: Stops = ("",)
_ANSWERED: Stops = ('reason!~"error|cut_off|cancelled", detail!~"prompt|unreadable"',)
_CUT_OFF = 'reason="cut_off"'
_ERROR = 'reason="error"'
_GIVEN_UP = 'detail="client_waiting"'


@dataclass(frozen=True)
class Share:
    name: str
    title: str
    part: Stops
    whole: Stops
    limit: float | None  # above it a panel turns red, and an alert fires if the share has one
    meaning: str
    advice: str


ABNORMAL = Share(
    "abnormal",
    "Abnormal",
    (f"reason=~{_any_of(ABNORMAL_REASONS)}", 'detail!="none"'),
    ALL,
    None,
    "calls did not end normally",
    "The other shares say in what way.",
)
TRUNCATED = Share(
    "truncated",
    "Truncated",
    (f"reason=~{_any_of(TRUNCATING_REASONS)}, detail!~{_any_of(ABOUT_THE_PROMPT)}", 'detail="at_limit"'),
    _ANSWERED,
    0.05,
    "answers hit the output limit or filled the context window",
    "Raise the output limit or shorten the conversation.",
)
REFUSED = Share(
    "refused",
    "Filtered or refused",
    ('reason=~"content_filter|refusal"',),
    (*_ANSWERED, 'reason="content_filter", detail="prompt"'),
    0.02,
    "answers and blocked prompts were filtered or refused",
    "Look for a change of prompt, model or safety settings.",
)
CUT_OFF = Share(
    "cut_off",
    "Cut off",
    (_CUT_OFF,),
    (*_ANSWERED, _CUT_OFF),
    0.01,
    "answers that began stopped short",
    "Check idle timeouts on the way to the provider, and that callers discard partial answers.",
)
FAILED = Share(
    "failed",
    "Failed",
    (_ERROR, PROMPT_TOO_LONG),
    ALL,
    0.05,
    "calls failed or had too long a prompt",
    "See whose side the errors are on.",
)
EMPTY = Share(
    "empty",
    "Empty",
    ('detail="no_output"',),
    _ANSWERED,
    0.02,
    "answers held no text, tool call or media",
    "Under max_tokens, reasoning used the budget: raise the limit. Otherwise check the prompt.",
)
UNREAD = Share(
    "unread",
    "Not read",
    ('reason="unknown", detail=~"unreadable|missing"',),
    (*_ANSWERED, 'detail="unreadable"'),
    0.1,
    "responses were unreadable or had no stop value",
    "Check that the upstream is the API you mean, and read the reader faults.",
)

GIVEN_UP = Share(
    "given_up",
    "Given up",
    (_GIVEN_UP,),
    ALL,
    0.2,
    "calls were cancelled by the caller before any output",
    "Compare their duration with the caller's timeout.",
)
BROKEN_CALLS = Share(
    "broken_calls",
    "Broken tool calls",
    ('reason="malformed_call"', 'detail="bad_arguments"'),
    _ANSWERED,
    0.02,
    "answers had a tool call that was unusable, missing or written as text",
    "Check the server's tool parser, and simplify the tool schemas.",
)
GARBLED = Share(
    "garbled",
    "Garbled",
    ('detail=~"bad_json|repetition"',),
    _ANSWERED,
    0.02,
    "answers repeated themselves or were not the JSON that was asked for",
    "Look for a change of model or sampling settings.",
)
PROMPT_CUT = Share(
    "prompt_cut",
    "Prompt cut",
    ('detail="prompt_truncated"',),
    _ANSWERED,
    0.01,
    "answers came from a model that saw only part of the prompt",
    "Raise num_ctx or OLLAMA_CONTEXT_LENGTH, or shorten the conversation.",
)

# These two serve only to tell an outage.
STALLED: Stops = (_GIVEN_UP, _CUT_OFF)
UNANSWERED: Stops = (_ERROR, PROMPT_TOO_LONG, *STALLED)

HEADLINES = (FAILED, CUT_OFF, GIVEN_UP, TRUNCATED, REFUSED, EMPTY, BROKEN_CALLS, GARBLED, PROMPT_CUT)
