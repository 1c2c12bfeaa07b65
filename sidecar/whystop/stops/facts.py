"""What a response said, in terms that are the same for every API. Dialects write here and the rules read."""

from enum import Enum, auto
from time import monotonic
from typing import NamedTuple

from whystop.stops.arguments import Arguments
from whystop.text import clip

MAX_CHOICES = 1024
MAX_VALUE_LENGTH = 128
MAX_ID_LENGTH = 512
_MAX_VALUES = 16
_MAX_OPEN_CALLS = 64


class Ending(Enum):
    """How the exchange ended, whatever its body said."""

    COMPLETE = auto()
    BROKEN = auto()  # the upstream connection failed
    STALLED = auto()  # the upstream fell silent
    CLIENT_LEFT = auto()
    SHUTDOWN = auto()


class Failure(NamedTuple):
    """An error object, without its message."""

    names: tuple[str, ...] = ()  # the strings among its code, status and type
    status: int | None = None  # an HTTP status that it carries as a number


class Choice:
    # Defaults live on the class: a call sets few of them.
    values: tuple[str, ...] = ()  # stop values, in order of arrival
    implied_value: str | None = None  # for an API that leaves its default value out
    native_value: str | None = None
    stop_string: str | None = None
    failure: Failure | None = None
    first_output_at: float | None = None  # reasoning counts here
    has_output = False  # but not here
    has_client_call = False
    ends_in_client_call = False
    refused = False
    _calls: dict[object, Arguments] | None = None
    _bad_arguments = False

    def stop(self, value: str | int | None) -> None:
        if value is None or value == "":
            return
        value = clip(str(value), MAX_VALUE_LENGTH)
        if value not in self.values:
            self.values = (*self.values[: _MAX_VALUES - 1], value)

    def reasoning(self) -> None:
        if self.first_output_at is None:
            self.first_output_at = monotonic()

    def output(self) -> None:
        """Text, media, or a tool call that the server runs."""
        if self.first_output_at is None:
            self.first_output_at = monotonic()
        self.has_output = True
        self.ends_in_client_call = False

    def refusal(self) -> None:
        self.output()
        self.refused = True

    def client_call(self) -> None:
        self.output()
        self.has_client_call = self.ends_in_client_call = True

    def add_arguments(self, call: object, fragment: str) -> None:
        self._arguments(call).add(fragment)

    def skip_arguments(self, call: object) -> None:
        """A fragment went unread, so the rest says nothing about the whole."""
        self._arguments(call).stop_checking()

    def _arguments(self, call: object) -> Arguments:
        calls = self._calls = self._calls or {}
        if call not in calls:
            if len(calls) == _MAX_OPEN_CALLS:
                self.end_arguments(next(iter(calls)))
            calls[call] = Arguments()
        return calls[call]

    def end_arguments(self, call: object) -> None:
        if self._calls and (arguments := self._calls.pop(call, None)):
            self._bad_arguments |= arguments.broken()

    def restart_arguments(self, call: object) -> None:
        """If the arguments so far are whole, what follows belongs to another call."""
        if self._calls and call in self._calls and not self._calls[call].broken():
            del self._calls[call]

    def has_bad_arguments(self) -> bool:
        return self._bad_arguments or any(arguments.broken() for arguments in (self._calls or {}).values())


class Facts:
    # The request
    model: str | None = None
    stream: bool | None = None
    max_tokens: int | None = None
    choices_asked: int | None = None
    start_seen = True  # false for a turn that we first hear of by its output

    # The response
    status: int | None = None  # None until an upstream answers
    response_model: str | None = None
    response_id: str | None = None
    streamed = False
    closed = False  # the API's closing marker came
    failure: Failure | None = None
    block_reason: str | None = None  # the prompt was blocked
    guardrail = False
    refusal_category: str | None = None
    is_generation = True
    background: bool | None = None
    unfinished = False  # a job that is queued or running

    # Usage, as the provider counts it
    input_tokens: int | None = None
    output_tokens: int | None = None
    cache_read_tokens: int | None = None
    cache_write_tokens: int | None = None
    reasoning_tokens: int | None = None
    input_excludes_cache = False
    output_excludes_reasoning = False

    # The reading
    has_document = False
    skipped = 0
    fault: str | None = None
    blind = False  # we, not the provider, missed the end of the body

    def __init__(self) -> None:
        self.started_at = monotonic()
        self.choices: dict[int, Choice] = {}

    def choice(self, index: int = 0) -> Choice:
        choice = self.choices.get(index)
        if choice is None:
            if len(self.choices) == MAX_CHOICES:
                return next(reversed(self.choices.values()))
            choice = self.choices[index] = Choice()
        return choice

    def identify(self, response_id: str | None, model: str | None) -> None:
        """The first id and model that are not blank stand."""
        if response_id and self.response_id is None:
            self.response_id = clip(response_id, MAX_ID_LENGTH)
        if model and self.response_model is None:
            self.response_model = model[:512]

    def fail(self, failure: Failure | None) -> None:
        """The first failure that has a name stands."""
        if failure is not None and not (self.failure and self.failure.names):
            self.failure = failure if failure.names or not self.failure else self.failure

    def count(
        self,
        input_tokens: int | None,
        output_tokens: int | None,
        cache_read: int | None = None,
        cache_write: int | None = None,
        reasoning: int | None = None,
    ) -> None:
        """Later figures replace earlier ones, since providers send running totals."""
        if is_count(input_tokens):
            self.input_tokens = input_tokens
        if is_count(output_tokens):
            self.output_tokens = output_tokens
        if is_count(cache_read):
            self.cache_read_tokens = cache_read
        if is_count(cache_write):
            self.cache_write_tokens = cache_write
        if is_count(reasoning):
            self.reasoning_tokens = reasoning

    @property
    def is_stream(self) -> bool:
        """As asked or, if the request did not say, as answered."""
        return self.streamed if self.stream is None else self.stream

    @property
    def all_input_tokens(self) -> int | None:
        if self.input_tokens is None or not self.input_excludes_cache:
            return self.input_tokens
        return self.input_tokens + (self.cache_read_tokens or 0) + (self.cache_write_tokens or 0)

    @property
    def all_output_tokens(self) -> int | None:
        if self.output_excludes_reasoning and self.reasoning_tokens:
            return (self.output_tokens or 0) + self.reasoning_tokens
        return self.output_tokens

    @property
    def first_output_at(self) -> float | None:
        times = [choice.first_output_at for choice in self.choices.values() if choice.first_output_at]
        return min(times) if times and self.start_seen else None


def is_code(text: str) -> bool:
    """Some servers put their message where a code belongs."""
    return text.split(maxsplit=1) == [text]


def is_count(number: int | None) -> bool:
    return number is not None and 0 <= number < 10**12
