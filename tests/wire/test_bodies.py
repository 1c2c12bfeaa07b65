"""Framing and content codings."""

import gzip
import zlib

import pytest

from tools.playback import in_pieces
from tools.samples import CODINGS
from whystop.mock.framing import aws_frame
from whystop.wire.body import Body
from whystop.wire.codings import decoder_for
from whystop.wire.limits import MB, STEP, Fault

A, B = b'{"a":1}', b'{"b":2}'
FRAME = aws_frame({":event-type": "e"}, A)


class Collector(Body):
    def __init__(self, coding=""):
        super().__init__(decoder_for(coding))
        self.found = []

    def read(self, document):
        self.found.append(document)

    def skip(self, fault):
        self.found.append(fault)


def documents(pieces, coding=""):
    body = Collector(coding)
    for piece in pieces:
        body.feed(piece)
    body.close()
    return body.found


FRAMINGS = {
    "sse": (b"data: %s\n\ndata:%s\n\n" % (A, B), [A, B]),
    "crlf": (b"data: %s\r\n\r\ndata: %s\r\n\r\n" % (A, B), [A, B]),
    "cr": (b"data: %s\r\rdata: %s\r\r" % (A, B), [A, B]),
    "bom, comment and other fields": (b"\xef\xbb\xbf: hi\nid: 1\nretry: 5\nevent: x\ndata: %s\n\n" % A, [A]),
    "no last blank line": (b"data: " + A, [A]),
    "no blank lines": (b"event: x\ndata: %s\nevent: y\ndata: %s\ndata: %s\n" % (A, B, A), [A, B, A]),
    "data on several lines": (b'data: {"a":\ndata: 1}\n\n', [b'{"a":\n1}']),
    "unicode separators": ('data: "\u2028\x85"\n\n'.encode(), ['"\u2028\x85"'.encode()]),
    "error by name alone": (b"event: error\ndata: oops\n\n", [b"oops", b'{"error":"oops"}']),
    "bare json": (b'data: %s\n\n{\n "b":2\n}\n' % A, [A, b'{ "b":2}']),
    "bare json before an event": (b": hi\n%s\nevent: x\ndata: %s\n\n" % (A, B), [A, B]),
    "lines after noise": (b"noise\n%s\n%s\n" % (A, B), [A, B]),
    "ndjson": (b"%s\n\n%s" % (A, B), [A, B]),
    "indented": (b'\n\n{\n"a":[\n{}\n]}', [b'{\n"a":[\n{}\n]}']),
    "one document on two lines": (b'{"a":\n{}}', [b'{"a":\n{}}']),
    "array": (rb'[{"a":"}\"\\"} , {"b":{}}]', [rb'{"a":"}\u0022\u005c"}', b'{"b":{}}']),
    "unfinished array": (b'[%s,{"b' % A, [A, b'{"b']),
    "frames": (FRAME * 2, [b'{"e":%s}' % A] * 2),
    "frame of unknown length": (FRAME + b"\0" * 20 + FRAME, [b'{"e":%s}' % A, Fault.INVALID]),
    "white space": (b" \r\n", []),
}


@pytest.mark.parametrize(("body", "expected"), FRAMINGS.values(), ids=FRAMINGS)
def test_framing_in_pieces_of_every_size(body, expected):
    for size in range(1, len(body) + 1):
        assert documents(in_pieces(body, size)) == expected, size


@pytest.mark.parametrize(
    ("coding", "body"),
    [
        ("deflate", zlib.compress(A, wbits=-15)),
        ("X-GZIP", gzip.compress(A[:3], mtime=0) + gzip.compress(A[3:], mtime=0)),
        ("zstd", CODINGS["zstd"](A[:3]) + CODINGS["zstd"](A[3:])),
    ],
    ids=["no zlib header", "gzip members", "zstd frames"],
)
def test_unusual_coding(coding, body):
    assert documents([body], coding) == documents(in_pieces(body, 1), coding) == [A]


def test_a_flushed_event_is_read_before_the_stream_ends():
    compressor, body = zlib.compressobj(wbits=31), Collector("gzip")
    body.feed(compressor.compress(b"data: %s\n\n" % A) + compressor.flush(zlib.Z_SYNC_FLUSH))
    assert body.found == [A]


@pytest.mark.parametrize("coding", CODINGS)
def test_a_large_piece_is_read_in_steps(coding):
    event = b"data: %s\n\n" % (b"1" * 1016)
    body = Collector(coding)
    assert body.feed(CODINGS[coding](event * (2 * MB // len(event))))
    assert len(body.found) * len(event) <= 3 * STEP
    body.close()
    assert len(body.found) * len(event) == 2 * MB


def test_a_flood_of_tiny_events_is_read_in_steps_and_in_order():
    numbers = [b"%d" % number for number in range(5000)]
    body = Collector()
    assert body.feed(b"".join(b"data:%s\n\n" % number for number in numbers))
    assert len(body.found) < 1000
    body.feed(b"data:last\n\n")
    body.close()
    assert body.found == [*numbers, b"last"]


def test_an_event_past_the_limit_is_dropped_and_the_next_is_read(monkeypatch):
    monkeypatch.setattr("whystop.wire.document.MAX_DOCUMENT", 2 * STEP)
    assert documents([b"data: [%s]\n\ndata: %s\n\n" % (b"1," * 2 * STEP, A)]) == [b"<too large>", A]


def test_a_body_that_inflates_past_the_limit_is_left(monkeypatch):
    monkeypatch.setattr("whystop.wire.codings.MAX_INFLATED", MB)
    assert documents([gzip.compress(b" " * 2 * MB + A)], "gzip") == [Fault.TOO_LARGE]
