"""aiohttp's server, set up so that it changes nothing and logs no secret."""

import logging
from collections.abc import Awaitable, Callable
from typing import Any

from aiohttp import web
from aiohttp.abc import AbstractAccessLogger
from aiohttp.http import HttpProcessingError

MAX_HEADER_SIZE = 64 * 1024
MAX_HEADERS = 256
_READ_BUFFER = 32 * 1024  # aiohttp stops reading a body when it holds twice this

Handler = Callable[[web.BaseRequest], Awaitable[web.StreamResponse]]

_log = logging.getLogger(__name__)
# aiohttp takes a malformed request for an error of its own. We say in plain words what happened.
_server_log = logging.getLogger("aiohttp.server.whystop")
_server_log.addFilter(lambda record: not (record.exc_info and isinstance(record.exc_info[1], HttpProcessingError)))


class AlreadySent(web.StreamResponse):
    """Tells aiohttp what to do with the connection once we have written the response ourselves."""

    def __init__(self, *, keep_alive: bool) -> None:
        super().__init__()
        self._keeps_connection = keep_alive

    @property
    def keep_alive(self) -> bool:
        return self._keeps_connection

    async def prepare(self, request: web.BaseRequest) -> None:
        pass

    async def write_eof(self, data: bytes = b"") -> None:
        pass


def http_server(handler: Handler, on_malformed: Callable[[], None] | None = None) -> web.Server:
    """Calling the result gives the protocol for one connection."""
    access_log: dict[str, Any] = {"access_log": None}  # aiohttp's own prints query strings
    if on_malformed:
        access_log = {"access_log": _log, "access_log_class": _reporting_to(on_malformed)}
    return web.Server(
        handler,
        logger=_server_log,
        handler_cancellation=True,
        auto_decompress=False,
        read_bufsize=_READ_BUFFER,
        max_line_size=MAX_HEADER_SIZE,
        max_field_size=MAX_HEADER_SIZE,
        max_headers=MAX_HEADERS,
        **access_log,
    )


def _reporting_to(on_malformed: Callable[[], None]) -> type[AbstractAccessLogger]:
    """aiohttp answers a malformed request itself, and tells only its access log."""

    class MalformedRequests(AbstractAccessLogger):
        def log(self, request: web.BaseRequest, response: web.StreamResponse, time: float) -> None:
            if response.status == 400 and "x-whystop-error" not in response.headers:
                _log.warning("a request got a 400: it is not strict HTTP/1.1, or its headers are too large")
                on_malformed()

    return MalformedRequests
