"""The caller's trace context. Cheap to import, unlike the SDK."""

import re
from typing import NamedTuple

_TRACEPARENT = re.compile(r"(?!ff)[0-9a-f]{2}-(?!0{32})([0-9a-f]{32})-(?!0{16})([0-9a-f]{16})-([0-9a-f]{2})(?:-|$)")


class Parent(NamedTuple):
    trace_id: str
    span_id: str
    flags: str


def parent_of(traceparent: str | None) -> Parent | None:
    match = _TRACEPARENT.match(traceparent) if traceparent else None
    return Parent(*match.groups()) if match else None
