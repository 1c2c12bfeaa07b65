"""What saving does to the bytes of a response."""

import codecs
import json
import re
from collections.abc import Iterator
from itertools import chain

_CONTROL_BYTE = re.compile(rb"[\x00-\x08\x0e-\x1f]")
_INDENTED_FIELD = re.compile(rb"^([ \t]+)(?:data|event):", re.MULTILINE)


def is_aws_frames(head: bytes) -> bool:
    return head[:1] <= b"\x01" and b"\x0d:message-type" in head[:512]


def is_compressed(head: bytes) -> bool:
    """A Content-Encoding header cannot say, since clients keep it after they have decoded the body."""
    return bool(_CONTROL_BYTE.search(head, 0, 512)) and not is_aws_frames(head)


def as_utf8(chunks: Iterator[bytes]) -> Iterator[bytes]:
    head = next(chunks, b"")
    chunks = chain([head], chunks)
    encoding = json.detect_encoding(head)
    if encoding == "utf-8" or is_aws_frames(head):
        return chunks
    return (text.encode() for text in codecs.iterdecode(chunks, encoding, "replace"))


def dedented(chunks: Iterator[bytes]) -> Iterator[bytes]:
    """Server-sent events as they were before being pasted into an indented block."""
    head = next(chunks, b"")
    chunks = chain([head], chunks)
    if field := _INDENTED_FIELD.search(head, 0, 4096):
        return iter([re.sub(rb"(?m)^(?:[ \t]+(?=\r?$)|%s)" % field[1], b"", b"".join(chunks))])
    return chunks
