"""OpenAI Chat Completions and legacy Completions, with a few endings that only compatible servers have."""

from collections.abc import Iterator
from typing import ClassVar

from whystop.mock.answer import Answer, Json, pieces
from whystop.mock.api import BROKE_DOWN, HttpApi, Stops
from whystop.mock.apis.openai import PROMPT_ERRORS, OpenAiApi
from whystop.mock.endings import UNMAPPED
from whystop.mock.framing import sse


class Completions(OpenAiApi, HttpApi):
    title = "OpenAI Completions"
    framing = sse(closer=b"data: [DONE]\n\n")
    rejections = PROMPT_ERRORS
    stops: ClassVar[Stops] = {
        **dict.fromkeys(("normal", "empty", "at-limit", "stop-sequence"), "stop"),
        "truncated": "length",
        "filtered": "content_filter",
        "unmapped": UNMAPPED,
        "missing": None,
        "error": None,
    }
    id_prefix = "cmpl"
    whole_object = chunk_object = "text_completion"

    def whole(self, answer: Answer) -> Json:
        if answer.ending.name == "error":
            return self.error(BROKE_DOWN)
        choices = [self._stopped(answer, index, self._output(answer)) for index in range(answer.call.choices)]
        return {**self._document(answer, choices), "object": self.whole_object, "usage": _usage(answer)}

    def opening(self, answer: Answer) -> Iterator[Json]:
        for delta in self._deltas(answer):
            for index in range(answer.call.choices):
                yield self._document(answer, [{"index": index, **delta, "logprobs": None, "finish_reason": None}])

    def closing(self, answer: Answer) -> Iterator[Json]:
        if answer.ending.name == "error":
            yield self.error(BROKE_DOWN)
            return
        for index in range(answer.call.choices):
            yield self._document(answer, [self._stopped(answer, index, self._empty_delta())])
        if answer.call.include_usage:
            yield {**self._document(answer, []), "usage": _usage(answer)}

    def _output(self, answer: Answer) -> Json:
        return {"text": answer.ending.text}

    def _deltas(self, answer: Answer) -> Iterator[Json]:
        return ({"text": piece} for piece in pieces(answer.ending.text))

    def _empty_delta(self) -> Json:
        return {"text": ""}

    def _stopped(self, answer: Answer, index: int, output: Json) -> Json:
        choice = {"index": index, **output, "logprobs": None, "finish_reason": answer.stop}
        if answer.stop == "tool_calls" and answer.call.wishes.old_style_call:
            choice["finish_reason"] = "function_call"
        if answer.ending.name == "stop-sequence":
            # OpenAI does not report a stop string; vLLM does, like this.
            choice["stop_reason"] = answer.call.stop_string
        return choice

    def _document(self, answer: Answer, choices: list[Json]) -> Json:
        return {
            "id": f"{self.id_prefix}-{answer.id}",
            "object": self.chunk_object,
            "created": answer.created,
            "model": answer.call.model,
            "choices": choices,
        }


class Chat(Completions):
    title = "OpenAI Chat"
    stops: ClassVar[Stops] = {
        **Completions.stops,
        "refused": "stop",
        "tool-call": "tool_calls",
        "bad-arguments": "tool_calls",
        "no-call": "tool_calls",
        "truncated-tool-call": "length",
        "all-reasoning": "length",
        "context-full": "model_length",  # Mistral's
    }
    id_prefix = "chatcmpl"
    whole_object = "chat.completion"
    chunk_object = "chat.completion.chunk"

    def _output(self, answer: Answer) -> Json:
        message: Json = {"role": "assistant", "content": None, "refusal": None}
        if answer.ending.arguments:
            message |= _call(answer, {"name": answer.tool, "arguments": answer.ending.arguments})
        else:
            message[_text_field(answer)] = answer.ending.text
        return {"message": message}

    def _deltas(self, answer: Answer) -> Iterator[Json]:
        yield {"delta": {"role": "assistant", "content": "", "refusal": None}}
        for piece in pieces(answer.ending.text):
            yield {"delta": {_text_field(answer): piece}}
        if answer.ending.arguments:
            yield {"delta": _call(answer, {"name": answer.tool, "arguments": ""}, index=0)}
        for piece in pieces(answer.ending.arguments):
            yield {"delta": _call(answer, {"arguments": piece}, index=0)}

    def _empty_delta(self) -> Json:
        return {"delta": {}}


def _text_field(answer: Answer) -> str:
    return "refusal" if answer.ending.name == "refused" else "content"


def _call(answer: Answer, function: Json, **place: int) -> Json:
    if answer.call.wishes.old_style_call:
        return {"function_call": function}
    identity = {"id": f"call_{answer.id}", "type": "function"} if "name" in function else {}
    return {"tool_calls": [{**place, **identity, "function": function}]}


def _usage(answer: Answer) -> Json:
    usage, choices = answer.usage, answer.call.choices
    return {
        "prompt_tokens": usage.input,
        "completion_tokens": usage.output * choices,
        "total_tokens": usage.input + usage.output * choices,
        "prompt_tokens_details": {"cached_tokens": usage.cached},
        "completion_tokens_details": {"reasoning_tokens": usage.reasoning * choices},
    }
