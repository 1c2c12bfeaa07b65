"""A run of JSON documents: batch lines, whole responses, or the events of one stream after another."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain, pairwise

from whystop.dialects import anthropic, gemini, gemini_interactions, openai_chat, openai_responses
from whystop.dialects.base import Dialect, Part, Recognised
from whystop.dialects.registry import recognise
from whystop.saved.batch import parse_line, read_line
from whystop.saved.findings import Call, Finding, Problem, concluded
from whystop.saved.ollama_lines import NEW_STREAM, with_stream_starts
from whystop.saved.response import NO_KNOWN_SHAPE, NotAResponseError, SavedBooks, SavedResponse, load_json
from whystop.wire.decoding import is_json
from whystop.wire.limits import Fault, UnreadableError
from whystop.wire.sse import DONE

STUMP = b"<cut>"  # stands in for an event that was cut
# Streams that go on after an error or a stop value, to a closing event or until the id changes.
_OUTLAST_AN_ERROR = (openai_responses.RESPONSES, gemini_interactions.INTERACTIONS)
_OUTLAST_THE_STOP = (openai_chat.CHAT, anthropic.MESSAGES, *_OUTLAST_AN_ERROR)
_REPEATABLE = {"STOP", "FINISH_REASON_UNSPECIFIED"}  # Gemini may put these on every chunk


def read_documents(
    documents: Iterable[tuple[str, bytes]], dialect: Dialect | None, books: SavedBooks, *, in_array: bool = False
) -> Iterator[Finding]:
    """Each document comes with its place. A stream has the place of its first event."""
    run = _Run(dialect, books, in_array)
    for place, document in with_stream_starts(documents):
        if document is NEW_STREAM:
            yield from run.conclude()
        elif document == DONE:
            run.add_closing_marker()
        else:
            try:
                yield from run.add(place, document)
            except NotAResponseError as error:
                yield from run.skip(document)
                yield Problem(place, str(error))
    yield from run.conclude()


class _Run:
    """Holds the response that the next document may continue. Each method gives the calls that it ends."""

    def __init__(self, dialect: Dialect | None, books: SavedBooks, in_array: bool) -> None:
        self._dialect = dialect
        self._books = books
        self._in_array = in_array
        self._reading: SavedResponse | None = None
        self._start = ""

    def add(self, place: str, document: bytes) -> list[Finding]:
        if line := parse_line(document):
            call = Call(place, read_line(line, document, self._dialect, self._books), line.name)
            return [*self.conclude(), call]
        found = _recognise(document)
        if self._reading and _continues(self._reading, found, self._in_array, forced=bool(self._dialect)):
            self._reading.note_stream()
            self._reading.add(document)
            return []
        if not (found or self._dialect):
            raise NotAResponseError(NO_KNOWN_SHAPE)
        earlier = self.conclude()
        self._begin(place, document, found)
        return earlier if found and found.part is not Part.WHOLE else earlier + self.conclude()

    def add_closing_marker(self) -> None:
        if self._reading:
            self._reading.add(DONE)

    def skip(self, document: bytes) -> list[Finding]:
        """A stream goes on after a damaged event."""
        reading = self._reading
        if not (reading and reading.facts.streamed) or _ended(reading, self._in_array):
            return self.conclude()
        reading.body.skip(Fault.INVALID)
        reading.facts.ends_inside_an_event = self._in_array and not is_json(document)
        return []

    def conclude(self) -> list[Finding]:
        reading, self._reading = self._reading, None
        return [concluded(self._start, reading)] if reading else []

    def _begin(self, place: str, document: bytes, found: Recognised | None) -> None:
        reading = SavedResponse(self._books, self._dialect)
        self._start, self._reading = place, reading
        if found:
            reading.body.adopt(found)
        if self._in_array and reading.dialect is gemini.GENERATE:
            reading.note_stream()
        reading.add(document)


def read_events(documents: Iterable[bytes], dialect: Dialect | None, books: SavedBooks) -> Iterator[Finding]:
    """Server-sent events. As the proxy would read them as one call, only a clear sign begins another."""
    reading, number = SavedResponse(books, dialect), 1
    last_id, steady = None, False  # some servers give every chunk an id of its own
    for (document, found), (_, following) in pairwise(chain(_recognised(documents), [(b"", None)])):
        if document is STUMP:
            reading.facts.ends_inside_an_event = True
            continue
        if not found and reading.facts.closed and _is_no_event(document):
            yield Problem("", f"after the end of stream {number}: {NO_KNOWN_SHAPE}")
            continue
        new_id = False
        if found and found.response_id and found.part is not Part.TRAILER:
            if last_id not in (None, found.response_id):
                repeated = following is not None and following.response_id == found.response_id
                new_id = steady or repeated or _has_stopped(reading)
            last_id, steady = found.response_id, last_id == found.response_id
        if found and _begins_another(reading, found, new_id, forced=bool(dialect)):
            yield concluded(f"#{number}", reading)
            reading, number, last_id, steady = SavedResponse(books, dialect), number + 1, found.response_id, False
        is_all_of_it = found is not None and found.part is Part.WHOLE and not reading.facts.has_document
        reading.note_stream()
        reading.add(document)
        reading.facts.closed |= is_all_of_it and _has_stopped(reading)
    reading.note_stream()
    yield concluded(f"#{number}", reading)


def _recognised(documents: Iterable[bytes]) -> Iterator[tuple[bytes, Recognised | None]]:
    for event in documents:
        # An event that was cut runs into the first of the next stream.
        stump, _, last = event.rpartition(b"\n")
        for document in (STUMP, last) if stump and is_json(last) and not is_json(event) else (event,):
            found = None
            with suppress(UnreadableError):
                found = recognise(document)
            yield document, found


def _is_no_event(document: bytes) -> bool:
    """Any event says what type it is, as a ping does."""
    with suppress(NotAResponseError):
        body = load_json(document)
        return isinstance(body, dict) and "type" not in body
    return False


def _begins_another(reading: SavedResponse, found: Recognised, new_id: bool, *, forced: bool) -> bool:
    facts = reading.facts
    begun = facts.response_id or facts.has_begun or facts.failure or facts.block_reason or _has_stopped(reading)
    if not begun or found.part is Part.TRAILER:
        return False
    if found.part is Part.ERROR:
        return facts.closed and not facts.failure
    if found.part is Part.WHOLE:  # some servers end a stream with the whole answer
        return facts.closed
    return facts.closed or new_id or found.part is Part.OPENING or _is_foreign(reading, found, forced=forced)


def _recognise(document: bytes) -> Recognised | None:
    try:
        return recognise(document)
    except UnreadableError as error:
        is_object = isinstance(load_json(document), dict)
        raise NotAResponseError(f"the JSON is {'too large' if is_object else 'not an object'}") from error


def _continues(reading: SavedResponse, found: Recognised | None, in_array: bool, *, forced: bool) -> bool:
    facts = reading.facts
    if found is None:  # APIs add new kinds of event
        return facts.streamed and not _ended(reading, in_array)
    if found.part in (Part.WHOLE, Part.OPENING):
        return False
    if found.part is not Part.ERROR and _is_foreign(reading, found, forced=forced):
        return False
    if found.response_id and facts.response_id and found.response_id != facts.response_id:
        return False
    return found.part is Part.TRAILER or not _ended(reading, in_array)


def _is_foreign(reading: SavedResponse, found: Recognised, *, forced: bool) -> bool:
    """Whether the event is of another API or, where no id can say, of another model."""
    facts = reading.facts
    if found.dialect.read is not reading.dialect.read and not forced:
        return True
    return bool(found.model and not found.response_id and facts.response_model not in (None, found.model))


def _has_stopped(reading: SavedResponse) -> bool:
    choices = reading.facts.choices.values()
    return bool(choices) and all(choice.values for choice in choices)


def _ended(reading: SavedResponse, in_array: bool) -> bool:
    facts = reading.facts
    if facts.closed or facts.block_reason:
        return True
    if facts.failure:
        return not (facts.streamed and reading.dialect in _OUTLAST_AN_ERROR)
    if reading.dialect in _OUTLAST_THE_STOP or not _has_stopped(reading):
        return False
    if in_array and reading.dialect is gemini.GENERATE:
        return not (facts.response_id or any(_REPEATABLE.issuperset(c.values) for c in facts.choices.values()))
    return True
