"""What each share divides by what. A whole holds only calls that could have ended that way, so errors dilute none."""

from collections.abc import Iterable
from dataclasses import dataclass

from whystop.stops.vocabulary import ABNORMAL_REASONS, ABOUT_THE_PROMPT, TRUNCATING_REASONS

STOPS = "whystop_stop_reasons_total"
UNMAPPED = 'detail="unmapped"'

Stops = tuple[str, ...]  # alternative matchers on `reason` and `detail`


def _any_of(values: Iterable[str]) -> str:
    return f'"{"|".join(sorted(values))}"'


ABNORMAL: Stops = (f"reason=~{_any_of(ABNORMAL_REASONS)}", 'detail!="none"')
_ALL: Stops = ("",)
_ANSWERED: Stops = ('reason!~"error|cut_off|cancelled", detail!~"prompt|unreadable"',)
_CUT_OFF: Stops = ('reason="cut_off"',)


@dataclass(frozen=True)
class Share:
    name: str
    title: str
    part: Stops
    whole: Stops
    limit: float  # above it a panel turns red and an alert fires
    meaning: str
    advice: str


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
    _CUT_OFF,
    (*_ANSWERED, *_CUT_OFF),
    0.01,
    "answers that began stopped short",
    "Check idle timeouts on the way to the provider, and that callers discard partial answers.",
)
FAILED = Share(
    "failed",
    "Failed",
    ('reason="error"', 'reason="context_limit", detail="prompt"'),
    _ALL,
    0.05,
    "calls failed or had too long a prompt",
    "Read the error types on the Traffic and cost dashboard.",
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

HEADLINES = (TRUNCATED, REFUSED, CUT_OFF, FAILED, EMPTY)
SHARES = (*HEADLINES, UNREAD)
