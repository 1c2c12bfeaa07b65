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


def _limits(spelling: str, requests: str, tokens: str) -> dict[str, tuple[str, str]]:
    """By the header for what remains of a limit: its name in the metrics, and the header for the whole."""
    return {
        spelling.format(name, "remaining"): (limit, spelling.format(name, "limit"))
        for limit, names in (("requests", requests), ("tokens", tokens))
        for name in names.split()
    }


_RATE_LIMITS = {
    **_limits(  # the periods are those of Cerebras and Mistral
        "x-ratelimit-{1}-{0}",
        "requests requests-minute requests-hour requests-day req-minute req-60-second req-10-second",
        "tokens tokens-minute tokens-hour tokens-day tokens-month project-tokens",
    ),
    **_limits("x-ratelimit-{1}", "requests", ""),  # Together, also through Hugging Face
    # Anthropic's `tokens` is the sum of the other two, unless a workspace has a limit of its own.
    **_limits("anthropic-ratelimit-{0}-{1}", "requests", "tokens input-tokens output-tokens"),
    **_limits("anthropic-fast-{0}-{1}", "", "input-tokens output-tokens"),
}


def request_id_of(headers: Mapping[str, str]) -> str | None:
    for name in _REQUEST_IDS:
        if name in headers:
            return clip(headers[name], 128)
    return None


def headroom_of(headers: Mapping[str, str]) -> dict[str, float]:
    """The share that is left of the tightest limit on requests, and of that on tokens."""
    headroom: dict[str, float] = {}
    for remaining_name in filter(headers.__contains__, _RATE_LIMITS):
        limit, total_name = _RATE_LIMITS[remaining_name]
        try:
            remaining, total = float(headers[remaining_name]), float(headers[total_name])
        except (KeyError, ValueError):
            continue
        if 0 <= remaining < inf and 0 < total < inf:  # Azure says -1 for "unknown"
            headroom[limit] = min(remaining / total, headroom.get(limit, 1.0))
    return headroom
