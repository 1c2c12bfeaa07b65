"""OpenAI Realtime, in text."""

import secrets
from collections.abc import Iterator
from typing import ClassVar

from whystop.mock.answer import Answer, Call, Failure, Json, present
from whystop.mock.api import BROKE_DOWN, SocketApi, Stops
from whystop.mock.apis.openai import OpenAiApi
from whystop.mock.apis.openai_items import close_items, items, open_items
from whystop.mock.endings import UNMAPPED
from whystop.mock.fields import find
from whystop.mock.request import read_call

# Any other stop value is the reason of an incomplete response.
_STATUSES: Stops = {"completed": "completed", "failed": "failed", "turn_detected": "cancelled"}
_RESPONSE_SETTINGS = ("max_output_tokens", "tools", "tool_choice", "input")


class Realtime(OpenAiApi, SocketApi):
    title = "OpenAI Realtime"
    stops: ClassVar[Stops] = {
        **dict.fromkeys(("normal", "empty", "at-limit", "tool-call", "bad-arguments"), "completed"),
        **dict.fromkeys(("truncated", "truncated-tool-call"), "max_output_tokens"),
        "filtered": "content_filter",
        "cancelled": "turn_detected",
        "error": "failed",
        "unmapped": UNMAPPED,
    }

    def greeting(self, session: Json) -> Iterator[Json]:
        session.update(id=f"sess_{secrets.token_hex(12)}", type="realtime", max_output_tokens="inf")
        yield _identified({"type": "session.created", "session": session})

    def hear(self, session: Json, message: Json) -> Json | Call | None:
        match message.get("type"):
            case "session.update":
                session["max_output_tokens"] = (
                    find(message, "session.max_output_tokens") or session["max_output_tokens"]
                )
                session |= present(**{name: find(message, f"session.{name}") for name in ("tools", "tool_choice")})
                return _identified({"type": "session.updated", "session": present(**session | {"input": None})})
            case "conversation.item.create":
                session["input"] = message.get("item")
            case "response.create":
                own = present(**{name: find(message, f"response.{name}") for name in _RESPONSE_SETTINGS})
                call = read_call(session | own, stream=True)
                session.pop("input", None)
                return call
        return None

    def error_event(self, failure: Failure) -> Json:
        return _identified({"type": "error", **self.error(failure)})

    def opening(self, answer: Answer) -> Iterator[Json]:
        yield {"type": "response.created", "response": _started(answer)}
        yield from open_items(answer)

    def closing(self, answer: Answer) -> Iterator[Json]:
        yield from close_items(answer)
        status = _STATUSES.get(str(answer.stop), "incomplete")
        response = {**_started(answer), "status": status, "output": items(answer), "usage": _usage(answer)}
        if status == "failed":
            response["status_details"] = {"type": status, **self.error(BROKE_DOWN)}
        elif status != "completed":
            response["status_details"] = {"type": status, "reason": answer.stop}
        yield {"type": "response.done", "response": response}

    def events(self, answer: Answer) -> Iterator[Json]:
        for event in super().events(answer):
            yield _identified(event if "response" in event else {**event, "response_id": f"resp_{answer.id}"})


def _identified(event: Json) -> Json:
    return {**event, "event_id": f"event_{secrets.token_hex(8)}"}


def _started(answer: Answer) -> Json:
    return {
        "id": f"resp_{answer.id}",
        "object": "realtime.response",
        "status": "in_progress",
        "status_details": None,
        "max_output_tokens": answer.call.limit or "inf",
        "output": [],
        "usage": None,
    }


def _usage(answer: Answer) -> Json:
    usage = answer.usage
    return {
        "input_tokens": usage.input,
        "input_token_details": {"cached_tokens": usage.cached},
        "output_tokens": usage.output,
        "total_tokens": usage.input + usage.output,
    }
