"""What providers say in response headers."""

from collections.abc import Mapping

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
# The limit that each pair of headers reports on. Anthropic's `tokens` is the tightest of its token limits.
_RATE_LIMITS = [
    (limit, spelling.format(limit, "remaining"), spelling.format(limit, "limit"))
    for spelling in ("x-ratelimit-{1}-{0}", "x-ratelimit-{1}-{0}-minute", "anthropic-ratelimit-{0}-{1}")
    for limit in ("requests", "tokens")
]


def request_id_of(headers: Mapping[str, str]) -> str | None:
    for name in _REQUEST_IDS:
        if name in headers:
            return clip(headers[name], 128)
    return None


def headroom_of(headers: Mapping[str, str]) -> dict[str, float]:
    headroom = {}
    for limit, remaining_name, total_name in _RATE_LIMITS:
        if remaining_name in headers:
            remaining, total = headers[remaining_name][:18], headers.get(total_name, "")[:18]
            if remaining.isdecimal() and total.isdecimal() and int(total):
                headroom[limit] = min(1.0, int(remaining) / int(total))
    return headroom
