"""Gemini Live: one turn at a time, with no ids."""

from sidecar.dialects.base import Conversation, Dialect, paths
from sidecar.dialects.failures import google_envelope
from sidecar.dialects.gemini import Camel, Content, Request, Usage, read_content, read_usage
from sidecar.stops.facts import Facts, Failure, is_count
from sidecar.wire.decoding import Decoder, Shape

_TURN = None  # the key of the only turn
_DEFAULT_REASON = "turn_complete_reason_unspecified"  # protobuf JSON leaves a default out
_ORDERLY_CLOSES = (1000, 1001, 1005)


class _ClientContent(Shape):
    turnComplete: bool | None = None
    turn_complete: bool | None = None


class _RealtimeInput(Shape):
    text: str | None = None
    activityEnd: Shape | None = None
    activity_end: Shape | None = None


class _ClientMessage(Shape):
    setup: Request | None = None
    clientContent: _ClientContent | None = None
    client_content: _ClientContent | None = None
    realtimeInput: _RealtimeInput | None = None
    realtime_input: _RealtimeInput | None = None
    toolResponse: Shape | None = None
    tool_response: Shape | None = None


class _Transcription(Shape):
    text: str | None = None


class _ServerContent(Camel):
    model_turn: Content | None = None
    output_transcription: _Transcription | None = None
    interrupted: bool | None = None
    generation_complete: bool | None = None
    turn_complete: bool | None = None
    turn_complete_reason: str | int | None = None


class _ServerMessage(Camel):
    server_content: _ServerContent | None = None
    tool_call: Shape | None = None
    usage_metadata: Usage | None = None


_decode_client = Decoder(_ClientMessage).decode
_decode_server = Decoder(_ServerMessage).decode


class _Session(Conversation):
    _awaiting_setup = False

    def client_said(self, message: bytes) -> None:
        said = _decode_client(message)
        if said.setup:
            self.model = (said.setup.model or "").rpartition("/")[2][:512] or None
            self.max_tokens = said.setup.limit if is_count(said.setup.limit) else None
            self._awaiting_setup = True
        elif _asks_for_an_answer(said) and not self.turns:
            self.begin(_TURN)
        elif (said.toolResponse or said.tool_response) and self.turns and self._turn().choice().has_client_call:
            self.end(_TURN)  # the model stopped for these results, and what it says next is a new answer

    def server_said(self, message: bytes) -> None:
        self._awaiting_setup = False
        said = _decode_server(message)
        content = said.server_content or _ServerContent()
        if content.model_turn:
            read_content(self._turn().choice(), content.model_turn)
        if said.tool_call:
            choice = self._turn().choice()
            choice.client_call()
            choice.implied_value = _DEFAULT_REASON
        if content.turn_complete_reason:
            self._turn().choice().stop(content.turn_complete_reason)
        if not self.turns:  # the tail of a turn that is already recorded, or talk about the input
            return
        facts = self._turn()
        choice = facts.choice()
        if content.output_transcription and content.output_transcription.text:
            choice.output()
        if content.interrupted:
            choice.stop("interrupted")
        if said.usage_metadata:
            read_usage(facts, said.usage_metadata)
        if content.generation_complete or content.turn_complete:
            choice.implied_value = _DEFAULT_REASON
        if content.turn_complete:
            facts.closed = True
            self.end(_TURN)

    def server_closed(self, code: int) -> None:
        """A close code is this API's only way to report an error."""
        if code not in _ORDERLY_CLOSES and (self.turns or self._awaiting_setup):
            self._turn().fail(Failure((f"websocket_{code}",), 500 if code >= 1011 else None))
        super().server_closed(code)

    def _turn(self) -> Facts:
        if not self.turns:
            self.begin(_TURN).start_seen = False
        return self.turns[_TURN]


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
