"""A cassette of recorded calls, as VCR.py, Ruby's VCR and go-vcr write them, in YAML or JSON."""

import json
import re
from base64 import b64decode
from collections.abc import Iterator, Sized
from typing import Any

import msgspec
from yarl import URL

from whystop.dialects.base import Dialect
from whystop.saved.exchange import SavedExchange, read_archive
from whystop.saved.findings import Finding
from whystop.saved.response import NotAResponseError, SavedBooks, load_json

_IN_YAML = re.compile(rb"^(?:http_)?interactions:", re.MULTILINE)
_IN_JSON = re.compile(rb'\{\s*(?:"version":\s*\d+,\s*)?"(?:http_)?interactions":')
_MOST_GROWTH = 100  # aliases of aliases can make gigabytes of a few lines
_OPENING = 1024  # bytes, in which only a version or a comment can come first


class _Message(msgspec.Struct):
    body: Any = None
    content: Any = None  # VCR.py's earlier spelling for httpx
    parsed_body: Any = None  # pydantic-ai's
    headers: dict[str, Any] | None = None

    def data(self) -> bytes:
        if self.parsed_body is not None:
            return json.dumps(self.parsed_body, default=str).encode()
        body = self.body or self.content
        if isinstance(body, dict):
            body = b64decode(body["base64_string"]) if "base64_string" in body else body.get("string")
        return body if isinstance(body, bytes) else str(body or "").encode(errors="replace")


class _Request(_Message, kw_only=True):
    method: str
    uri: str = ""
    url: str = ""  # go-vcr's, as is `code`


class _Status(msgspec.Struct):
    code: int


class _Response(_Message):
    status: _Status | str | None = None
    status_code: int | None = None
    code: int | None = None


class _Interaction(msgspec.Struct):
    request: _Request
    response: _Response


def is_cassette(head: bytes) -> bool:
    return bool(_IN_JSON.match(head) or _IN_YAML.search(head, 0, _OPENING))


def read_cassette(text: bytes, dialect: Dialect | None, books: SavedBooks) -> Iterator[Finding]:
    cassettes = [load_json(text)] if _IN_JSON.match(text.lstrip()) else _load_yaml(text)
    if not all(isinstance(cassette, dict) for cassette in cassettes):
        raise NotAResponseError("this cassette is not a YAML mapping")
    interactions = []
    for cassette in cassettes:
        for key, entries in cassette.items():
            if str(key).startswith(("interactions", "http_interactions")) and isinstance(entries, list):
                interactions += entries
    return read_archive(interactions, _exchange_of, "interaction", dialect, books)


def _load_yaml(text: bytes) -> list[Any]:
    import yaml  # only cassettes pay for loading it

    # Cassettes that were joined repeat their key, and YAML would keep only the last.
    text = _IN_YAML.sub(lambda key: b"interactions at %d:" % key.start(), text)
    try:
        cassettes = list(yaml.load_all(text.decode(errors="replace"), yaml.CSafeLoader))
    except (yaml.YAMLError, ValueError) as error:  # its message quotes the file, which may hold a key
        mark = getattr(error, "problem_mark", None)
        raise NotAResponseError(
            f"this cassette is not plain YAML{f' at line {mark.line + 1}' if mark else ''}"
        ) from None
    if _is_larger_than(_MOST_GROWTH * len(text), cassettes):
        raise NotAResponseError("this cassette's YAML aliases make it too large to read")
    return cassettes


def _is_larger_than(size: int, value: object) -> bool:
    waiting = [value]
    while waiting and size >= 0:
        item = waiting.pop()
        if isinstance(item, dict):
            item = [*item, *item.values()]
        if isinstance(item, list | tuple | set):
            waiting += item
        size -= len(item) if isinstance(item, Sized) else 1
    return size < 0


def _exchange_of(entry: object) -> SavedExchange:
    interaction = msgspec.convert(entry, _Interaction, strict=False)
    request, response = interaction.request, interaction.response
    headers = {name: value for name, value in (response.headers or {}).items() if value}
    return SavedExchange(
        request.method.upper(),
        URL(request.uri or request.url),
        request.data(),
        response.status.code if isinstance(response.status, _Status) else response.status_code or response.code,
        {name: str(value[0] if isinstance(value, list) else value) for name, value in headers.items()},
        response.data(),
    )
