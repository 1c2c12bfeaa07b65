"""Plays exchanges to the observer as the relay would, with no network. The fuzzer and the tests share it."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

from yarl import URL

from whystop.config.attribution import Attribution
from whystop.config.routes import Route
from whystop.dialects.registry import DIALECTS
from whystop.observe.guard import Unwatched
from whystop.observe.observer import Observer
from whystop.record import Generation, Request, StoplessCall
from whystop.stops.facts import Ending
from whystop.stops.table import BUILT_IN, Table

_ROUTE = Route("playback", URL("http://127.0.0.1"))
_TIMES = ("duration_seconds", "first_output_seconds", "silence_seconds")


class Playback:
    """One process's worth of reading, and what it recorded."""

    def __init__(self, table: Table = BUILT_IN, route: Route = _ROUTE) -> None:
        self._route = route
        self.generations: list[Generation] = []
        self.stopless_calls: list[StoplessCall] = []
        self.requests: list[Request] = []
        self.faults: list[tuple[str, int]] = []
        self.observer = Observer(self, dict.fromkeys(DIALECTS, table), Attribution())

    def generation(self, generation: Generation) -> None:
        self.generations.append(generation)

    def stopless_call(self, call: StoplessCall) -> None:
        self.stopless_calls.append(call)

    def request(self, request: Request) -> None:
        self.requests.append(request)

    def reader_fault(self, dialect: str, fault: str, count: int) -> None:
        self.faults.append((fault, count))

    @property
    def records(self) -> list[dict[str, Any]]:
        """The log lines, without the times, which differ from run to run."""
        return [{k: v for k, v in each.fields().items() if k not in _TIMES} for each in self.generations]

    def call(
        self,
        path: str,
        request: bytes,
        pieces: Iterable[bytes],
        *,
        method: str = "POST",
        status: int = 200,
        request_headers: Mapping[str, str] | None = None,
        headers: Mapping[str, str] | None = None,
        ending: Ending = Ending.COMPLETE,
    ) -> None:
        watch = self.watch(method, path, request_headers)
        feed(watch, watch.request_piece, request)
        watch.request_end()
        watch.response_head(status, headers or {})
        for piece in pieces:
            feed(watch, watch.response_piece, piece)
        watch.end(ending, None)

    def converse(self, path: str, pieces: Iterable[tuple[bool, bytes]], ending: Ending = Ending.COMPLETE) -> None:
        """Each piece of the WebSocket comes with whether the client sent it."""
        watch = self.watch("GET", path, websocket=True)
        watch.request_end()
        watch.response_head(101, {})
        for from_client, piece in pieces:
            feed(watch, watch.request_piece if from_client else watch.response_piece, piece)
        watch.end(ending, None)

    def watch(
        self, method: str, path: str, headers: Mapping[str, str] | None = None, *, websocket: bool = False
    ) -> Unwatched:
        return self.observer.watch(self._route, method, path, headers or {}, websocket)


def feed(watch: Unwatched, take: Callable[[bytes], bool], piece: bytes) -> None:
    behind = take(piece)
    while behind:
        behind = watch.resume()


def in_pieces(data: bytes, size: int) -> list[bytes]:
    return [data[start : start + size] for start in range(0, len(data), size)]


def socket_frame(payload: bytes, first: int = 0x81, mask: bytes = b"") -> bytes:
    """A WebSocket frame. `first` is its first byte: by default, a whole text message."""
    size = len(payload)
    code, width = (size, 0) if size < 126 else (126, 2) if size < 2**16 else (127, 8)
    if mask:
        payload = bytes(byte ^ mask[position % 4] for position, byte in enumerate(payload))
    return bytes([first, code | 0x80 * bool(mask)]) + (size.to_bytes(width) if width else b"") + mask + payload
