"""Server-sent events, with the departures from the standard that providers make."""

import json

from whystop.wire.decoding import is_json, is_stump
from whystop.wire.document import PADDING, TOO_LARGE, Document

DONE = b"[DONE]"  # the closing marker of several APIs, in place of a document


class EventFramer:
    __slots__ = ("_after_cr", "_bare", "_data", "_failed", "_line", "_lines", "cut", "has_stray_text", "streams")

    def __init__(self) -> None:
        self.streams = False  # an HTML page comes here too, and is no stream
        self.cut = self.has_stray_text = False
        self._line = Document()  # unfinished
        self._after_cr = False
        self._data: bytes | None = None  # the event's only line so far
        self._lines: Document | None = None  # or all of them, when it has several
        self._bare = False
        self._failed = False

    def feed(self, data: bytes) -> list[bytes]:
        if self._after_cr:
            self._after_cr = False
            data = data.removeprefix(b"\n")
        if not data:
            return []
        lines = data.splitlines()
        rest = None
        if data[-1] != 0x0A:
            if data[-1] == 0x0D:
                self._after_cr = True
            else:
                rest = lines.pop()
        if self._line.size and lines:
            self._line.add(lines[0])
            lines[0] = self._line.take()
        if rest:
            self._line.add(rest)
        return self._read(lines)

    def close(self) -> list[bytes]:
        """Some servers leave out the last line breaks, so only an event that is not whole shows a cut."""
        last_line = self._line.take()
        had_stray_text = self.has_stray_text
        documents = self._read([last_line, b""])
        if documents:
            self.cut = self.streams and documents[-1] != DONE and is_stump(documents[-1])
        else:
            self.cut = self.streams and last_line.startswith((b"d", b"e"))  # the start of `data:` or `event:`
        if b"data:".startswith(last_line) or b"event:".startswith(last_line):
            self.has_stray_text = had_stray_text
        return documents

    def _read(self, lines: list[bytes]) -> list[bytes]:
        documents: list[bytes] = []
        for line in lines:
            if not line:
                if self._data and not self._failed:
                    documents.append(self._data)
                    self._data = None
                else:
                    self._finish(documents)
            elif line[:5] == b"data:":
                self.streams = True
                if self._data is None and self._lines is None:
                    self._data = line[5:].strip()
                else:
                    self._continue(line[5:].strip(), documents)
            elif line[:6] == b"event:":
                self.streams = True
                if self._bare or (self._data and is_json(self._data)):
                    self._finish(documents)
                elif self._data:
                    self._gather_lines()  # so that it is not parsed again at each such line
                self._failed = line[6:].strip() == b"error"
            else:
                self._read_unusual(line, documents)
        return documents

    def _read_unusual(self, line: bytes, documents: list[bytes]) -> None:
        if line[:1] == b":":
            self.streams = True
        elif line[:6] == b"error:":  # llama.cpp's own field
            self._finish(documents)
            self._data, self._failed = line[6:].strip(), True
        elif line == TOO_LARGE:
            self._finish(documents)
            documents.append(line)
        elif line[:1] == b"{":  # Gemini writes errors as indented JSON between events
            self._finish(documents)
            self._lines, self._bare = Document(), True
            self._lines.add(line)
        elif self._bare and self._lines:
            self._lines.add(line)
        elif line.strip(PADDING) and not line.startswith((b"id:", b"retry:")):
            self.has_stray_text = True

    def _continue(self, data: bytes, documents: list[bytes]) -> None:
        """A second data line: the event goes on, or the server leaves out blank lines."""
        if self._bare or (self._data and is_json(self._data)):
            self._finish(documents)
            self._data = data
            return
        self._gather_lines().add(b"\n" + data)

    def _gather_lines(self) -> Document:
        if self._lines is None:
            self._lines = Document()
            self._lines.add(self._data or b"")
            self._data = None
        return self._lines

    def _finish(self, documents: list[bytes]) -> None:
        document = self._lines.take() if self._lines else self._data
        if document:
            documents.append(document)
        if self._failed and document is not None:
            # The event's name may be all that marks it as an error.
            error = document if is_json(document) else json.dumps(document.decode(errors="replace") or True).encode()
            documents.append(b'{"error":%s}' % error)
        self._data = self._lines = None
        self._bare = self._failed = False
