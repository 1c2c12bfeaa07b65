"""The bytes of a log file, plain or gzipped -> its lines, in bounded memory."""

import zlib
from collections.abc import Iterator
from itertools import chain

from whystop.saved.encoding import as_utf8
from whystop.wire.codings import inflate

MAX_LINE = 1024 * 1024  # bytes; the rest of a longer line is dropped

_GZIP = b"\x1f\x8b"
_OTHER_ARCHIVES = {b"PK\x03\x04": "zip", b"BZh": "bzip2", b"\xfd7zXZ": "xz", b"\x28\xb5\x2f\xfd": "zstd"}


class BadFileError(Exception):
    pass


def lines_of(chunks: Iterator[bytes]) -> Iterator[bytes]:
    """Raises BadFileError after the lines that could be read."""
    unfinished = b""
    for chunk in as_utf8(_unpacked(chunks)):
        *lines, unfinished = (unfinished + chunk).split(b"\n")
        yield from lines
        unfinished = unfinished[:MAX_LINE]
    if unfinished:
        yield unfinished


def _unpacked(chunks: Iterator[bytes]) -> Iterator[bytes]:
    head = next(chunks, b"")
    for magic, name in _OTHER_ARCHIVES.items():
        if head.startswith(magic):
            raise BadFileError(f"it is packed with {name}. Unpack it first, or pipe it to `whystop report -`")
    chunks = chain([head], chunks)
    return _gunzipped(chunks) if head.startswith(_GZIP) else chunks


def _gunzipped(chunks: Iterator[bytes]) -> Iterator[bytes]:
    inflater = None
    try:
        for data in chunks:
            while data:
                if inflater is None or inflater.eof:  # `cat a.gz b.gz` is one gzip file
                    inflater = zlib.decompressobj(16 + zlib.MAX_WBITS)
                yield from inflate(inflater, data)
                data = inflater.unused_data
    except zlib.error:
        raise BadFileError("its gzip data is damaged, so the rest was not read") from None
    if inflater and not inflater.eof:
        raise BadFileError("its gzip data stops short, so its end is missing")
