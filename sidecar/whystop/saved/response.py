"""One response whose dialect and status may both be unknown."""

import json
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

from msgspec.structs import replace

from whystop.dialects import bedrock_converse, openai_chat
from whystop.dialects.base import Dialect
from whystop.dialects.headers import request_id_of
from whystop.dialects.recognition import Part, Recognised, recognise
from whystop.dialects.registry import DIALECTS, OTHER
from whystop.observe.reading import ResponseReading
from whystop.record import Generation, Origin, generation_of
from whystop.saved.encoding import is_compressed
from whystop.stops.facts import Ending, Facts
from whystop.stops.rules import judge
from whystop.stops.table import BUILT_IN, Table
from whystop.stops.vocabulary import Stop
from whystop.wire.document import TOO_LARGE
from whystop.wire.limits import Fault, UnreadableError

Tables = Mapping[str, Table]  # by dialect

NO_KNOWN_FRAMING = "this is neither JSON nor a stream of events"
NO_KNOWN_SHAPE = "this JSON is no response of an API that whystop knows, or is an error without its HTTP status"
_NO_HEADERS: Mapping[str, str] = {}
_EVENTS = (Part.OPENING, Part.EVENT)
_FAULTS = {Fault.TOO_LARGE: "the body is too large to read", Fault.ENCODING: "the body cannot be decompressed"}


class NotAResponseError(ValueError):
    """What was given is not the response to a generation. The message says why, and quotes none of it."""


def dialect_named(name: str | None) -> Dialect | None:
    readable = [dialect.name for dialect in DIALECTS.values() if dialect.read]
    if name is not None and name not in readable:
        raise ValueError(f"unknown dialect '{name}'. Choose from {', '.join(readable)}")
    return DIALECTS[name] if name else None


def load_json(document: bytes) -> Any:
    """The standard parser is the one that says where a fault is."""
    if document == TOO_LARGE:
        raise NotAResponseError(_FAULTS[Fault.TOO_LARGE])
    text = document.decode(errors="replace").rstrip()
    try:
        return json.loads(text, strict=False, parse_constant=lambda _: None)
    except json.JSONDecodeError as error:
        if error.pos == len(text) or error.msg.startswith("Unterminated"):
            raise NotAResponseError("the JSON stops short: the download or the copy was cut") from None
        line = f"its line {error.lineno}, " if "\n" in text else ""
        raise NotAResponseError(f"not valid JSON: {error.msg} at {line}column {error.colno}") from None
    except (RecursionError, ValueError):
        raise NotAResponseError("the JSON is nested too deeply or holds too long a number") from None


class Reading(ResponseReading):
    """Without a dialect, the first document that shows one decides it."""

    __slots__ = ("_headers", "_recognised", "_status", "_stranger", "dialect", "facts", "request_id")

    def __init__(
        self, dialect: Dialect | None = None, status: int | None = None, headers: Mapping[str, str] = _NO_HEADERS
    ) -> None:
        self.dialect = dialect or (bedrock_converse.CONVERSE if "x-amzn-errortype" in headers else OTHER)
        self.facts = Facts()
        self.request_id = request_id_of(headers) if headers else None
        self._status = status
        self._recognised = False
        self._headers = headers
        self._stranger: bytes | None = None  # the first document that could not be placed
        super().__init__(self.dialect, self.facts, status or 200, headers)

    @classmethod
    def for_body(
        cls, body: bytes, dialect: Dialect | None, status: int | None, headers: Mapping[str, str]
    ) -> "Reading":
        """Ready to be fed a body that whoever saved it may have decompressed."""
        headers = {name.lower(): value for name, value in headers.items()}
        if not is_compressed(body):
            headers.pop("content-encoding", None)
        return cls(dialect, status, headers)

    def feed_all(self, data: bytes) -> None:
        more = self.feed(data)
        while more:
            more = self.resume()

    def read(self, document: bytes) -> None:
        try:
            if not self._recognised and document != b"[DONE]":
                if found := recognise(document):
                    self.adopt(found)
                elif self.dialect is OTHER and not self._failed:
                    self._stranger = self._stranger or document
                    return
            super().read(document)
        except UnreadableError:
            self._stranger = self._stranger or document
            raise

    def adopt(self, found: Recognised) -> None:
        """Take the dialect that a document shows, unless another is known."""
        if found.part in _EVENTS:
            self.note_stream()
        dialect = found.dialect
        self._recognised = dialect is not OTHER
        if dialect.read and (self.dialect is OTHER or self.dialect.name == dialect.name):
            self.dialect, self._read = dialect, dialect.read
            if dialect.read_headers:
                dialect.read_headers(self.facts, self._headers)

    def note_stream(self) -> None:
        self.facts.stream = self.facts.streamed = True

    def add(self, document: bytes) -> None:
        """One document, which needs no framing."""
        self._deliver([document])

    def conclude(self, tables: Tables, ending: Ending = Ending.COMPLETE, *, certain: bool = False) -> Generation:
        """Unless it is `certain` that this answers a generation, a body that cannot be read is no response."""
        facts = self.facts
        self.finish(ending)
        if not (certain or self._failed or (facts.has_document and (self.dialect is not OTHER or facts.failure))):
            raise NotAResponseError(self._why_unread())
        # An error of no particular dialect is in OpenAI's shape, or close to it.
        table = tables.get((openai_chat.CHAT if self.dialect is OTHER else self.dialect).name, BUILT_IN)
        stops = judge(facts, ending, table)
        if not stops:
            raise NotAResponseError(self._why_no_generation())
        if self._status is None and facts.failure:
            stops = self._without_status(stops, table)
        facts.status = self._status
        return generation_of(origin_of(self.dialect), facts, stops, request_id=self.request_id, timed=False)

    def _without_status(self, stops: tuple[Stop, ...], table: Table) -> tuple[Stop, ...]:
        """The stand-in status must not show. An error that is the whole body is taken for an HTTP error."""
        facts = self.facts
        if not (facts.streamed or facts.response_id or stops[0].raw_reason in facts.choice().values):
            facts.status = 400
            stops = (replace(stops[0], detail=judge(facts, Ending.COMPLETE, table)[0].detail),)
        return tuple(replace(stop, error_type=None) if stop.error_type == "200" else stop for stop in stops)

    def _why_unread(self) -> str:
        if cause := _FAULTS.get(Fault(self.facts.fault or Fault.INVALID)):
            return cause
        if self._stranger:
            load_json(self._stranger)
            return NO_KNOWN_SHAPE
        if self.facts.streamed:
            return "the stream holds no event"
        return "the body is empty" if self.empty else NO_KNOWN_FRAMING

    def _why_no_generation(self) -> str:
        if self.facts.unfinished:
            return "this job has not finished. Fetch it again later"
        return f"this {self.dialect.name} response generated nothing"


def read_stopped(
    document: bytes, dialect: Dialect, tables: Tables, status: int | None = None, request_id: str | None = None
) -> Generation | None:
    """A shortcut for batches, where nearly every line is a whole answer with a stop value. Anything else gives None."""
    facts = Facts()
    facts.status, facts.has_document = 200, True
    try:
        if dialect.read:
            dialect.read(facts, document)
    except UnreadableError:
        return None
    stops = judge(facts, Ending.COMPLETE, tables.get(dialect.name, BUILT_IN))
    if facts.failure or not (stops and stops[0].raw_reason):
        return None
    facts.status = status
    return generation_of(origin_of(dialect), facts, stops, request_id=request_id, timed=False)


@lru_cache
def origin_of(dialect: Dialect) -> Origin:
    """The provider is blank: many serve each dialect."""
    return Origin("", dialect.name, dialect.operation)
