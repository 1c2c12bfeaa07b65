"""What a dialect provides, and the pieces that most of them share."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from whystop.dialects.failures import openai_envelope
from whystop.stops.facts import Choice, Ending, Facts, Failure, is_count
from whystop.wire.decoding import Decoder, Shape
from whystop.wire.document import ABRIDGED

Reader = Callable[[Facts, bytes], None]  # notes what one JSON document says

_MAX_OPEN_TURNS = 256
_ORDERLY_CLOSES = (1000, 1001, 1005)


class Conversation:
    """A WebSocket that carries one generation after another. Subclasses read the messages."""

    def __init__(self, model: str | None, report: Callable[[Facts, Ending], None]) -> None:
        self.model = model
        self.max_tokens: int | None = None
        self.turns: dict[object, Facts] = {}  # those in progress, oldest first
        self.closed = False  # by either side: what is still on its way belongs to turns that are already recorded
        self._report = report

    def client_said(self, message: bytes) -> None:
        raise NotImplementedError

    def server_said(self, message: bytes) -> None:
        raise NotImplementedError

    def server_closed(self, code: int) -> None:
        self.end_all(Ending.COMPLETE if code in (1000, 1005) else Ending.BROKEN)

    def begin(self, key: object) -> Facts:
        if len(self.turns) == _MAX_OPEN_TURNS:
            oldest = next(iter(self.turns))
            self.turns[oldest].blind = True
            self.end(oldest)
        facts = self.turns[key] = Facts()
        facts.model, facts.max_tokens = self.model, self.max_tokens
        facts.status = 101
        facts.stream = facts.streamed = facts.has_document = True
        return facts

    def end(self, key: object, ending: Ending = Ending.COMPLETE) -> None:
        self._report(self.turns.pop(key), ending)

    def end_all(self, ending: Ending) -> None:
        for key in list(self.turns):
            self.end(key, ending)


def close_failure(code: int) -> Failure | None:
    return None if code in _ORDERLY_CLOSES else Failure((f"websocket_{code}",), 500 if code >= 1011 else None)


def paths(pattern: str) -> re.Pattern[str]:
    """Matches the end of a path, as prefixes vary. A group named `model` gives the model."""
    return re.compile(f"(?:{pattern})/?$")


def note_request(facts: Facts, model: str | None, stream: bool | None, max_tokens: int | None) -> None:
    """The path comes first: where it names the model or the framing, the server obeys it."""
    facts.model = facts.model or (model[:512] if model else None)
    if facts.stream is None:
        facts.stream = bool(stream)
    if is_count(max_tokens):
        facts.max_tokens = max_tokens


def note_call(choice: Choice, call: object, arguments: object) -> None:
    """A tool call that the client must run, with all or a fragment of its arguments."""
    choice.client_call()
    if arguments == ABRIDGED:
        choice.skip_arguments(call)
    elif arguments and isinstance(arguments, str):
        choice.add_arguments(call, arguments)


class _Request(Shape):
    model: str | None = None
    stream: bool | None = None
    max_tokens: int | None = None
    max_completion_tokens: int | None = None
    max_output_tokens: int | None = None
    n: int | None = None


_decode_request = Decoder(_Request).decode


def read_flat_request(facts: Facts, document: bytes) -> None:
    request = _decode_request(document)
    limit = request.max_completion_tokens or request.max_output_tokens or request.max_tokens
    note_request(facts, request.model, request.stream, limit)
    facts.choices_asked = request.n


@dataclass(frozen=True, eq=False)
class Dialect:
    name: str
    read: Reader | None = None
    posts: re.Pattern[str] | None = None  # paths that start a generation
    polls: re.Pattern[str] | None = None  # paths that show a background job
    sockets: re.Pattern[str] | None = None
    conversation: type[Conversation] | None = None
    read_request: Reader = read_flat_request
    read_headers: Callable[[Facts, Mapping[str, str]], None] | None = None
    error_envelope: Callable[[int, str, str], dict[str, Any]] = openai_envelope  # from status, code and message
    operation: str = "chat"  # in OpenTelemetry's GenAI conventions
