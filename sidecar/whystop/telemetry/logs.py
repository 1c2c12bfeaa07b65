"""One line on stdout for each generation."""

import json
import os
from collections.abc import Callable
from functools import partial
from types import SimpleNamespace
from typing import Any

import msgspec
import structlog

from whystop.record import Generation
from whystop.telemetry.backlog import Backlog
from whystop.telemetry.diagnostics import WriteError, write_all
from whystop.telemetry.terminal import readable_line, wants_colour

_STDOUT = 1


def json_line(fields: dict[str, Any]) -> bytes:
    """Always ASCII, so that no terminal or line reader mistakes wire text for a control character."""
    line = msgspec.json.encode(fields)
    return line if line.isascii() else json.dumps(fields, separators=(",", ":")).encode()


def log_fields(generation: Generation) -> dict[str, Any]:
    head = {"event": "generation", "timestamp": generation.timestamp, "level": generation.level}
    return {**head, **generation.fields(), **generation.origin.labels, **generation.origin.tags}


def _as_json(logger: object, level: str, event: Any) -> bytes:
    return json_line(log_fields(event["generation"]))


def _as_text(logger: object, level: str, event: Any, *, colour: bool) -> bytes:
    return readable_line(event["generation"], colour=colour).encode()


class Logs:
    """Only the writing has a thread. One that also made the lines would keep taking the interpreter from the relay."""

    def __init__(self, log_format: str, on_drop: Callable[[int], None]) -> None:
        self.backlog = Backlog[bytes]("log lines", _write, on_drop)
        is_text = log_format == "text" or (log_format == "auto" and os.isatty(_STDOUT))
        render = partial(_as_text, colour=wants_colour(_STDOUT)) if is_text else _as_json
        queue = SimpleNamespace(info=self.backlog.put, warning=self.backlog.put)
        self._logger = structlog.make_filtering_bound_logger(0)(queue, [render], {})  # type: ignore[call-arg]

    def add(self, generation: Generation) -> None:
        getattr(self._logger, generation.level)("generation", generation=generation)


def _write(lines: list[bytes]) -> None:
    try:
        write_all(_STDOUT, b"\n".join([*lines, b""]))
    except WriteError as error:
        del lines[: error.lines_written]
        raise
