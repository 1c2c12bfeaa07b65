"""What the proxy asks of an observer. None of it may raise. A piece comes here after it has been relayed."""

from collections.abc import Mapping
from typing import Any, Protocol

from whystop.config.routes import Route
from whystop.stops.facts import Ending


class Watch(Protocol):
    """One exchange. A method that returns True leaves work for `resume`, which does one bounded step of it.

    Pieces come in the order in which they were relayed, also while work is left. `end` comes only when none is.
    """

    @property
    def between_turns(self) -> bool:
        """True for a WebSocket on which nothing is being generated."""

    def request_piece(self, data: bytes) -> bool: ...
    def request_end(self) -> bool: ...
    def response_head(self, status: int, headers: Mapping[str, str]) -> None: ...
    def response_piece(self, data: bytes) -> bool: ...
    def resume(self) -> bool: ...
    def end(self, ending: Ending, cause: str | None) -> None: ...


class Observer(Protocol):
    def watch(self, route: Route, method: str, target: str, headers: Mapping[str, str], websocket: bool) -> Watch: ...

    def error_body(self, method: str, target: str, status: int, code: str, message: str) -> dict[str, Any]:
        """An error of our own, in the caller's dialect."""
