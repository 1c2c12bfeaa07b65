"""One line on stdout for each generation."""

import json
import os
from collections.abc import Callable
from typing import Any

import msgspec
import structlog

from whystop.record import Generation
from whystop.telemetry.backlog import Backlog
from whystop.telemetry.diagnostics import WriteError, write_all
from whystop.telemetry.terminal import readable_line, wants_colour

_STDOUT = 1


def json_line(fields: dict[str, Any], **_: object) -> bytes:
    """Always ASCII, so that no terminal or line reader mistakes wire text for a control character."""
    line = msgspec.json.encode(fields)
    return line if line.isascii() else json.dumps(fields, separators=(",", ":")).encode()


def log_fields(generation: Generation) -> dict[str, Any]:
    head = {"event": "generation", "timestamp": generation.timestamp, "level": generation.level}
    return {**head, **generation.fields(), **generation.origin.labels, **generation.origin.tags}


def _to_fields(logger: object, level: str, event: Any) -> dict[str, Any]:
    return log_fields(event["generation"])


class _Lines(list[bytes]):
    """The logger under structlog: it gathers a batch, which is then written in one go."""

    info = warning = list.append


class Logs:
    def __init__(self, log_format: str, on_drop: Callable[[int], None]) -> None:
        processors: list[Any] = [_to_fields, structlog.processors.JSONRenderer(json_line)]
        if log_format == "text" or (log_format == "auto" and os.isatty(_STDOUT)):
            colour = wants_colour(_STDOUT)
            processors = [lambda logger, level, event: readable_line(event["generation"], colour=colour).encode()]
        self._lines = _Lines()
        self._logger = structlog.make_filtering_bound_logger(0)(self._lines, processors, {})  # type: ignore[call-arg]
        self.backlog = Backlog[Generation]("log lines", self._write, on_drop)

    def _write(self, generations: list[Generation]) -> None:
        self._lines.clear()
        for generation in generations:
            getattr(self._logger, generation.level)("generation", generation=generation)
        try:
            write_all(_STDOUT, b"\n".join([*self._lines, b""]))
        except WriteError as error:
            del generations[: error.lines_written]
            raise
