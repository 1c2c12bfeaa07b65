"""The standard OTEL_* variables. Cheap to import, unlike the SDK."""

import logging
import os
from typing import Literal

Signal = Literal["TRACES", "METRICS", "LOGS"]

_MOST_DIGITS = 10  # the specification asks for 32 bits

_log = logging.getLogger(__name__)


def otlp_setting(signal: Signal, name: str) -> str:
    value = os.environ.get(f"OTEL_EXPORTER_OTLP_{signal}_{name}") or os.environ.get(f"OTEL_EXPORTER_OTLP_{name}", "")
    return value.strip()


def is_pushed(signal: Signal) -> bool:
    """An endpoint turns spans on. Metrics and logs have another way out, so they must be asked for by name."""
    if os.environ.get("OTEL_SDK_DISABLED", "").strip().lower() == "true":
        return False
    exporters = os.environ.get(f"OTEL_{signal}_EXPORTER", "").lower()
    if signal == "TRACES":
        return bool(otlp_setting(signal, "ENDPOINT")) and "otlp" in (exporters or "otlp")
    return "otlp" in exporters


def number(variable: str, default: int, *, least: int = 1) -> int:
    value = os.environ.get(variable, "").strip() or str(default)
    if value.isdecimal() and len(value) <= _MOST_DIGITS and int(value) >= least:
        return int(value)
    _log.warning("%s is not a whole number from %d up, so whystop uses %d", variable, least, default)
    return default
