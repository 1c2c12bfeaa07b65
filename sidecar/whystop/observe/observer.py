"""What the proxy is handed: it gives a guarded watch for each exchange."""

from collections.abc import Mapping
from functools import lru_cache
from time import monotonic
from typing import Any
from urllib.parse import parse_qs

from msgspec.structs import replace

from whystop.config.attribution import Attribution
from whystop.config.routes import Route
from whystop.dialects.registry import DIALECTS, OTHER, Endpoint, Kind, Trust, identify
from whystop.observe.attributing import Attributor
from whystop.observe.books import Books, Recorder, Tables
from whystop.observe.guard import Guard, Unwatched
from whystop.observe.watch import Watch
from whystop.record import Origin, Request


class Observer:
    def __init__(self, recorder: Recorder, tables: Tables, attribution: Attribution) -> None:
        self._books = Books(recorder, tables)
        self._attributor = Attributor(attribution)
        self._shared_origin = lru_cache(maxsize=256)(self._origin_of)
        self._open: set[Guard] = set()

    def watch(self, route: Route, method: str, target: str, headers: Mapping[str, str], websocket: bool) -> Unwatched:
        books = self._books
        try:
            endpoint = _endpoint_of(route, method, target, websocket)
            origin = self._attributor.attribute(self._shared_origin(route, endpoint), headers)
            return Guard(books, Watch(books, origin, endpoint, headers.get("content-encoding")), self._open)
        except Exception:
            books.note_bug(OTHER.name)
            return Unwatched(books, Origin(route.provider, OTHER.name, labels=self._attributor.fixed_labels))

    def silent_calls(self, seconds: float) -> list[Request]:
        """The generations in progress that have had no output for this long."""
        since = monotonic() - seconds
        return [call for guard in self._open for call in guard.silent_calls(since)]

    def error_body(self, method: str, target: str, status: int, code: str, message: str) -> dict[str, Any]:
        try:
            path = target.partition("?")[0]
            endpoint = identify(method, path)
            if endpoint.kind is Kind.OTHER:
                endpoint = identify(method, path, websocket=True)
            return endpoint.dialect.error_envelope(status, code, message)
        except Exception:
            self._books.note_bug(OTHER.name)
            return {"error": {"message": message, "code": code}}

    def _origin_of(self, route: Route, endpoint: Endpoint) -> Origin:
        return Origin(
            route.provider,
            endpoint.dialect.name,
            endpoint.dialect.operation,
            route.url.host,
            route.url.port,
            self._attributor.fixed_labels,
            self._attributor.blank_tags,
            base_path=route.url.raw_path.rstrip("/") + endpoint.base_path,
            injected=route.injected,
        )


def _endpoint_of(route: Route, method: str, target: str, websocket: bool) -> Endpoint:
    if route.ignored:
        return Endpoint(OTHER, Kind.OTHER)
    path, _, query = target.partition("?")
    endpoint = identify(method, path, websocket=websocket)
    if route.dialect and method == "POST":
        is_the_routes = path.endswith(route.paths) if route.paths else endpoint.kind is Kind.OTHER
        if is_the_routes:
            return Endpoint(DIALECTS[route.dialect], Kind.GENERATION)
    if route.unnamed:  # a socket has no marks to go by
        return Endpoint(OTHER, Kind.OTHER) if websocket else replace(endpoint, trust=Trust.NONE)
    if endpoint.kind is Kind.SOCKET:
        parameters = parse_qs(query)
        return replace(endpoint, model=(parameters.get("model") or parameters.get("deployment") or [""])[0])
    return endpoint
