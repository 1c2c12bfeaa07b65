"""llama.cpp's own completion API."""

from collections.abc import Iterator
from typing import ClassVar

from whystop.mock.answer import Answer, Failure, Json, pieces
from whystop.mock.api import BROKE_DOWN, HttpApi, Stops
from whystop.mock.endings import UNMAPPED
from whystop.mock.framing import sse

_ERROR_TYPES = {400: "invalid_request_error", 401: "authentication_error", 503: "unavailable_error"}


class Completion(HttpApi):
    title = "llama.cpp completion"
    framing = sse()
    only_streamed = ("error",)
    stops: ClassVar[Stops] = {
        **dict.fromkeys(("normal", "empty", "at-limit"), "eos"),
        **dict.fromkeys(("truncated", "context-full"), "limit"),
        "stop-sequence": "word",
        "unmapped": UNMAPPED,
        "error": None,
    }

    def error(self, failure: Failure) -> Json:
        kind = _ERROR_TYPES.get(failure.status, "server_error")
        return {"error": {"code": failure.status, "message": failure.message, "type": kind}}

    def whole(self, answer: Answer) -> Json:
        return _finished(answer, answer.ending.text)

    def opening(self, answer: Answer) -> Iterator[Json]:
        for count, piece in enumerate(pieces(answer.ending.text), 1):
            yield {"index": 0, "content": piece, "stop": False, "tokens_predicted": count}

    def closing(self, answer: Answer) -> Iterator[Json]:
        yield self.error(BROKE_DOWN) if answer.ending.name == "error" else _finished(answer, "")


def _finished(answer: Answer, content: str) -> Json:
    return {
        "index": 0,
        "content": content,
        "stop": True,
        "model": answer.call.model,
        "tokens_predicted": answer.usage.output,
        "tokens_evaluated": answer.usage.input,
        "truncated": answer.ending.name == "context-full",
        "stop_type": answer.stop,
        "stopping_word": answer.call.stop_string if answer.stop == "word" else "",
    }
