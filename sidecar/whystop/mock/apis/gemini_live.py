"""Gemini Live, in text."""

from collections.abc import Iterator
from typing import ClassVar

from whystop.mock.answer import TOOL_NAME, Answer, Call, Failure, Json, RejectedError, pieces, present
from whystop.mock.api import SocketApi, Stops
from whystop.mock.apis.gemini import google_error, usage_metadata
from whystop.mock.endings import UNMAPPED
from whystop.mock.request import find, read_call

# Google's servers take either spelling of a field, and its SDKs send both.
_ENDS_CLIENT_TURN = (
    "clientContent.turnComplete",
    "client_content.turnComplete",
    "client_content.turn_complete",
    "realtimeInput.text",
    "realtime_input.text",
)
_TOOL_RESULT = ("toolResponse", "tool_response")


class Live(SocketApi):
    title = "Gemini Live"
    binary_frames = True
    stops: ClassVar[Stops] = {
        **dict.fromkeys(("normal", "empty", "at-limit", "tool-call", "cancelled", "error")),
        "malformed-call": "MALFORMED_FUNCTION_CALL",
        "refused": "RESPONSE_REJECTED",
        "filtered": "GENERATED_CONTENT_SAFETY",
        "prompt-blocked": "PROHIBITED_INPUT_CONTENT",
        "unmapped": UNMAPPED.upper(),
    }

    def error(self, failure: Failure) -> Json:
        return google_error(failure)

    def error_event(self, failure: Failure) -> None:
        return None

    def hear(self, session: Json, message: Json) -> Json | Answer | Call | None:
        if isinstance(setup := message.get("setup"), dict):
            session["call"] = read_call(setup, stream=True)
            return {"setupComplete": {}}
        if "call" not in session:
            raise RejectedError(Failure(400, "The first message must be a setup."))
        call: Call = session["call"]
        if find(message, *_TOOL_RESULT):
            return self.answer(call, "normal")
        return call if find(message, *_ENDS_CLIENT_TURN) else None

    def opening(self, answer: Answer) -> Iterator[Json]:
        for piece in pieces(answer.ending.text):
            yield {"serverContent": {"modelTurn": {"role": "model", "parts": [{"text": piece}]}}}

    def closing(self, answer: Answer) -> Iterator[Json]:
        usage = {"usageMetadata": usage_metadata(answer, "responseTokenCount")}
        if answer.ending.arguments:
            # The turn stays open until the client sends the tool's result.
            call = {"id": answer.id, "name": TOOL_NAME, "args": answer.parsed_arguments}
            yield {"toolCall": {"functionCalls": [call]}, **usage}
        elif answer.ending.name != "error":
            yield {
                "serverContent": {"interrupted" if answer.ending.name == "cancelled" else "generationComplete": True}
            }
            yield {"serverContent": present(turnComplete=True, turnCompleteReason=answer.stop), **usage}
