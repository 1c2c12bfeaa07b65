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
# As OpenAI's, Anthropic's and Google's SDKs word it, in Python and JavaScript.
_ERROR = re.compile(rb"Error(?: code)?: ([45]\d\d)(?: -| [A-Z_]+\.)? (.*)")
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
    for place, line in lines:
        if error := _ERROR.search(line):
            response = SavedResponse(books, dialect, int(error[1]))
            response.feed_all(_as_json(error[2]))
            yield concluded(place, response)
            in_a_traceback = False
        elif _TRACEBACK.match(line):
            in_a_traceback = True
        elif not in_a_traceback:
            yield Problem(place, "this line is neither an SDK's error nor part of its traceback")


def _as_json(body: bytes) -> bytes:
    """Python's SDKs print the body as a dict. Anything else is JSON already, or a plain message."""
    try:
        return json.dumps(ast.literal_eval(body.decode(errors="replace"))).encode() if body[:2] == b"{'" else body
    except (ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
        return json.dumps({"error": body.decode(errors="replace")}).encode()
