"""What one choice of a response said. Dialects report here, and judge nothing."""

from dataclasses import dataclass
from time import monotonic

from whystop.stops.failure import Failure
from whystop.stops.json_check import JsonCheck
from whystop.stops.transcript import Transcript
from whystop.wire.document import ABRIDGED

MAX_VALUE_LENGTH = 128
_MAX_VALUES = 16
_MAX_OPEN_CALLS = 64


class Pace:
    """When the output of a call came, over all of its choices."""

    __slots__ = ("first_output_at", "last_output_at", "longest_wait", "started_at")

    def __init__(self) -> None:
        self.started_at = self.last_output_at = monotonic()
        self.first_output_at: float | None = None
        self.longest_wait = 0.0

    def note_output(self) -> None:
        now = monotonic()
        if now - self.last_output_at > self.longest_wait:
            self.longest_wait = now - self.last_output_at
        self.last_output_at = now
        if self.first_output_at is None:
            self.first_output_at = now


@dataclass(slots=True, eq=False)
class Choice:
    _pace: Pace
    transcript: Transcript
    values: tuple[str, ...] = ()  # stop values, in order of arrival
    implied_value: str | None = None  # for an API that leaves its default value out
    native_value: str | None = None
    has_odd_value: bool = False  # a stop value that is neither text nor a number
    stop_string: str | None = None
    failure: Failure | None = None
    has_media: bool = False
    has_client_call: bool = False
    has_server_call: bool = False
    ends_in_client_call: bool = False
    refused: bool = False
    lost_text: bool = False  # some text or arguments were too long to keep
    _streams_text: bool = False
    _streams_reasoning: bool = False
    _calls: dict[object, JsonCheck] | None = None
    _latest_call: JsonCheck | None = None
    _bad_arguments: bool = False
    _unchecked_arguments: bool = False

    def stop(self, value: object) -> None:
        text = self._text_of(value)
        if text and text not in self.values:
            self.values = (*self.values[: _MAX_VALUES - 1], text)

    def native_stop(self, value: object) -> None:
        """The value that a router got from the provider behind it."""
        self.native_value = self._text_of(value) or self.native_value

    def _text_of(self, value: object) -> str | None:
        if type(value) in (str, int):
            return str(value)[:MAX_VALUE_LENGTH]
        self.has_odd_value |= bool(value)
        return None

    def text(self, fragment: str) -> None:
        self._pace.note_output()
        self._streams_text = True
        if fragment == ABRIDGED:
            self.lost_text = True
        if self.ends_in_client_call and not fragment.isspace():  # some servers pad a call with a line break
            self.ends_in_client_call = False
        if answer := self.transcript.open_answer:
            answer.add(fragment)
        else:
            self.transcript.add_text(fragment)

    def whole_message(self, text: str) -> None:
        """For APIs that may repeat at the end what they have streamed."""
        if text and not self._streams_text:
            self.transcript.end_message()
            self.text(text)
            self._streams_text = False
        elif text and not text.isspace():
            self.ends_in_client_call = False

    def reasoning(self, fragment: str = "") -> None:
        self._pace.note_output()
        self._streams_reasoning = True
        self.transcript.add_thought(fragment)

    def whole_reasoning(self, text: str) -> None:
        if text and not self._streams_reasoning:
            self.transcript.thought = None
            self.reasoning(text)
            self._streams_reasoning = False

    def media(self) -> None:
        """An image, a sound, or any other output that is neither text nor a call."""
        self._pace.note_output()
        self.has_media = True
        self.ends_in_client_call = False

    def refusal(self) -> None:
        self._pace.note_output()
        self.refused = True

    def server_call(self) -> None:
        """A tool that the provider runs, or its result. Any text after it is a new message."""
        self._pace.note_output()
        self.has_server_call = True
        self.ends_in_client_call = False
        self.transcript.end_message()

    def client_call(self, call: object = None, arguments: object = None) -> None:
        """A tool that the client must run. Its arguments are checked if they come as text, whole or in fragments."""
        self._pace.note_output()
        self.has_client_call = self.ends_in_client_call = True
        if arguments == ABRIDGED:
            self._check_of(call).give_up()
        elif arguments and isinstance(arguments, str):
            self._check_of(call).add(arguments.encode("utf-8", "replace"))

    def more_arguments(self, call: object, fragment: object) -> None:
        """For APIs in which the provider's own tools stream their input just as the client's do."""
        if self.ends_in_client_call:
            self.client_call(call, fragment)
        else:
            self._pace.note_output()

    def end_arguments(self, call: object) -> None:
        if self._calls and (check := self._calls.pop(call, None)):
            self._bad_arguments |= check.is_broken()
            self._unchecked_arguments |= check.gave_up

    def restart_arguments(self, call: object) -> None:
        """If the arguments so far are whole, what follows belongs to another call."""
        if self._calls and call in self._calls and not self._calls[call].is_broken():
            self.end_arguments(call)

    def _check_of(self, call: object) -> JsonCheck:
        calls = self._calls = self._calls or {}
        check = calls.get(call)
        if check is None:
            if len(calls) == _MAX_OPEN_CALLS:
                self.end_arguments(next(iter(calls)))
            check = calls[call] = JsonCheck()
        if check is not self._latest_call:
            if self._latest_call:
                self._latest_call.catch_up()  # so that only one call holds text
            self._latest_call = check
        return check

    def finish(self) -> None:
        """No more will come. The properties below are then final."""
        self.transcript.end_message()
        for call in list(self._calls or ()):
            self.end_arguments(call)

    @property
    def has_output(self) -> bool:
        """White space and reasoning are not output."""
        return bool(self.transcript.answer) or self.has_client_call or self.has_server_call or self.has_media

    @property
    def has_bad_arguments(self) -> bool:
        return self._bad_arguments

    @property
    def went_unchecked(self) -> bool:
        answer = self.transcript.answer
        return self.lost_text or self._unchecked_arguments or bool(answer and answer.json and answer.json.gave_up)
