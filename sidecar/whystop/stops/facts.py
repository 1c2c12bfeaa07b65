"""What a call asked and what came back, in terms that are the same for every API. Dialects write, the rules read."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from enum import Enum, auto

from whystop.stops.bill import MAX_COUNT, Bill
from whystop.stops.choice import Choice, Pace
from whystop.stops.failure import Failure
from whystop.stops.transcript import Transcript
from whystop.text import clip
from whystop.wire.limits import Fault

MAX_CHOICES = 1024
MAX_ID_LENGTH = 512


class Ending(Enum):
    """How the exchange ended, whatever its body said."""

    COMPLETE = auto()
    BROKEN = auto()  # the upstream connection failed
    STALLED = auto()  # the upstream fell silent
    CLIENT_LEFT = auto()
    SHUTDOWN = auto()


@dataclass(slots=True, eq=False)
class Facts:
    _call_markers: re.Pattern[bytes] | None = None
    pace: Pace = field(default_factory=Pace)
    bill: Bill = field(default_factory=Bill)
    choices: dict[int, Choice] = field(default_factory=dict)

    # The request
    has_request: bool = False  # false where only the response is known
    model: str | None = None
    stream: bool | None = None
    max_tokens: int | None = None
    choices_asked: int | None = None
    wants_json: bool = False  # and the answer must hold all of it, as no prefill began it
    offers_tools: bool = False
    forces_call: bool = False
    window: int | None = None  # the context size that it asks for
    measure_prompt: Callable[[], int | None] | None = None  # gives its bytes of text, where a server may cut it
    start_seen: bool = True  # false for a turn that we first hear of by its output

    # The response
    answered: bool = False  # an upstream did, even if a saved response no longer shows its status
    status: int | None = None
    response_model: str | None = None
    response_id: str | None = None
    streamed: bool = False
    closed: bool = False  # the API's closing marker came
    ends_inside_an_event: bool = False
    failure: Failure | None = None
    should_retry: bool | None = None  # as the provider says
    block_reason: str | None = None  # the prompt was blocked
    guardrail: bool = False
    refusal_category: str | None = None
    is_generation: bool = True
    background: bool | None = None
    created_at: float | None = None  # of a job, in Unix time
    unfinished: bool = False  # a job that is queued or running
    prompt_bytes: int | None = None  # known only for a server that cuts a long prompt without a word
    filled_the_window: bool = False  # as the server says

    # Usage, as the provider counts it
    input_tokens: int | None = None
    output_tokens: int | None = None
    cache_read_tokens: int | None = None
    cache_write_tokens: int | None = None
    reasoning_tokens: int | None = None
    input_excludes_cache: bool = False
    output_excludes_reasoning: bool = False
    counts_omit_charges: bool = False  # they cover only the answer, and the bill lists every run of a model

    # The reading
    has_document: bool = False
    skipped: int = 0  # events
    has_gaps: bool = False  # an event or a field went unread, so what seems to be missing may not be
    missed_the_end: bool = False  # we, not the provider, did
    fault: Fault | None = None

    def choice(self, index: int = 0) -> Choice:
        choice = self.choices.get(index)
        if choice is None:
            if len(self.choices) == MAX_CHOICES:
                return next(reversed(self.choices.values()))
            choice = self.choices[index] = self.new_choice()
        return choice

    def new_choice(self) -> Choice:
        return Choice(self.pace, Transcript(self.wants_json, self._call_markers if self.offers_tools else None))

    def identify(self, response_id: str | None, model: str | None) -> None:
        """The first id and model that are not blank stand."""
        if response_id and self.response_id is None:
            self.response_id = clip(response_id, MAX_ID_LENGTH)
        if model and self.response_model is None:
            self.response_model = model[:MAX_ID_LENGTH]

    def fail(self, failure: Failure | None) -> None:
        if failure is not None:
            self.failure = failure if self.failure is None else self.failure.joined_with(failure)

    def skip_event(self, fault: Fault, *, was_the_last: bool) -> None:
        self.skipped += 1
        self.fault = fault
        self.has_gaps = True
        self.missed_the_end = was_the_last or fault is not Fault.INVALID

    def skip_check(self) -> None:
        self.fault = self.fault or Fault.TOO_LARGE

    def lose_field(self) -> None:
        self.fault = self.fault or Fault.UNEXPECTED_TYPE
        self.has_gaps = True

    def count(
        self,
        input_tokens: int | None,
        output_tokens: int | None,
        cache_read: int | None = None,
        cache_write: int | None = None,
        reasoning: int | None = None,
    ) -> None:
        """Later figures replace earlier ones, since providers send running totals."""
        if input_tokens is not None and 0 <= input_tokens < MAX_COUNT:
            self.input_tokens = input_tokens
        if output_tokens is not None and 0 <= output_tokens < MAX_COUNT:
            self.output_tokens = output_tokens
        if cache_read is not None and 0 <= cache_read < MAX_COUNT:
            self.cache_read_tokens = cache_read
        if cache_write is not None and 0 <= cache_write < MAX_COUNT:
            self.cache_write_tokens = cache_write
        if reasoning is not None and 0 <= reasoning < MAX_COUNT:
            self.reasoning_tokens = reasoning

    @property
    def has_error_status(self) -> bool:
        return self.status is not None and self.status >= 400

    @property
    def has_begun(self) -> bool:
        """Whether any output or reasoning has come."""
        return self.pace.first_output_at is not None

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
