"""Has the mock answer some of a run's calls, to show whether the program copes with a bad ending."""

import re
from collections.abc import AsyncIterator, Iterable
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import replace
from typing import NamedTuple

from yarl import URL

from whystop.config.address import Address
from whystop.config.errors import UserError, require_one_of
from whystop.dialects.registry import Kind, identify
from whystop.mock.endings import ENDINGS
from whystop.mock.server import make_app, running
from whystop.proxy.routing import Destination

_SURE_PATHS = ("/chat/completions", "/v1/completions", "/v1/responses", "/v1/messages")
_CALLS = re.compile(r"([1-9][0-9]{0,8})(?:-([1-9][0-9]{0,8}))?")


class _Injection(NamedTuple):
    text: str
    ending: str
    calls: range


class Injector:
    def __init__(self, wanted: Iterable[str] = ()) -> None:
        """Each is ENDING@N or ENDING@N-M, or several with commas between. Raises UserError."""
        self._injections = [_parsed(text.strip()) for texts in wanted for text in texts.split(",")]
        self._mocks: dict[str, URL] = {}
        self._calls = 0
        self._unfit: set[str] = set()  # why the mock could not give an ending
        for position, first in enumerate(self._injections):
            for second in self._injections[position + 1 :]:
                if first.calls.start in second.calls or second.calls.start in first.calls:
                    raise UserError(f"--inject: {first.text} and {second.text} name the same call")

    @asynccontextmanager
    async def mocks(self) -> AsyncIterator[None]:
        async with AsyncExitStack() as stack:
            for ending in {injection.ending for injection in self._injections}:
                app = make_app(0, ending, always=True, on_unfit=self._unfit.add)
                mock = running(app, Address("127.0.0.1", 0), "--inject")
                self._mocks[ending] = URL(await stack.enter_async_context(mock))
            yield

    def divert(self, method: str, destination: Destination) -> tuple[Destination, URL] | None:
        """Give it every request, once. None if this one goes where it was going."""
        if not (self._injections and _is_a_call(method, destination)):
            return None
        self._calls += 1
        for injection in self._injections:
            if self._calls in injection.calls:
                route = replace(destination.route, injected=True)
                return Destination(route, destination.target), self._mocks[injection.ending]
        return None

    @property
    def failures(self) -> list[str]:
        """A program that never met the ending has not shown that it copes."""
        missed = [injection.text for injection in self._injections if injection.calls.start > self._calls]
        return [
            *(f"--inject {text} found no such call: the command made {self._calls:,}." for text in missed),
            *(f"--inject gave a call an error in place of its ending. {why}" for why in sorted(self._unfit)),
        ]


def _parsed(text: str) -> _Injection:
    ending, _, calls = text.partition("@")
    require_one_of(ending, ENDINGS, "--inject: unknown ending")
    numbers = _CALLS.fullmatch(calls)
    if not numbers or not (span := range(int(numbers[1]), int(numbers[2] or numbers[1]) + 1)):
        raise UserError(f"--inject: say which calls, counting from 1, as in {ending}@3 or {ending}@1-3")
    return _Injection(text, ending, span)


def _is_a_call(method: str, destination: Destination) -> bool:
    """An application's own `/api/chat` must not be answered, so on a host that nobody named the path has to be sure."""
    route, path = destination.route, destination.target.partition("?")[0]
    is_credible = not route.unnamed or path.endswith(_SURE_PATHS)
    return is_credible and not route.ignored and identify(method, path).kind is Kind.GENERATION
