"""One line of whystop's own log, of any release -> the generation that it records."""

import re
import sys
from collections.abc import Iterator, Sequence
from datetime import MAXYEAR, MINYEAR, datetime
from typing import Annotated, Any, Literal

import msgspec

from whystop.record import Generation, Origin, generation_of
from whystop.stops.facts import Facts
from whystop.stops.vocabulary import Advice, Detail, ErrorKind, Reason, Stop

Value = str | int | float | bool | None
Logged = tuple[Generation, tuple[Value, ...]]  # with the values of the fields that were asked for

NO_TIME = 0.0  # `ended_at` of a record with no timestamp, as `explain --json` writes

_Count = Annotated[int, msgspec.Meta(ge=0)]

_MARK = re.compile(rb'"event\\*"\s*:\s*\\*"generation\\*"')  # also as it looks inside a JSON string
_OBJECT_START = re.compile(rb'\{\s*"')
_MAX_STARTS = 4  # a prefix can hold braces of its own
_ERROR_KINDS: dict[str | None, ErrorKind] = {kind.value: kind for kind in ErrorKind}
_BLANK = generation_of(Origin("", ""), Facts(), (Stop(Reason.UNKNOWN),), timed=False)


class BadLineError(Exception):
    pass


class _Choice(msgspec.Struct, gc=False):
    reason: Reason
    raw_reason: str | None = None
    detail: Detail | None = None


class _Line(msgspec.Struct, gc=False):
    """The fields that analysis uses. `level` is not among them, since releases differ in what they call abnormal.

    Where a user's label may bear a field's name, the field can hold any text.
    """

    event: Literal["generation"]
    reason: Reason
    timestamp: Annotated[datetime, msgspec.Meta(tz=True)] | None = None
    provider: str | None = None
    dialect: str | None = None
    model: str | None = None
    stream: bool | None = None
    status: int | None = None
    raw_reason: str | None = None
    detail: Detail | None = None
    advice: Advice | None = None
    error_type: str | None = None
    error_kind: str | None = None
    choices: list[_Choice] | None = None
    max_tokens: int | None = None
    output_tokens: _Count | None = None
    other_runs_output_tokens: _Count | str | None = None
    estimated_cost_usd: Annotated[float, msgspec.Meta(ge=0, le=sys.float_info.max)] | None = None
    session_id: str | None = None
    injected: bool | str | None = None
    trace_id: str | None = None
    request_id: str | None = None
    response_id: str | None = None


def is_log_line(line: bytes) -> bool:
    """Whether this is meant as one of whystop's own records, whatever stands around it."""
    return _MARK.search(line) is not None


class LineReader:
    def __init__(self, fields: Sequence[str] = ()) -> None:
        """`fields` are given back with each generation. They can be the user's own labels."""
        others = {name: f"other_{n}" for n, name in enumerate(fields) if name not in _Line.__struct_fields__}
        self._attributes = [others.get(name, name) for name in fields]
        declared: list[Any] = [
            (attribute, Value, msgspec.field(default=None, name=n)) for n, attribute in others.items()
        ]
        line_type = msgspec.defstruct("Line", declared, bases=(_Line,), gc=False)
        self._decode = msgspec.json.Decoder(line_type, strict=False).decode  # log stores give 200 back as 200.0

    def read(self, line: bytes) -> Sequence[Logged]:
        """Nothing for a line that is not ours. Raises BadLineError for one that is, and cannot be read."""
        try:
            return (self._logged(self._decode(line[line.find(b"{") : line.rfind(b"}") + 1])),)
        except (ValueError, RecursionError):
            return self._read_untidy(line) if is_log_line(line) else ()

    def _read_untidy(self, line: bytes) -> list[Logged]:
        try:
            return list(self._records_in(_document_in(line)))
        except msgspec.ValidationError as error:
            raise BadLineError(f"this release does not know such a record: {error}") from None
        except RecursionError:
            raise BadLineError("the record is nested too deeply") from None

    def _records_in(self, document: dict[str, Any]) -> Iterator[Logged]:
        """Docker and other collectors wrap a line in an object of their own, as a string or as an object."""
        if document.get("event") == "generation":
            yield self._logged(self._decode(msgspec.json.encode(document)))
            return
        for value in document.values():
            if isinstance(value, str) and "generation" in value:
                yield from self.read(value.encode())
            elif isinstance(value, dict):
                yield from self._records_in(value)

    def _logged(self, line: Any) -> Logged:
        return _generation_of(line), tuple([getattr(line, attribute) for attribute in self._attributes])


def _document_in(line: bytes) -> Any:
    """The JSON object that holds the mark, without what a log collector put before and after it."""
    if b"{" not in line:
        raise BadLineError("the record is spread over several lines, which `jq -c` can join")
    end = line.rfind(b"}") + 1
    for _, start in zip(range(_MAX_STARTS), _OBJECT_START.finditer(line), strict=False):
        try:
            # Of two records on one line, the second must not pass for all of it.
            if not is_log_line(line[: start.start()]):
                return msgspec.json.decode(line[start.start() : end].decode(errors="replace"))
        except ValueError:
            continue
    raise BadLineError("the record is not one whole JSON object on one line")


def _generation_of(line: _Line) -> Generation:
    if line.timestamp and not MINYEAR < line.timestamp.year < MAXYEAR:  # in another zone it could not be written
        raise BadLineError("the record's timestamp is out of range")
    error_kind = _ERROR_KINDS.get(line.error_kind) if line.reason is Reason.ERROR else None
    other_runs = line.other_runs_output_tokens
    stop = Stop(line.reason, line.raw_reason, line.detail, line.advice, None, line.error_type, None, error_kind)
    return msgspec.structs.replace(
        _BLANK,
        origin=Origin(
            line.provider or "", line.dialect or "", session_id=line.session_id, injected=line.injected is True
        ),
        stop=stop,
        stops=tuple([_stop_of(choice, stop) for choice in line.choices]) if line.choices else (stop,),
        model=line.model,
        stream=bool(line.stream),
        status=line.status,
        max_tokens=line.max_tokens,
        output_tokens=line.output_tokens,
        other_runs_output_tokens=None if isinstance(other_runs, str) else other_runs,
        ended_at=line.timestamp.timestamp() if line.timestamp else NO_TIME,
        estimated_cost_usd=line.estimated_cost_usd,
        request_id=line.request_id,
        response_id=line.response_id,
        trace_id=line.trace_id,
    )


def _stop_of(choice: _Choice, worst: Stop) -> Stop:
    """Only the most severe choice has its advice and its error logged."""
    if (choice.reason, choice.raw_reason, choice.detail) == (worst.reason, worst.raw_reason, worst.detail):
        return worst
    return Stop(choice.reason, choice.raw_reason, choice.detail)
