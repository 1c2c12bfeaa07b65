"""What providers say in response headers."""

from collections.abc import Mapping
from math import inf

from whystop.text import clip

_REQUEST_IDS = (
    "x-request-id",
    "request-id",
    "x-amzn-requestid",
    "apim-request-id",
    "x-goog-request-id",
    "x-generation-id",
    "x-debug-trace-id",
)


def _limits(spelling: str, requests: str, tokens: str) -> list[tuple[str, str, str]]:
    """For each limit: its name in the metrics, the header for what remains, and the header for the whole."""
    return [
        (limit, spelling.format(name, "remaining"), spelling.format(name, "limit"))
        for limit, names in (("requests", requests), ("tokens", tokens))
        for name in names.split()
    ]


# The limits of each family of providers, under a header that shows the family, which saves looking for all of them.
_RATE_LIMITS = {
    "x-ratelimit-remaining-requests": _limits("x-ratelimit-{1}-{0}", "requests requests-day", ""),
    "x-ratelimit-remaining-tokens": _limits("x-ratelimit-{1}-{0}", "", "tokens"),
    "x-ratelimit-remaining": _limits("x-ratelimit-{1}", "requests", ""),  # Together, also through Hugging Face
    "x-ratelimit-remaining-tokens-minute": _limits(  # Cerebras and Mistral
        "x-ratelimit-{1}-{0}",
        "requests-minute requests-hour requests-day req-minute req-60-second req-10-second",
        "tokens-minute tokens-hour tokens-day tokens-month",
    ),
    "anthropic-ratelimit-requests-remaining": _limits("anthropic-ratelimit-{0}-{1}", "requests", ""),
    # Anthropic's `tokens` is the sum of the other two, unless a workspace has a limit of its own.
    "anthropic-ratelimit-tokens-remaining": _limits(
        "anthropic-ratelimit-{0}-{1}", "", "tokens input-tokens output-tokens"
    ),
}


def request_id_of(headers: Mapping[str, str]) -> str | None:
    for name in _REQUEST_IDS:
        if name in headers:
            return clip(headers[name], 128)
    return None


def headroom_of(headers: Mapping[str, str]) -> dict[str, float]:
    """The share that is left of the tightest limit on requests, and of that on tokens."""
    headroom: dict[str, float] = {}
    for family, limits in _RATE_LIMITS.items():
        if family in headers:
            for limit, remaining_name, total_name in limits:
                if remaining_name in headers:
                    share = _share(headers[remaining_name], headers.get(total_name, ""))
                    if share is not None:
                        headroom[limit] = min(share, headroom.get(limit, 1.0))
    return headroom


def _share(remaining_text: str, total_text: str) -> float | None:
    try:
        remaining, total = float(remaining_text), float(total_text)
    except ValueError:
        return None
    return remaining / total if 0 <= remaining < inf and 0 < total < inf else None  # Azure says -1 for "unknown"
