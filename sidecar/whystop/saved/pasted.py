"""What people copy from a terminal: an SDK's exception, or a printed object."""

import ast
import json
import re
from collections.abc import Iterable, Iterator

from whystop.dialects.base import Dialect
from whystop.saved.findings import Finding, Problem, concluded
from whystop.saved.response import SavedBooks, SavedResponse

PRINTED_OBJECT = (
    "this is a printed object, not JSON. Save response.model_dump_json() or json.dumps(response) instead, "
    "or JSON.stringify(response) in JavaScript"
)
# As OpenAI's, Anthropic's and Google's SDKs word it, in Python and JavaScript, and then as boto3 does.
_ERROR = re.compile(
    rb"Error(?: code)?: (?P<status>[45]\d\d)(?: -| [A-Z_]+\.)?(?: (?P<body>.*)|\r?$)"
    rb"|An error occurred \((?P<type>\w{1,64})\) when calling the \w+ operation[^:\n]{0,32}: (?P<message>.*)",
    re.MULTILINE,
)
_AFTER_A_TRACEBACK = re.compile(rb'[\w.]*(?:Error|Exception|Timeout)(?::|$)|\{"|data:')
_MOST_LINES = 200  # of one indented body
_TRACEBACK = re.compile(rb"Traceback \(|During handling of|The above exception|File \"|at ")
_PRINTED = re.compile(rb"\[?(?:\w+\(\s*)?\w+=['\"\[\w]|\[?\{\s*(?:'\w+'|\w+): ")


def is_printed_object(head: bytes) -> bool:
    return _PRINTED.match(head) is not None


def is_pasted_error(head: bytes) -> bool:
    return not head.startswith((b"{", b'[{"')) and _ERROR.search(head) is not None


def read_pasted_errors(
    lines: Iterable[tuple[str, bytes]], dialect: Dialect | None, books: SavedBooks
) -> Iterator[Finding]:
    in_a_traceback = False
    for place, line in _with_bodies_joined(lines):
        if error := _ERROR.search(line):
            response = SavedResponse(books, dialect, int(error["status"]) if error["status"] else None)
            response.feed_all(_body_of(error))
            yield concluded(place, response)
            in_a_traceback = False
        elif _TRACEBACK.match(line):
            in_a_traceback = True
        elif not in_a_traceback or _AFTER_A_TRACEBACK.match(line):
            yield Problem(place, "this line is neither an SDK's error nor part of its traceback")
            in_a_traceback = False


def _with_bodies_joined(lines: Iterable[tuple[str, bytes]]) -> Iterator[tuple[str, bytes]]:
    """An error whose line ends in an open brace goes on until that closes."""
    held: list[tuple[str, bytes]] = []
    depth = 0
    for place, line in lines:
        is_an_error = _ERROR.search(line) is not None
        if is_an_error or len(held) == _MOST_LINES:
            yield from held  # it never closed
            held, depth = [], 0
        if not (held or (is_an_error and line.endswith(b"{"))):
            yield place, line
            continue
        held.append((place, line))
        depth += line.count(b"{") - line.count(b"}")
        if depth <= 0:
            yield held[0][0], b"".join(part for _, part in held)
            held, depth = [], 0
    yield from held


def _body_of(error: re.Match[bytes]) -> bytes:
    if error["status"]:
        return _as_json(error["body"] or b"")
    return json.dumps({"error": {name: error[name].decode(errors="replace") for name in ("type", "message")}}).encode()


def _as_json(body: bytes) -> bytes:
    """Python's SDKs print the body as a dict. Anything else is JSON already, or a plain message."""
    is_python = body.startswith((b"{'", b"[{'"))
    try:
        return json.dumps(ast.literal_eval(body.decode(errors="replace"))).encode() if is_python else body
    except (ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
        return json.dumps({"error": body.decode(errors="replace")}).encode()
