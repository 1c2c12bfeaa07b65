"""What `curl -i` prints: a head and a body for each response on the way."""

import re
from collections.abc import Iterator
from email.parser import HeaderParser

from whystop.dialects.base import Dialect
from whystop.saved.findings import STRAY_TEXT, Finding, Problem, concluded
from whystop.saved.response import SavedBooks, SavedResponse, headers_for

# A status line can follow a body with no line break. Inside a JSON string, a quote would come before the line's end.
_HEAD = re.compile(rb'HTTP/\d(?:\.\d)? (\d{3})(?: [^"\r\n]{0,128})?\r?\n((?>[^\r\n]++\r?(?:\n|\Z))*+)(?:\r?\n)?')
# What curl writes to stderr, which `2>&1` puts anywhere in the output. A row's last column is five wide.
_METER_TITLE = re.compile(rb" {0,8}% Total +% Received[ \w%]{0,80}\s{1,80}Dload +Upload[ \w]*(?:\r?\n)?")
_METER_ROW = re.compile(rb"\r?[ \d]{2}\d(?: +[\d.]+[kMGT]?){7}(?: +[-\d]+:[-\d]{2}:[-\d]{2}){3} [ \d.kMGT]{5}")


def has_progress_meter(head: bytes) -> bool:
    return _METER_TITLE.match(head) is not None


def without_progress_meter(output: bytes) -> bytes:
    return _METER_ROW.sub(b"", _METER_TITLE.sub(b"", output))


def is_curl_output(head: bytes) -> bool:
    return _HEAD.match(head) is not None


def read_curl_output(output: bytes, dialect: Dialect | None, books: SavedBooks) -> Iterator[Finding]:
    parts = _HEAD.split(output)
    responses = [
        (int(status), fields, body) for status, fields, body in zip(*[parts[n::3] for n in (1, 2, 3)], strict=True)
    ]
    answers = [response for response in responses[:-1] if _is_answer(*response)]
    for number, (status, fields, body) in enumerate([*answers, responses[-1]], 1):
        if status // 100 == 3:
            yield Problem(f"#{number}", f"the response is a redirect, HTTP {status}. Add -L to curl")
        else:
            headers = dict(HeaderParser().parsestr(fields.decode("latin-1")).items())
            response = SavedResponse(books, dialect, status, headers_for(body, headers))
            response.feed_all(body)
            yield concluded(f"#{number}", response)
            if response.facts.streamed and response.body.has_stray_text:
                yield Problem(f"#{number}", STRAY_TEXT)


def _is_answer(status: int, fields: bytes, body: bytes) -> bool:
    """100 Continue or its refusal, a proxy's answer to CONNECT, a challenge and a redirect lead to another head."""
    leads_on = status < 400 or status in (407, 417) or (status == 401 and b"www-authenticate:" in fields.lower())
    return status // 100 != 3 and (bool(body.strip()) or not leads_on)
