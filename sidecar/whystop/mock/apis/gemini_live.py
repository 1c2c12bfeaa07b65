"""Gemini Live, in text."""

from collections.abc import Iterator
from dataclasses import replace
from typing import ClassVar

from whystop.mock.answer import Answer, Call, Failure, Json, RejectedError, Wishes, pieces, present
from whystop.mock.api import SocketApi, Stops
from whystop.mock.apis.gemini import google_error, usage_metadata
from whystop.mock.endings import UNMAPPED
from whystop.mock.fields import find
from whystop.mock.request import read_call

_ENDS_CLIENT_TURN = ("client_content.turn_complete", "realtime_input.text")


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
        if find(message, "tool_response"):
            return self.answer(replace(call, wishes=Wishes(has_result=True)), "normal")
        return call if find(message, *_ENDS_CLIENT_TURN) else None

    def opening(self, answer: Answer) -> Iterator[Json]:
        for piece in pieces(answer.ending.text):
            yield {"serverContent": {"modelTurn": {"role": "model", "parts": [{"text": piece}]}}}

    def closing(self, answer: Answer) -> Iterator[Json]:
        usage = {"usageMetadata": usage_metadata(answer, "responseTokenCount")}
        if answer.ending.arguments:
            # The turn stays open until the client sends the tool's result.
            call = {"id": answer.id, "name": answer.tool, "args": answer.parsed_arguments}
            yield {"toolCall": {"functionCalls": [call]}, **usage}
        elif answer.ending.name != "error":
            yield {
                "serverContent": {"interrupted" if answer.ending.name == "cancelled" else "generationComplete": True}
            }
            yield {"serverContent": present(turnComplete=True, turnCompleteReason=answer.stop), **usage}
