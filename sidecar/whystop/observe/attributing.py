"""Reads who made a call from its request headers."""

import re
from collections.abc import Mapping
from urllib.parse import unquote

from msgspec.structs import replace

from whystop.config.attribution import MAX_LABEL, Attribution
from whystop.record import Origin
from whystop.text import clip

# Records can wait in a queue, so they keep no header of unbounded length.
_MAX_TAG = 128
_MAX_TRACEPARENT = 64
_MAX_TRACESTATE = 512

_SESSION_HEADERS = (
    "x-claude-code-session-id",
    "session-id",  # Codex
    "session_id",  # earlier versions of Codex, and pi
    "x-opencode-session",
    "agent-session-id",  # goose
    "x-session-id",  # opencode, Crush, and clients of OpenRouter
    "x-session-affinity",  # opencode, Crush, pi
)
_SESSION_IN_BAGGAGE = re.compile(r"(?:^|,)[ \t]*session\.id[ \t]*=[ \t]*([^,; \t]+)")

Values = Mapping[str, str | None]


class Attributor:
    def __init__(self, attribution: Attribution) -> None:
        self.fixed_labels: Values = attribution.fixed_values
        self._label_headers = attribution.label_headers
        self._tag_headers = dict(attribution.tag_headers)
        own = self._tag_headers.pop("session_id", None)
        self._session_headers = (own, *_SESSION_HEADERS) if own else _SESSION_HEADERS
        self.blank_tags: Values = dict.fromkeys(self._tag_headers)
        self._telling_headers = (
            *self._label_headers.values(),
            *self._tag_headers.values(),
            *self._session_headers,
            *("baggage", "traceparent", "tracestate"),
        )

    def attribute(self, origin: Origin, headers: Mapping[str, str]) -> Origin:
        """The same object if the headers say nothing, so that such calls share it."""
        if headers.keys().isdisjoint(self._telling_headers):
            return origin
        tracestate = headers.get("tracestate", "")
        return replace(
            origin,
            labels=self._labels(headers),
            tags=self._tags(headers),
            session_id=self._session_id(headers),
            traceparent=headers.get("traceparent", "")[:_MAX_TRACEPARENT] or None,
            tracestate=tracestate if 0 < len(tracestate) <= _MAX_TRACESTATE else None,
        )

    def _labels(self, headers: Mapping[str, str]) -> Values:
        if not self._label_headers:
            return self.fixed_labels
        labels = dict(self.fixed_labels)
        for name, header in self._label_headers.items():
            if value := headers.get(header):
                labels[name] = clip(value, MAX_LABEL)
        return labels

    def _tags(self, headers: Mapping[str, str]) -> Values:
        return {name: clip(headers.get(header, ""), _MAX_TAG) or None for name, header in self._tag_headers.items()}

    def _session_id(self, headers: Mapping[str, str]) -> str | None:
        for header in self._session_headers:
            if header in headers and (value := headers[header]):
                return clip(value, _MAX_TAG)
        baggage = headers.get("baggage")
        match = _SESSION_IN_BAGGAGE.search(baggage) if baggage else None
        return clip(unquote(match[1]), _MAX_TAG) if match else None
