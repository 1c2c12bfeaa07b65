"""OpenAI Responses, over HTTP and over a WebSocket."""

from collections.abc import Iterator
from typing import ClassVar

from whystop.mock.answer import Answer, Call, Failure, Json, RejectedError, present
from whystop.mock.api import BROKE_DOWN, BackgroundApi, SocketApi, Stops
from whystop.mock.apis.openai import PROMPT_ERRORS, OpenAiApi
from whystop.mock.apis.openai_items import close_items, items, open_items
from whystop.mock.endings import UNMAPPED
from whystop.mock.framing import sse
from whystop.mock.request import read_call

# Any other stop value is the reason of an incomplete response.
_STATUSES = ("completed", "failed", "cancelled", None)


class Responses(OpenAiApi, BackgroundApi):
    title = "OpenAI Responses"
    framing = sse("type")
    rejections = PROMPT_ERRORS
    only_unary = ("cancelled",)
    stops: ClassVar[Stops] = {
        **dict.fromkeys(("normal", "empty", "at-limit", "refused", "tool-call", "bad-arguments"), "completed"),
        **dict.fromkeys(("truncated", "truncated-tool-call", "all-reasoning"), "max_output_tokens"),
        "filtered": "content_filter",
        "cancelled": "cancelled",
        "error": "failed",
        "unmapped": UNMAPPED,
        "missing": None,
    }

    def unfinished(self, answer: Answer, status: str) -> Json:
        return {
            "id": f"resp_{answer.id}",
            "object": "response",
            "created_at": answer.created,
            "model": answer.call.model,
            "background": answer.call.background,
            "max_output_tokens": answer.call.limit,
            "parallel_tool_calls": True,
            "tool_choice": "auto",
            "tools": [],
            "output": [],
            "status": status,
            "error": None,
            "incomplete_details": None,
            "usage": None,
        }

    def whole(self, answer: Answer) -> Json:
        response = {**self.unfinished(answer, "incomplete"), "output": items(answer), "usage": _usage(answer)}
        if answer.stop in _STATUSES:
            response["status"] = answer.stop
        else:
            response["incomplete_details"] = {"reason": answer.stop}
        if answer.stop == "failed":
            response["error"] = {"code": "server_error", "message": BROKE_DOWN.message}
        return response

    def opening(self, answer: Answer) -> Iterator[Json]:
        for kind in ("response.created", "response.in_progress"):
            yield {"type": kind, "response": self.unfinished(answer, "in_progress")}
        yield from open_items(answer)

    def closing(self, answer: Answer) -> Iterator[Json]:
        yield from close_items(answer)
        response = self.whole(answer)
        yield {"type": f"response.{response['status'] or 'completed'}", "response": response}

    def events(self, answer: Answer) -> Iterator[Json]:
        for number, event in enumerate(super().events(answer)):
            yield event | present(sequence_number=number, stream_id=answer.call.lane)


class ResponsesSocket(Responses, SocketApi):
    def hear(self, session: Json, message: Json) -> Call:
        if message.get("type") != "response.create":
            raise RejectedError(Failure(400, "The mock takes only response.create events."))
        return read_call(message, stream=True)

    def error_event(self, failure: Failure) -> Json:
        return {"type": "error", "status": failure.status, **self.error(failure)}


def _usage(answer: Answer) -> Json:
    usage = answer.usage
    return {
        "input_tokens": usage.input,
        "input_tokens_details": {"cached_tokens": usage.cached},
        "output_tokens": usage.output,
        "output_tokens_details": {"reasoning_tokens": usage.reasoning},
        "total_tokens": usage.input + usage.output,
    }
