"""The caller's trace context, and whether spans are wanted. Cheap to import, unlike the SDK."""

import os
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


def otlp_setting(name: str) -> str:
    value = os.environ.get(f"OTEL_EXPORTER_OTLP_TRACES_{name}") or os.environ.get(f"OTEL_EXPORTER_OTLP_{name}", "")
    return value.strip()


def spans_are_wanted() -> bool:
    disabled = os.environ.get("OTEL_SDK_DISABLED", "").strip().lower() == "true"
    exporters = (os.environ.get("OTEL_TRACES_EXPORTER") or "otlp").lower()
    return bool(otlp_setting("ENDPOINT")) and "otlp" in exporters and not disabled
