"""A run of JSON documents: batch lines, whole responses, or the events of one stream after another."""

from collections.abc import Iterable, Iterator

from sidecar.dialects import anthropic, gemini, gemini_interactions, openai_chat, openai_responses
from sidecar.dialects.base import Dialect
from sidecar.dialects.recognition import Part, Recognised, recognise
from sidecar.saved.batch import parse_line, read_line
from sidecar.saved.findings import Call, Finding, Problem, concluded
from sidecar.saved.response import NO_KNOWN_SHAPE, NotAResponseError, Reading, Tables, load_json
from sidecar.wire.limits import Fault, UnreadableError

# Streams that go on after an error or a stop value, to a closing event or until the id changes.
_OUTLAST_AN_ERROR = (openai_responses.RESPONSES, gemini_interactions.INTERACTIONS)
_OUTLAST_THE_STOP = (openai_chat.CHAT, anthropic.MESSAGES, *_OUTLAST_AN_ERROR)


def read_documents(
    documents: Iterable[tuple[str, bytes]], dialect: Dialect | None, tables: Tables, *, in_array: bool = False
) -> Iterator[Finding]:
    """Each document comes with its place. A stream has the place of its first event."""
    reading: Reading | None = None  # a response that the next document may continue
    start = ""
    for place, document in documents:
        finding: Finding | None = None
        try:
            line, document = parse_line(document)
            if line:
                finding = Call(place, read_line(line, document, dialect, tables), line.name)
            else:
                found = _recognise(document)
                if reading and _continues(reading, found, in_array, forced=bool(dialect)):
                    reading.note_stream()
                    reading.add(document)
                    continue
                if not (found or dialect):
                    raise NotAResponseError(NO_KNOWN_SHAPE)
        except NotAResponseError as error:
            finding = Problem(place, str(error))
            if reading and reading.facts.streamed and not _ended(reading, in_array):
                reading.skip(Fault.INVALID)
                yield finding
                continue
        if reading:
            yield concluded(start, reading, tables)
            reading = None
        if finding:
            yield finding
            continue
        start, reading = place, Reading(dialect)
        if found:
            reading.adopt(found)
        if in_array and reading.dialect is gemini.GENERATE:
            reading.note_stream()
        reading.add(document)
        if not found or found.part is Part.WHOLE:
            yield concluded(start, reading, tables)
            reading = None
    if reading:
        yield concluded(start, reading, tables)


def _recognise(document: bytes) -> Recognised | None:
    try:
        return recognise(document)
    except UnreadableError as error:
        is_object = isinstance(load_json(document), dict)
        raise NotAResponseError(f"the JSON is {'too large' if is_object else 'not an object'}") from error


def _continues(reading: Reading, found: Recognised | None, in_array: bool, *, forced: bool) -> bool:
    facts = reading.facts
    if found is None:  # APIs add new kinds of event
        return facts.streamed and not _ended(reading, in_array)
    if found.part in (Part.WHOLE, Part.OPENING):
        return False
    if found.part is not Part.ERROR and found.dialect.read is not reading.dialect.read and not forced:
        return False
    if found.response_id and facts.response_id and found.response_id != facts.response_id:
        return False
    return found.part is Part.TRAILER or not _ended(reading, in_array)


def _ended(reading: Reading, in_array: bool) -> bool:
    facts = reading.facts
    if facts.closed or facts.block_reason:
        return True
    if facts.failure:
        return not (facts.streamed and reading.dialect in _OUTLAST_AN_ERROR)
    if reading.dialect in _OUTLAST_THE_STOP or (in_array and reading.dialect is gemini.GENERATE):
        return False
    return all(choice.values for choice in facts.choices.values()) and bool(facts.choices)
