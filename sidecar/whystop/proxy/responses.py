"""Parses an upstream's HTTP/1 response, with httptools. It does no I/O."""

import math
import re

import httptools
import msgspec
from multidict import CIMultiDict

MAX_HEAD_SIZE = 1024 * 1024

_BLANK_LINE = re.compile(rb"\n\r?\n")
_KEEP_ALIVE_TIMEOUT = re.compile(r"timeout=([0-9]+)")
_CONTENT_LENGTH = re.compile(rb"^content-length:(.*)\n", re.IGNORECASE | re.MULTILINE)


class InvalidResponseError(Exception):
    pass


class ResponseHead(msgspec.Struct, frozen=True):
    status: int
    reason: bytes
    fields: list[tuple[bytes, bytes]]  # as they came
    headers: CIMultiDict[str]
    keep_alive: bool

    @property
    def keep_alive_seconds(self) -> float:
        """How long the upstream says that it keeps an idle connection."""
        announced = "keep-alive" in self.headers and _KEEP_ALIVE_TIMEOUT.search(self.headers["keep-alive"])
        return float(announced[1]) if announced else math.inf

    @property
    def ends_at_close(self) -> bool:
        """Whether nothing but the end of the connection marks the end of the body."""
        if "content-length" in self.headers:
            return False
        return not self.headers.getall("transfer-encoding", [""])[-1].rstrip().lower().endswith("chunked")


class _Parsed:
    """Takes httptools' callbacks for one message."""

    __slots__ = ("complete", "fields", "on_body", "pieces", "reason")

    def __init__(self) -> None:
        self.reason = b""
        self.fields: list[tuple[bytes, bytes]] = []
        self.pieces: list[bytes] = []
        self.on_body = self.pieces.append  # a burst has a chunk for each event, so this call stays in C
        self.complete = False

    def on_message_begin(self) -> None:
        if self.complete:
            raise InvalidResponseError

    def on_status(self, reason: bytes) -> None:
        self.reason = reason

    def on_header(self, name: bytes, value: bytes) -> None:
        self.fields.append((name, value))

    def on_message_complete(self) -> None:
        self.complete = True


class ResponseParser:
    """Call `read_head` until it gives a final head, and from then on `read_body`."""

    __slots__ = ("_parsed", "_parser", "_size_without_body", "_unfinished_head", "complete", "malformed")

    def __init__(self) -> None:
        self.complete = False
        self.malformed = False  # the body's framing is broken, or something follows its end
        self._unfinished_head = bytearray()
        self._size_without_body = 0

    def read_head(self, data: bytes) -> tuple[ResponseHead | None, bytes]:
        """The head once it is whole, and the bytes that follow it. Raises InvalidResponseError."""
        held = self._unfinished_head
        searched = max(0, len(held) - 2)
        held += data if held else data.lstrip(b"\r\n")
        blank_line = _BLANK_LINE.search(held, searched)
        size = blank_line.end() if blank_line else len(held)
        if size > MAX_HEAD_SIZE or not b"HTTP/".startswith(held[:5]):
            raise InvalidResponseError
        if blank_line is None:
            return None, b""
        head, rest = bytes(held[:size]), data[len(data) - (len(held) - size) :]
        held.clear()
        try:
            return self._parse_head(head), rest
        except InvalidResponseError:
            return self._parse_head(_with_one_length(head)), rest

    def read_body(self, data: bytes) -> bytes:
        """The part of the body that `data` holds, up to any fault in its framing."""
        try:
            self._parser.feed_data(data)
        except httptools.HttpParserError:
            self.malformed = True
        self.complete, pieces = self._parsed.complete, self._parsed.pieces
        body = b"".join(pieces)
        pieces.clear()
        self._size_without_body = 0 if body else self._size_without_body + len(data)
        if self._size_without_body > MAX_HEAD_SIZE:  # trailers with no end, which httptools would gather
            self.malformed = True
        return body

    def _parse_head(self, head: bytes) -> ResponseHead:
        parsed = self._parsed = _Parsed()
        parser = self._parser = httptools.HttpResponseParser(parsed)
        # What clients commonly put up with.
        parser.set_dangerous_leniencies(
            lenient_headers=True, lenient_optional_cr_before_lf=True, lenient_spaces_after_chunk_size=True
        )
        try:
            parser.feed_data(head)
        except httptools.HttpParserUpgrade:
            pass
        except httptools.HttpParserError:
            raise InvalidResponseError from None
        fields, parsed.fields = parsed.fields, []
        headers = CIMultiDict([(name.decode("latin-1"), value.decode("latin-1")) for name, value in fields])
        closes = "connection" in headers and "close" in ",".join(headers.getall("connection")).lower()
        keep_alive = head.startswith(b"HTTP/1.1") and not closes
        return ResponseHead(parser.get_status_code(), parsed.reason, fields, headers, keep_alive)


def _with_one_length(head: bytes) -> bytes:
    """RFC 9110 lets us replace repeats of one Content-Length by a single one. httptools refuses them."""
    lengths = {length.strip() for value in _CONTENT_LENGTH.findall(head) for length in value.split(b",")}
    if len(lengths) != 1:
        raise InvalidResponseError
    status_line, _, fields = _CONTENT_LENGTH.sub(b"", head).partition(b"\n")
    return b"%b\nContent-Length: %b\r\n%b" % (status_line, lengths.pop(), fields)
