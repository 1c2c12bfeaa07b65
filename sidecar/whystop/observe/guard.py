"""The one guard between relaying and reading: no exception gets past it, and each is counted."""

from collections.abc import Mapping

from whystop.observe.books import Books
from whystop.observe.watch import Watch
from whystop.record import Origin, Request
from whystop.stops.facts import Ending


class Unwatched:
    """An exchange for which no watch could be made. Its request is still counted."""

    __slots__ = ("_books", "_origin", "_status")

    def __init__(self, books: Books, origin: Origin) -> None:
        self._books = books
        self._origin = origin
        self._status: int | None = None

    @property
    def between_turns(self) -> bool:
        return False

    def request_piece(self, data: bytes) -> bool:
        return False

    def request_end(self) -> bool:
        return False

    def response_head(self, status: int, headers: Mapping[str, str]) -> None:
        self._status = status

    def response_piece(self, data: bytes) -> bool:
        return False

    def resume(self) -> bool:
        return False

    def end(self, ending: Ending, cause: str | None) -> None:
        try:
            self._books.recorder.request(Request(self._origin, None, False, self._status))
        except Exception:
            self._books.note_bug(self._origin.dialect)


class Guard(Unwatched):
    """Each method has its own `try`, which costs nothing, where a shared wrapper would cost a call for each piece."""

    __slots__ = ("_open", "_watch")

    def __init__(self, books: Books, watch: Watch, open_guards: "set[Guard]") -> None:
        super().__init__(books, watch.origin)
        self._watch = watch
        self._open = open_guards
        open_guards.add(self)

    @property
    def between_turns(self) -> bool:
        try:
            return self._watch.between_turns
        except Exception:
            return self._survive()

    def request_piece(self, data: bytes) -> bool:
        try:
            return self._watch.request_piece(data)
        except Exception:
            return self._survive(request_only=True)

    def request_end(self) -> bool:
        try:
            return self._watch.request_end()
        except Exception:
            return self._survive(request_only=True)

    def response_head(self, status: int, headers: Mapping[str, str]) -> None:
        self._status = status
        try:
            self._watch.response_head(status, headers)
        except Exception:
            self._survive()

    def response_piece(self, data: bytes) -> bool:
        try:
            return self._watch.response_piece(data)
        except Exception:
            return self._survive()

    def resume(self) -> bool:
        try:
            return self._watch.resume()
        except Exception:
            return self._survive()

    def silent_calls(self, since: float) -> list[Request]:
        try:
            return list(self._watch.silent_calls(since))
        except Exception:
            self._books.note_bug(self._origin.dialect)
            return []

    def end(self, ending: Ending, cause: str | None) -> None:
        self._open.discard(self)
        try:
            self._watch.finish_reading(ending)
        except Exception:
            self._survive()
        try:
            self._watch.record_stops(ending, cause)
        except Exception:
            self._survive()
        try:
            self._watch.record_request()
        except Exception:
            self._survive()
            super().end(ending, cause)

    def _survive(self, *, request_only: bool = False) -> bool:
        self._books.note_bug(self._origin.dialect)
        try:
            self._watch.abandon(request_only=request_only)
        except Exception:
            self._books.note_bug(self._origin.dialect)
        return False
