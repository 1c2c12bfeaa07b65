"""Gemini Live: one turn at a time, with no ids."""

from typing import Any

from whystop.dialects.base import Dialect, paths
from whystop.dialects.conversation import Conversation, close_failure
from whystop.dialects.gemini import (
    Content,
    GenerateRequest,
    Usage,
    google_envelope,
    read_bill,
    read_content,
    read_usage,
)
from whystop.stops.bill import is_count
from whystop.stops.facts import MAX_ID_LENGTH, Ending, Facts
from whystop.wire.decoding import Camel, Decoder, Shape

_TURN = None  # the key of the only turn
_LATE_USAGE = "late usage"
_DEFAULT_REASON = "turn_complete_reason_unspecified"  # protobuf JSON leaves a default out


class _ClientContent(Shape):
    turnComplete: bool | None = None
    turn_complete: bool | None = None


class _RealtimeInput(Shape):
    text: str | None = None
    activityEnd: Shape | None = None
    activity_end: Shape | None = None


class _Scheduled(Shape):
    scheduling: Any = None


class _Result(_Scheduled):
    response: _Scheduled | None = None


class _ToolResponse(Shape):
    functionResponses: list[_Result] | None = None
    function_responses: list[_Result] | None = None


class _ClientMessage(Shape):
    setup: GenerateRequest | None = None
    clientContent: _ClientContent | None = None
    client_content: _ClientContent | None = None
    realtimeInput: _RealtimeInput | None = None
    realtime_input: _RealtimeInput | None = None
    toolResponse: _ToolResponse | None = None
    tool_response: _ToolResponse | None = None


class _Transcription(Shape):
    text: str | None = None


class _ServerContent(Camel):
    model_turn: Content | None = None
    output_transcription: _Transcription | None = None
    interrupted: bool | None = None
    generation_complete: bool | None = None
    turn_complete: bool | None = None
    turn_complete_reason: Any = None


class _ServerMessage(Camel):
    server_content: _ServerContent | None = None
    tool_call: Shape | None = None
    usage_metadata: Usage | None = None


_decode_client = Decoder(_ClientMessage).decode
_decode_server = Decoder(_ServerMessage).decode


class _Session(Conversation):
    _awaiting_setup = False
    _tool_turn_may_complete = False  # its turnComplete can cross the tool response
    _tool_turn_lacks_usage = False  # which that turnComplete then brings

    def client_said(self, message: bytes) -> None:
        said = _decode_client(message)
        if said.setup:
            self.model = (said.setup.model or "").rpartition("/")[2][:MAX_ID_LENGTH] or None
            self.max_tokens = limit if is_count(limit := said.setup.output_limit()) else None
            self.offers_tools = said.setup.offers_tools()
            self._awaiting_setup = True
            return
        results = said.toolResponse or said.tool_response
        self.has_unanswered_input |= not results
        if results and self.turns and self._turn().choice().has_client_call:
            # The model stopped for these results, and what it says next is a new answer.
            self._turn().choice().implied_value = _DEFAULT_REASON
            self._tool_turn_lacks_usage = self._turn().input_tokens is None
            self.end(_TURN)
            self._tool_turn_may_complete = True
        asks = _wakes_the_model(results) if results else _asks_for_an_answer(said)
        if asks and not (self.turns and self._turn().is_generation):
            self.begin(_TURN)

    def server_said(self, message: bytes) -> None:
        self._awaiting_setup = False
        said = _decode_server(message, self)
        content = said.server_content or _ServerContent()
        if content.model_turn:
            choice = self._turn().choice()
            read_content(choice, content.model_turn)
            if content.model_turn.parts:  # what looked like the end was not
                choice.implied_value = None
        if said.tool_call:
            choice = self._turn().choice()
            choice.client_call()
            self.has_unanswered_input = False
            choice.implied_value = _DEFAULT_REASON
        if content.turn_complete_reason:
            self._turn().choice().stop(content.turn_complete_reason)
        if content.turn_complete and said.usage_metadata and self._tool_turn_lacks_usage and not self._has_begun():
            self._count_apart(said.usage_metadata)
        if self.turns:
            self._read_progress(self._turn(), content, said.usage_metadata)
        if content.turn_complete:
            self.has_unanswered_input = self._tool_turn_may_complete = self._tool_turn_lacks_usage = False

    def _has_begun(self) -> bool:
        return bool(self.turns) and (self._turn().has_begun or bool(self._turn().choice().values))

    def _count_apart(self, usage: Usage) -> None:
        """Its turn is already recorded, so it can reach only the metrics."""
        facts = self.begin(_LATE_USAGE)
        facts.is_generation = False
        read_usage(facts, usage)
        read_bill(facts.bill, usage)
        self.end(_LATE_USAGE)

    def _read_progress(self, facts: Facts, content: _ServerContent, usage: Usage | None) -> None:
        choice = facts.choice()
        if content.output_transcription and content.output_transcription.text:
            choice.media()  # the words of its speech
        if content.interrupted:
            choice.stop("interrupted")
        begun = self._has_begun()
        if self._tool_turn_may_complete and not begun:
            if content.turn_complete:  # or the answer was empty, so it counts only if it goes on or fails
                facts.is_generation = False
            return
        facts.is_generation |= begun or bool(content.turn_complete)
        if usage:
            read_usage(facts, usage)
            read_bill(facts.bill, usage)
        if content.generation_complete or content.turn_complete:
            choice.implied_value = _DEFAULT_REASON
        if content.turn_complete:
            facts.closed = True
            self.end(_TURN)

    def server_closed(self, code: int, reason: str) -> None:
        """A close code is this API's only way to report an error."""
        if (failure := close_failure(code, reason)) and (
            self.turns or self._awaiting_setup or self.has_unanswered_input
        ):
            self._turn().fail(failure)
        super().server_closed(code, reason)

    def end(self, key: object, ending: Ending = Ending.COMPLETE) -> None:
        self.turns[key].is_generation |= ending is Ending.BROKEN
        super().end(key, ending)

    def _turn(self) -> Facts:
        if not self.turns:
            self.begin(_TURN).start_seen = False
        return self.turns[_TURN]


def _wakes_the_model(results: _ToolResponse) -> bool:
    """A non-blocking tool can ask for no answer, beside its result or inside it."""
    each = results.functionResponses or results.function_responses or [_Result()]
    return any("SILENT" not in (result.scheduling, result.response and result.response.scheduling) for result in each)


def _asks_for_an_answer(said: _ClientMessage) -> bool:
    if content := said.clientContent or said.client_content:
        return bool(content.turnComplete or content.turn_complete)
    live = said.realtimeInput or said.realtime_input
    return bool(live and (live.text or live.activityEnd or live.activity_end))


LIVE = Dialect(
    "gemini_live",
    sockets=paths(r"[./]BidiGenerateContent(?:Constrained)?"),
    conversation=_Session,
    error_envelope=google_envelope,
    operation="generate_content",
)
DIALECTS = (LIVE,)
