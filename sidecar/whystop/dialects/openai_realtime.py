"""OpenAI Realtime: either side starts responses, and several can run at once."""

from itertools import count
from typing import NamedTuple

from whystop.dialects.base import Dialect, paths
from whystop.dialects.conversation import Conversation, close_failure
from whystop.dialects.failures import failure_of
from whystop.dialects.openai_responses import decode_event, read_event
from whystop.dialects.requests import Request, forces_a_call
from whystop.stops.facts import MAX_ID_LENGTH, Ending, Facts
from whystop.stops.failure import Failure
from whystop.wire.decoding import Decoder, Shape, is_filled

_INPUT_EVENTS = ("input_audio_buffer.append", "input_audio_buffer.commit", "conversation.item.create")
_BUSY = "conversation_already_has_active_response"


class _ClientEvent(Shape):
    type: str | None = None
    event_id: str | None = None
    response: Request | None = None  # overrules the session for one response


class _Asked(NamedTuple):
    """The key of a `response.create` until the server gives the response an id."""

    event_id: str | None
    serial: int
    offers_tools: bool | None = None  # where it overrules the session, as with the next
    forces_call: bool | None = None


_decode_client = Decoder(_ClientEvent).decode
_serial = count()


class _Session(Conversation):
    forces_call = False
    _served: str | None = None
    _accepted = False  # the server has done more than refuse the session
    _error: Failure | None = None  # the server's last event, if it was an error that is not yet recorded

    def client_said(self, message: bytes) -> None:
        event = _decode_client(message)
        if event.type in _INPUT_EVENTS:
            self.has_unanswered_input = True
        elif event.type == "input_audio_buffer.clear":
            self.has_unanswered_input = False
        elif event.type == "response.create":
            for key in self._asked():
                if self.turns[key].failure:  # no response followed the error, and the client is trying again
                    self._refuse(key)
            own = event.response or Request()
            key = _Asked(
                event.event_id and event.event_id[:MAX_ID_LENGTH],
                next(_serial),
                own.offers_tools() if own.tools else None,
                own.forces_call() if own.tool_choice else None,
            )
            self.begin(key).identify(None, self._served)
            self.has_unanswered_input = False

    def server_said(self, message: bytes) -> None:
        event = decode_event(message, self)
        if event.type == "error":
            self._read_error(event.error)
            return
        self._accepted, self._error = True, None
        if event.session:
            self._served = event.session.model or self._served
            self.offers_tools = is_filled(event.session.tools)
            self.forces_call = forces_a_call(event.session.tool_choice)
        key = (event.response.id or "") if event.response else event.response_id
        if key is None:
            return
        facts = self.turns.get(key) or (self._start(key) if event.response else None)
        if facts:
            facts.identify(None, self._served)
            read_event(facts, event, message)
            if facts.closed:
                self.end(key)

    def server_closed(self, code: int, reason: str) -> None:
        was_waiting = not self.turns and (self.has_unanswered_input or not self._accepted)
        if (failure := close_failure(code, reason)) and (self._error or was_waiting):
            self._fail_session(self._error or failure)
        super().server_closed(code, reason)

    def end_all(self, ending: Ending) -> None:
        if self._error and not self._accepted:
            self._fail_session(self._error)
        super().end_all(ending)

    def _asked(self) -> list[_Asked]:
        return [key for key in self.turns if isinstance(key, _Asked)]

    def _start(self, response_id: str) -> Facts:
        """Only now are the session's tools known, since the server confirms a change after the client has moved on."""
        asked = next(iter(self._asked()), _Asked(None, -1))
        if asked in self.turns:
            facts = self.turns[response_id] = self.turns.pop(asked)
            facts.failure = None  # the error was about another event
        else:
            facts = self.begin(response_id)
            self.has_unanswered_input = False
        facts.offers_tools = self.offers_tools if asked.offers_tools is None else asked.offers_tools
        facts.forces_call = facts.offers_tools and (
            self.forces_call if asked.forces_call is None else asked.forces_call
        )
        return facts

    def _read_error(self, error: object) -> None:
        """An error leaves every response running. One that names no event may refuse a request that still waits."""
        self._error = failure_of(error) or Failure()
        event_id = error.get("event_id") if isinstance(error, dict) else None
        if key := next((key for key in self._asked() if not event_id or key.event_id == event_id), None):
            self.turns[key].fail(self._error)
            if event_id or _BUSY in self._error.names:
                self._refuse(key)

    def _refuse(self, key: _Asked) -> None:
        self._accepted, self._error = True, None
        self.end(key)

    def _fail_session(self, failure: Failure) -> None:
        for facts in list(self.turns.values()) or [self.begin(None)]:
            facts.fail(failure)
        self._error = None


REALTIME = Dialect("openai_realtime", sockets=paths("/realtime"), conversation=_Session, operation="realtime_inference")
DIALECTS = (REALTIME,)
