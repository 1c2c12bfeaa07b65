"""An HTTP archive, as browsers and debugging proxies export it."""

import re
from base64 import b64decode
from collections.abc import Iterator

import msgspec
from yarl import URL

from whystop.dialects.base import Dialect
from whystop.saved.exchange import SavedExchange, read_archive
from whystop.saved.findings import Finding
from whystop.saved.response import SavedBooks, load_json
from whystop.stops.facts import Ending

_OPENING = re.compile(rb'\{\s*"log"\s*:\s*\{')


class _Content(msgspec.Struct):
    text: str | None = None
    encoding: str | None = None

    def data(self) -> bytes:
        text = (self.text or "").encode(errors="replace")
        return b64decode(text) if self.encoding == "base64" else text


class _Header(msgspec.Struct):
    name: str
    value: str


class _Request(msgspec.Struct):
    method: str
    url: str
    postData: _Content | None = None


class _Response(msgspec.Struct):
    status: int  # 0 or less if none came
    headers: list[_Header] = []
    content: _Content | None = None
    network_error: str | None = msgspec.field(default=None, name="_error")  # Chrome's


class _Entry(msgspec.Struct):
    request: _Request
    response: _Response


def is_har(head: bytes) -> bool:
    return _OPENING.match(head) is not None


def read_har(archive: bytes, dialect: Dialect | None, books: SavedBooks) -> Iterator[Finding]:
    log = load_json(archive)["log"]
    entries = log.get("entries") if isinstance(log, dict) else None  # of two keys of one name, the last stands
    return read_archive(entries, _exchange_of, "HAR entry", dialect, books)


def _exchange_of(found: object) -> SavedExchange:
    entry = msgspec.convert(found, _Entry, strict=False)
    request, response = entry.request, entry.response
    return SavedExchange(
        request.method,
        URL(request.url),
        request.postData.data() if request.postData else b"",
        response.status if response.status > 0 else None,
        {header.name: header.value for header in response.headers},
        response.content.data() if response.content else b"",
        _ending_of(response),
    )


def _ending_of(response: _Response) -> Ending:
    if "ABORTED" in (response.network_error or ""):
        return Ending.CLIENT_LEFT
    return Ending.BROKEN if response.network_error or response.status <= 0 else Ending.COMPLETE
