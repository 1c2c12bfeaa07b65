"""An HTTP archive, as browsers and debugging proxies export it."""

import re
from base64 import b64decode
from collections.abc import Iterator
from contextlib import suppress

import msgspec
from msgspec.structs import replace
from yarl import URL

from whystop.config.routes import provider_of
from whystop.dialects import bedrock_invoke
from whystop.dialects.base import Dialect
from whystop.dialects.registry import Kind, identify
from whystop.record import Generation
from whystop.saved.findings import Call, Finding, Problem
from whystop.saved.response import NotAResponseError, Reading, Tables, load_json
from whystop.stops.facts import Ending
from whystop.wire.limits import UnreadableError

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


def read_har(archive: bytes, dialect: Dialect | None, tables: Tables) -> Iterator[Finding]:
    log = load_json(archive)["log"]
    entries = log.get("entries") if isinstance(log, dict) else None  # of two keys of one name, the last stands
    seen: set[str | None] = set()
    for number, entry in enumerate(entries if isinstance(entries, list) else (), 1):
        try:
            if generation := _read_entry(msgspec.convert(entry, _Entry, strict=False), dialect, tables, seen):
                seen.add(generation.response_id)
                yield Call(f"#{number}", generation)
        except NotAResponseError as error:
            yield Problem(f"#{number}", str(error))
        except (ValueError, msgspec.ValidationError) as error:
            # Other messages can quote the URL, and with it a key.
            cause = error if isinstance(error, msgspec.ValidationError) else "its URL or its base64 is malformed"
            yield Problem(f"#{number}", f"not a valid HAR entry: {cause}")


def _read_entry(entry: _Entry, dialect: Dialect | None, tables: Tables, seen: set[str | None]) -> Generation | None:
    """None for the rest of the traffic."""
    request, response, url = entry.request, entry.response, URL(entry.request.url)
    endpoint = identify(request.method, url.raw_path)
    certain = endpoint.kind is Kind.GENERATION
    # At other paths, only a body that shows a dialect counts.
    if not certain and not (200 <= response.status < 300 and (endpoint.kind is Kind.POLL or request.method == "POST")):
        return None
    body = response.content.data() if response.content else b""
    if certain and not body and 200 <= response.status < 300 and not response.network_error:
        raise NotAResponseError("the archive has no body for this call. Export it with content")

    status = response.status if response.status > 0 else None
    headers = {header.name: header.value for header in response.headers}

    def read_as(dialect: Dialect | None) -> tuple[Reading, Generation | None]:
        reading = Reading.for_body(body, dialect, status, headers)
        facts = reading.facts
        facts.model, facts.stream, facts.status = endpoint.model, endpoint.stream, status
        if certain and request.postData:
            with suppress(UnreadableError):
                reading.dialect.read_request(facts, request.postData.data())
        facts.model = facts.model or endpoint.deployment
        reading.feed_all(body)
        try:
            return reading, reading.conclude(tables, _ending_of(response), certain=certain)
        except NotAResponseError:
            return reading, None

    reading, generation = read_as((dialect or endpoint.dialect) if certain else None)
    # An application's own path can look like an API's. InvokeModel is meant to carry other dialects.
    doubtful = certain and not dialect and response.status < 300 and endpoint.dialect is not bedrock_invoke.INVOKE
    if doubtful and generation and not generation.stop.raw_reason:
        by_content, other = read_as(None)
        if by_content.dialect.read not in (None, reading.dialect.read):
            generation = other
    if not generation:
        return None
    facts = reading.facts
    if not certain and ((facts.response_id and facts.response_id in seen) or not (facts.choices or facts.block_reason)):
        return None  # a finished job, polled again, or an error from some other service
    return replace(generation, origin=replace(generation.origin, provider=provider_of(url)))


def _ending_of(response: _Response) -> Ending:
    if "ABORTED" in (response.network_error or ""):
        return Ending.CLIENT_LEFT
    return Ending.BROKEN if response.network_error or response.status <= 0 else Ending.COMPLETE
