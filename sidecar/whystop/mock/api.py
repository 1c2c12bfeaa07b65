"""What a mocked API provides, and the choice of ending that they all share."""

import random
import secrets
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from typing import ClassVar

from whystop.mock.answer import Answer, Call, Failure, Json, RejectedError, make_up_usage
from whystop.mock.endings import ENDINGS, ending_of_model
from whystop.mock.fitting import fitted
from whystop.mock.framing import Framing

# An ending's name, and the raw stop value that the API sends for it.
Stops = Mapping[str, str | None]

BROKE_DOWN = Failure(500, "The model failed while generating.")
HTTP_ERRORS = {
    "rate-limited": Failure(429, "Rate limit reached."),
    "server-error": Failure(500, "The server had an error."),
    "overloaded": Failure(503, "The model is overloaded."),
    "quota-spent": Failure(429, "Your daily quota is spent."),
    "bad-key": Failure(401, "The API key is not valid."),
    "prompt-too-long": Failure(400, "The prompt is too long for the model's context window."),
}
_RATE_LIMITS = {"requests": 5000, "tokens": 2_000_000}


class Api(ABC):
    title: ClassVar[str]
    stops: ClassVar[Stops]
    rejections: ClassVar[Mapping[str, Failure]] = HTTP_ERRORS
    only_streamed: ClassVar[tuple[str, ...]] = ()
    only_unary: ClassVar[tuple[str, ...]] = ()
    request_id_header: ClassVar[str | None] = None
    rate_limit_header: ClassVar[str | None] = None

    @abstractmethod
    def opening(self, answer: Answer) -> Iterator[Json]:
        """The events up to the last piece of output."""

    @abstractmethod
    def closing(self, answer: Answer) -> Iterator[Json]:
        """The events that say how the answer ended."""

    @abstractmethod
    def error(self, failure: Failure) -> Json:
        """The body of an HTTP error."""

    def events(self, answer: Answer) -> Iterator[Json]:
        yield from self.opening(answer)
        if answer.ending.fault is None:
            yield from self.closing(answer)

    def headers(self, status: int) -> dict[str, str]:
        headers = {"retry-after": "1"} if status == 429 else {}
        if self.request_id_header:
            headers[self.request_id_header] = f"req_{secrets.token_hex(12)}"
        if self.rate_limit_header:
            for unit, limit in _RATE_LIMITS.items():
                remaining = 0 if status == 429 else int(limit * random.uniform(0.3, 1))
                headers[self.rate_limit_header.format(figure="limit", unit=unit)] = str(limit)
                headers[self.rate_limit_header.format(figure="remaining", unit=unit)] = str(remaining)
        return headers

    def endings(self, stream: bool) -> list[str]:
        faults = ("cut", "stall", "early-end" if stream else "unreadable")
        offered = {*self.stops, *self.rejections, *faults} - set(self.only_unary if stream else self.only_streamed)
        return [name for name, ending in ENDINGS.items() if (ending.like or name) in offered]

    def answer(self, call: Call, asked: str | None, default: str = "normal") -> Answer:
        """The answer with the ending asked for by header, or else by model name."""
        name = asked or ending_of_model(call.model) or default
        offered = self.endings(call.stream)
        if name not in offered:
            form = "streamed" if call.stream else "not streamed"
            problem = f"Unsupported parameter: {self.title} ({form}) has no ending {name!r}."
            raise RejectedError(Failure(400, f"{problem} Its endings: {', '.join(offered)}."))
        if name in self.rejections:
            raise RejectedError(self.rejections[name])
        if name == "normal" and call.wishes.forces_call and "tool-call" not in offered:
            raise RejectedError(Failure(400, f"{self.title} has no tools, so a call to one cannot be required."))
        ending = fitted(name, call, offered)
        return Answer(call, ending, self.stops.get(ending.like or ending.name), make_up_usage(call, ending))


class HttpApi(Api):
    framing: ClassVar[Framing]
    streams_by_default: ClassVar[bool] = False

    def framing_for(self, accept: str) -> Framing:
        return self.framing

    @abstractmethod
    def whole(self, answer: Answer) -> Json:
        """The body of a response that is not streamed."""


class BackgroundApi(HttpApi):
    @abstractmethod
    def unfinished(self, answer: Answer, status: str) -> Json:
        """A job that is queued, in progress or cancelled."""


class SocketApi(Api):
    binary_frames: ClassVar[bool] = False

    def greeting(self, session: Json) -> Iterator[Json]:
        """The events sent as soon as the socket opens."""
        return iter(())

    @abstractmethod
    def hear(self, session: Json, message: Json) -> Json | Answer | Call | None:
        """Take a client's message. Returns an event to reply with, an answer to play, or a call to answer."""

    @abstractmethod
    def error_event(self, failure: Failure) -> Json | None:
        """None if the API reports errors by closing the socket."""
