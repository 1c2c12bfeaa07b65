"""One saved response, fed to the same watch as a live one. Its path, dialect and status may all be unknown."""

import json
from collections.abc import Mapping
from contextlib import suppress
from functools import lru_cache
from typing import Any

from whystop.dialects.base import Dialect
from whystop.dialects.registry import DIALECTS, HTTP_DIALECTS, OTHER, Endpoint, Kind, Trust
from whystop.observe.books import Books, Tables
from whystop.observe.reading import ResponseReading
from whystop.observe.watch import Watch
from whystop.record import Generation, Origin, Request, StoplessCall
from whystop.saved.encoding import is_compressed
from whystop.stops.facts import Ending
from whystop.wire.decoding import load_leniently
from whystop.wire.limits import Fault, UnreadableError

NO_KNOWN_FRAMING = "this is neither JSON nor a stream of events"
NO_KNOWN_SHAPE = "this JSON is no response of an API that whystop knows, or is an error without its HTTP status"
_NO_HEADERS: Mapping[str, str] = {}
_FAULTS = {Fault.TOO_LARGE: "the body is too large to read", Fault.ENCODING: "the body cannot be decompressed"}


class NotAResponseError(ValueError):
    """What was given is not the response to a generation. The message says why, and quotes none of it."""


def dialect_named(name: str | None) -> Dialect | None:
    if name is not None and name not in HTTP_DIALECTS:
        raise ValueError(f"unknown dialect '{name}'. Choose from {', '.join(HTTP_DIALECTS)}")
    return DIALECTS[name] if name else None


def load_json(document: bytes) -> Any:
    """Raises NotAResponseError, saying where the fault is."""
    try:
        return load_leniently(document.rstrip())
    except UnreadableError as error:
        raise NotAResponseError(_FAULTS.get(error.fault) or _described(error.__cause__)) from None


def _described(error: BaseException | None) -> str:
    if not isinstance(error, json.JSONDecodeError):
        return "the JSON is nested too deeply or holds too long a number"
    if error.pos == len(error.doc) or error.msg.startswith("Unterminated"):
        return "the JSON stops short: the download or the copy was cut"
    line = f"its line {error.lineno}, " if "\n" in error.doc else ""
    return f"not valid JSON: {error.msg} at {line}column {error.colno}"


def headers_for(body: bytes, headers: Mapping[str, str]) -> dict[str, str]:
    """Whoever saved the body may have decompressed it, and kept the header that says otherwise."""
    headers = {name.lower(): value for name, value in headers.items()}
    if not is_compressed(body):
        headers.pop("content-encoding", None)
    return headers


class SavedBooks(Books):
    """Keeps the latest record, in place of exporting it."""

    def __init__(self, tables: Tables) -> None:
        super().__init__(self, tables, live=False)
        self._latest: Generation | None = None

    def take(self) -> Generation | None:
        generation, self._latest = self._latest, None
        return generation

    def generation(self, generation: Generation) -> None:
        self._latest = generation

    def stopless_call(self, call: StoplessCall) -> None:
        """Only generations are reported."""

    def request(self, request: Request) -> None:
        """Only generations are reported."""

    def reader_fault(self, dialect: str, fault: str, count: int) -> None:
        """The record shows it."""


class SavedResponse(Watch):
    """Without a dialect, the first document that shows one decides it."""

    __slots__ = ("_request_body", "_saved_books", "body")

    def __init__(
        self,
        books: SavedBooks,
        dialect: Dialect | None = None,
        status: int | None = None,
        headers: Mapping[str, str] = _NO_HEADERS,
        request: bytes | None = None,
    ) -> None:
        super().__init__(books, origin_of(dialect or OTHER), _endpoint_for(dialect))
        self._saved_books = books
        self._request_body = request  # waits for the dialect
        self.response_head(status, headers)
        assert isinstance(self._response, ResponseReading)
        self.body = self._response
        if dialect:
            self._read_request(dialect)

    @property
    def dialect(self) -> Dialect:
        return self.body.dialect

    def feed_all(self, data: bytes) -> None:
        self.response_piece(data)
        while self.resume():
            pass

    def add(self, document: bytes) -> None:
        """One document, which needs no framing."""
        self.body.deliver([document])

    def note_stream(self) -> None:
        self.facts.streamed = True

    def explained(self, ending: Ending = Ending.COMPLETE, *, certain: bool = False) -> Generation:
        """Unless it is `certain` that this answers a generation, a body that cannot be read is no response."""
        facts = self.facts
        self.finish_reading(ending)
        if not (certain or facts.has_error_status or facts.failure or facts.has_document):
            raise NotAResponseError(self._why_unread())
        self.record_stops(ending)
        if generation := self._saved_books.take():
            return generation
        if facts.unfinished:
            raise NotAResponseError("this job has not finished. Fetch it again later")
        raise NotAResponseError(f"this {self.dialect.name} response generated nothing")

    def _change_dialect(self, dialect: Dialect) -> None:
        self.origin = origin_of(dialect)
        self._read_request(dialect)

    def _read_request(self, dialect: Dialect) -> None:
        request, self._request_body = self._request_body, None
        if request:
            with suppress(UnreadableError):
                dialect.read_request(self.facts, request)

    def _why_unread(self) -> str:
        if self.facts.fault in _FAULTS:
            return _FAULTS[self.facts.fault]
        if self.body.stranger:
            load_json(self.body.stranger)
            return NO_KNOWN_SHAPE
        if self.facts.streamed:
            return "the stream holds no event"
        return "the body is empty" if self.body.empty else NO_KNOWN_FRAMING


@lru_cache
def _endpoint_for(dialect: Dialect | None) -> Endpoint:
    return Endpoint(dialect or OTHER, Kind.GENERATION, trust=Trust.NAMED if dialect else Trust.SHARED)


@lru_cache
def origin_of(dialect: Dialect) -> Origin:
    """The provider is blank: many serve each dialect."""
    return Origin("", dialect.name, dialect.operation)
