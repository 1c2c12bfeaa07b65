"""Bodies of plain JSON: one document, one on each line, or an array that is written element by element."""

import re

from whystop.wire.decoding import is_json, is_stump
from whystop.wire.document import PADDING, Document
from whystop.wire.limits import ANSWERS, MAX_PARTS, Room
from whystop.wire.strings import StringScanner


def _up_to_brace(nesting: int) -> bytes:
    """Passes over whole strings, and whole objects that nest no deeper than `nesting`."""
    objects = rb"|\{%b\}" % _up_to_brace(nesting - 1) if nesting else b""
    return rb'(?>[^"{}]++|"[^"]*+"%b)*+' % objects


_REST_OF_STRING = re.compile(rb'[^"]*')
_BETWEEN_ELEMENTS = re.compile(rb'(?>[^"{\[\]]++|"[^"]*+")*+')
_INSIDE_ELEMENT = re.compile(_up_to_brace(4))


class WholeFramer:
    __slots__ = ("_document",)
    streams = cut = has_stray_text = False

    def __init__(self, room: Room) -> None:
        self._document = Document(room)

    def feed(self, data: bytes) -> list[bytes]:
        self._document.add(data)
        return []

    def close(self) -> list[bytes]:
        return [self._document.take()] if self._document.size else []


class LineFramer:
    """One document on each line. Unless `certain`, an incomplete first line makes the body one document."""

    __slots__ = ("_by_line", "_count", "_document", "cut")
    has_stray_text = False

    def __init__(self, room: Room = ANSWERS, *, certain: bool = False) -> None:
        self.cut = False
        self._document = Document(room)
        self._by_line: bool | None = certain or None
        self._count = 0

    @property
    def streams(self) -> bool:
        return self._count > 1

    def feed(self, data: bytes) -> list[bytes]:
        document = self._document
        if self._by_line is False or b"\n" not in data:
            document.add(data)
            return []
        lines = data.split(b"\n")
        rest = lines.pop()
        if document.size:
            document.add(lines[0])
            lines[0] = document.take()
        if self._by_line is None:
            self._by_line = lines[0].rstrip().endswith(b"}") and is_json(lines[0])
            if not self._by_line:
                document.add(b"\n".join([*lines, rest]))
                return []
        if rest:
            document.add(rest)
        lines = [line for line in lines if line and not line.isspace()]
        self._count += len(lines)
        return lines

    def close(self) -> list[bytes]:
        rest = self._document.take()
        if not rest or rest.isspace():
            return []
        documents = _lines_after_damage(rest) if self._by_line is False else [rest]
        self._count += len(documents)
        self.cut = bool(self._by_line) and is_stump(rest)
        return documents


def _lines_after_damage(body: bytes) -> list[bytes]:
    """A body whose first line is not JSON is one indented document, or lines of which the first is damaged."""
    if body[1:2] in b"\r\n" or body.count(b"\n") > MAX_PARTS or is_json(body):
        return [body]
    lines = [line for line in body.split(b"\n") if line and not line.isspace()]
    return lines if all(line[:1] == b"{" for line in lines[1:]) else [body]


class ArrayFramer:
    """The objects of a top-level array."""

    __slots__ = ("_depth", "_document", "_in_string", "_open_arrays", "_scanner", "has_stray_text")
    streams = True

    def __init__(self) -> None:
        self._document = Document()
        self._scanner = StringScanner()
        self.has_stray_text = False
        self._open_arrays = 0  # around the elements
        self._depth = 0  # of the objects within an element
        self._in_string = False

    @property
    def cut(self) -> bool:
        return self._depth > 0 or self._open_arrays > 0

    def feed(self, data: bytes) -> list[bytes]:
        data = self._scanner.respell(data)
        documents = []
        start = position = 0
        while position < len(data):
            pattern = _REST_OF_STRING if self._in_string else _INSIDE_ELEMENT if self._depth else _BETWEEN_ELEMENTS
            passed: re.Match[bytes] = pattern.match(data, position)  # type: ignore[assignment]  # each can match nothing
            if not self._depth and passed[0].strip(PADDING + b","):
                self.has_stray_text = True
            position = passed.end()
            mark = data[position : position + 1]
            if mark == b'"':
                self._in_string = not self._in_string
            elif mark == b"[":
                self._open_arrays += 1
            elif mark == b"]":
                self._open_arrays -= 1
            elif mark == b"{":
                start = start if self._depth else position
                self._depth += 1
            elif mark == b"}":
                self._depth -= 1
                if not self._depth:
                    self._document.add(data[start : position + 1])
                    documents.append(self._document.take())
            position += 1
        if self._depth:
            self._document.add(data[start:])
        return documents

    def close(self) -> list[bytes]:
        if not self._depth:
            return []
        self._document.add(self._scanner.close())
        return [self._document.take()]
