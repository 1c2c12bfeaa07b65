"""A saved request with its response, as an archive of traffic holds them."""

from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple

import msgspec
from msgspec.structs import replace
from yarl import URL

from whystop.config.routes import provider_of
from whystop.dialects import bedrock_invoke
from whystop.dialects.base import Dialect
from whystop.dialects.registry import Kind, Trust, identify
from whystop.observe.watch import Watch
from whystop.record import Generation, Origin
from whystop.saved.findings import Call, Finding, Problem
from whystop.saved.response import NotAResponseError, SavedBooks, headers_for
from whystop.stops.facts import Ending


class SavedExchange(NamedTuple):
    method: str
    url: URL
    request: bytes
    status: int | None  # None if no response came
    headers: Mapping[str, str]
    body: bytes
    ending: Ending = Ending.COMPLETE


def read_archive(
    entries: object,
    exchange_of: Callable[[object], SavedExchange],
    noun: str,
    dialect: Dialect | None,
    books: SavedBooks,
) -> Iterator[Finding]:
    """`noun` is what the format calls an entry."""
    for number, entry in enumerate(entries if isinstance(entries, list) else (), 1):
        try:
            if generation := _read_exchange(exchange_of(entry), dialect, books):
                yield Call(f"#{number}", generation)
        except NotAResponseError as error:
            yield Problem(f"#{number}", str(error))
        except (ValueError, TypeError, msgspec.ValidationError) as error:
            # Other messages can quote the URL, and with it a key.
            cause = error if isinstance(error, msgspec.ValidationError) else "its URL or its body is malformed"
            yield Problem(f"#{number}", f"not a valid {noun}: {cause}")


def _read_exchange(exchange: SavedExchange, dialect: Dialect | None, books: SavedBooks) -> Generation | None:
    """None for the rest of the traffic."""
    if exchange.status == 101 and identify("GET", exchange.url.raw_path, websocket=True).kind is Kind.SOCKET:
        raise NotAResponseError("the calls on a WebSocket cannot be read from an archive. Watch them with whystop run")
    endpoint = identify(exchange.method, exchange.url.raw_path)
    succeeded = exchange.status is not None and 200 <= exchange.status < 300
    is_at_an_api = endpoint.kind is not Kind.OTHER
    if endpoint.kind is Kind.GENERATION:
        if succeeded and not exchange.body and exchange.ending is Ending.COMPLETE:
            raise NotAResponseError("the archive has no body for this call. Export it with content")
        # An application's own path can look like an API's. InvokeModel is meant to carry other dialects.
        is_certain = dialect or endpoint.dialect is bedrock_invoke.INVOKE
        endpoint = replace(
            endpoint, dialect=dialect or endpoint.dialect, trust=Trust.CERTAIN if is_certain else Trust.SHARED
        )
    elif not is_at_an_api and succeeded and exchange.method == "POST":
        endpoint = replace(endpoint, kind=Kind.GENERATION, trust=Trust.SHARED)

    watch = Watch(books, Origin(provider_of(exchange.url), endpoint.dialect.name, endpoint.dialect.operation), endpoint)
    watch.request_piece(exchange.request)
    watch.request_end()
    if exchange.status is not None:
        watch.response_head(exchange.status, headers_for(exchange.body, exchange.headers))
        watch.response_piece(exchange.body)
    watch.finish_reading(exchange.ending)
    # At other paths, only an answer counts: an error may be that of any service.
    if is_at_an_api or watch.facts.choices or watch.facts.block_reason:
        watch.record_stops(exchange.ending)
    return books.take()
