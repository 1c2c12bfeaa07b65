"""Tells the format of a file from its first lines, and reads it."""

from collections.abc import Iterator
from itertools import chain, islice

from whystop.dialects.base import Dialect
from whystop.observe.books import Tables
from whystop.saved.cassette import is_cassette, read_cassette
from whystop.saved.curl import has_progress_meter, is_curl_output, read_curl_output, without_progress_meter
from whystop.saved.documents import STUMP, read_documents, read_events
from whystop.saved.encoding import as_utf8, dedented, is_aws_frames, is_compressed
from whystop.saved.findings import STRAY_TEXT, Call, Finding, Problem, concluded
from whystop.saved.har import is_har, read_har
from whystop.saved.log_lines import is_log_line
from whystop.saved.pasted import PRINTED_OBJECT, is_pasted_error, is_printed_object, read_pasted_errors
from whystop.saved.response import NO_KNOWN_FRAMING, NotAResponseError, SavedBooks, SavedResponse
from whystop.wire.document import PADDING, Document
from whystop.wire.json_framing import ArrayFramer
from whystop.wire.sse import EventFramer

_FIRST_LINES = 20
_LOG_PREFIX = 96  # bytes; further on in a line, an answer may quote a log


def read_file(chunks: Iterator[bytes], dialect: Dialect | None, tables: Tables) -> Iterator[Finding]:
    """Gives at least one finding. The first chunk must be large enough to show the format."""
    try:
        findings = _read(as_utf8(chunks), dialect, SavedBooks(tables))
        first = list(islice(findings, 2))
    except NotAResponseError as error:
        return iter([Problem("", str(error))])
    if len(first) == 1 and first[0].place in (":1", "#1"):
        first[0].place = ""
    return chain(first or [Problem("", "the file holds no response of an API that whystop knows")], findings)


def _read(chunks: Iterator[bytes], dialect: Dialect | None, books: SavedBooks) -> Iterator[Finding]:
    head = next(chunks, b"")
    chunks, head = chain([head], chunks), head.lstrip()
    lines = [line.rstrip() for line in head.split(b"\n", _FIRST_LINES)[:_FIRST_LINES]]
    if not head:
        raise NotAResponseError("the file is empty")
    if any(is_log_line(line[:_LOG_PREFIX]) for line in lines):
        raise NotAResponseError("this is whystop's own log. Read it with whystop report")
    if has_progress_meter(head):
        return _read(iter([without_progress_meter(b"".join(chunks))]), dialect, books)
    if is_curl_output(head):
        return _with_skipped_events(read_curl_output(b"".join(chunks), dialect, books))
    if is_har(head):
        return _with_skipped_events(read_har(b"".join(chunks), dialect, books))
    if is_cassette(head):
        return _with_skipped_events(read_cassette(b"".join(chunks), dialect, books))
    if is_aws_frames(head):
        return _with_skipped_events(_read_frames(chunks, dialect, books))
    if head.startswith(b":") or any(line.lstrip().startswith((b"data:", b"event:")) for line in lines):
        return _with_skipped_events(_read_events(dedented(chunks), dialect, books))
    if is_printed_object(head) and not is_pasted_error(lines[0]):
        raise NotAResponseError(PRINTED_OBJECT)
    if _is_one_on_each_line(lines):
        return read_documents(_lines(chunks), dialect, books)
    if is_pasted_error(head):
        return read_pasted_errors(_lines(chunks), dialect, books)
    if head.startswith((b"{", b"[")):
        return _read_objects(chunks, dialect, books, in_array=head.startswith(b"["))
    raise NotAResponseError(_why_unknown(head))


def _why_unknown(head: bytes) -> str:
    if is_compressed(head):
        return "the file is not text. If it is compressed, unpack it first"
    if head.startswith(b"<"):
        return "this is an HTML or XML page, perhaps from a gateway, and no response of a model"
    return NO_KNOWN_FRAMING


def _is_one_on_each_line(lines: list[bytes]) -> bool:
    """A damaged first line must not cost the others."""
    if not any(lines[1:]):
        return lines[0].startswith(b"{") and b"}{" not in lines[0]  # as `curl >>` leaves them
    indented = lines[0].endswith((b"{", b"[")) or lines[0].startswith(b"[{")
    return not indented and any(line.startswith(b"{") and line.endswith(b"}") for line in lines)


def _read_frames(chunks: Iterator[bytes], dialect: Dialect | None, books: SavedBooks) -> Iterator[Finding]:
    reading = SavedResponse(books, dialect)
    for chunk in chunks:
        reading.feed_all(chunk)
    yield concluded("", reading)


def _lines(chunks: Iterator[bytes]) -> Iterator[tuple[str, bytes]]:
    unfinished = Document()
    number = 0
    for chunk in chain(chunks, [b"\n"]):
        *lines, rest = chunk.split(b"\n")
        if lines:
            unfinished.add(lines[0])
            lines[0] = unfinished.take()
        unfinished.add(rest)
        for line in lines:
            number += 1
            if document := line.strip(PADDING):  # joining files leaves byte order marks between lines
                yield f":{number}", document


def _read_events(chunks: Iterator[bytes], dialect: Dialect | None, books: SavedBooks) -> Iterator[Finding]:
    framer = EventFramer()

    def events() -> Iterator[bytes]:
        for chunk in chunks:
            yield from framer.feed(chunk)
        last = framer.close()
        yield from [*last[:-1], STUMP] if framer.cut else last

    yield from read_events(events(), dialect, books)
    if framer.has_stray_text:
        yield Problem("", STRAY_TEXT)


def _read_objects(
    chunks: Iterator[bytes], dialect: Dialect | None, books: SavedBooks, *, in_array: bool
) -> Iterator[Finding]:
    """The framer goes by braces alone, so it also parts objects that simply follow one another."""
    framer = ArrayFramer()
    objects = ((f"#{number}", document) for number, document in enumerate(_framed(chunks, framer), 1))
    yield from read_documents(objects, dialect, books, in_array=in_array)
    if framer.has_stray_text:
        yield Problem("", STRAY_TEXT)


def _with_skipped_events(findings: Iterator[Finding]) -> Iterator[Finding]:
    """For the formats in which an event has no place of its own."""
    for finding in findings:
        yield finding
        if isinstance(finding, Call) and (skipped := finding.generation.skipped_events):
            yield Problem(finding.place, f"{skipped:,} of this call's events could not be read")


def _framed(chunks: Iterator[bytes], framer: ArrayFramer) -> Iterator[bytes]:
    for chunk in chunks:
        yield from framer.feed(chunk)
    yield from framer.close()
