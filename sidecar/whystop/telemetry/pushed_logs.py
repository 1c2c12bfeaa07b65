"""The log line of each generation, as an OTLP log record."""

from collections.abc import Callable

from opentelemetry.logs import LogRecord, SeverityNumber
from opentelemetry.sdk.logs import ReadableLogRecord

from whystop.record import Generation
from whystop.telemetry.logs import json_line, log_fields
from whystop.telemetry.otlp import SCOPE, Destination, batching


class PushedLogs:
    def __init__(self, on_drop: Callable[[int], None]) -> None:
        self._destination = Destination("LOGS")
        self.backlog = self._destination.backlog("logs", self._export, on_drop, **batching("BLRP"))
        self.add = self.backlog.put

    def _export(self, generations: list[Generation]) -> None:
        resource = self._destination.resource
        self._destination.export([ReadableLogRecord(_record(each), resource, SCOPE) for each in generations])


def _record(generation: Generation) -> LogRecord:
    """Some log stores search the body and others the attributes, so the fields are in both."""
    fields = log_fields(generation)
    record = LogRecord(
        timestamp=int(generation.ended_at * 1e9),
        severity_text=generation.level,
        severity_number=SeverityNumber.WARN if generation.abnormal else SeverityNumber.INFO,
        body=json_line(fields).decode(),
        attributes={name: value for name, value in fields.items() if value is not None},
        event_name="whystop.generation",
    )
    record.trace_id, record.span_id = int(generation.trace_id or "0", 16), int(generation.span_id or "0", 16)
    return record
