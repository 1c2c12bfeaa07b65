"""Ollama's native generate and chat."""

from collections.abc import Iterator
from datetime import UTC, datetime
from typing import ClassVar

from whystop.mock.answer import Answer, Failure, Json, pieces, present
from whystop.mock.api import BROKE_DOWN, HttpApi, Stops
from whystop.mock.endings import UNMAPPED
from whystop.mock.framing import ndjson


class OllamaGenerate(HttpApi):
    title = "Ollama generate"
    framing = ndjson("application/x-ndjson")
    streams_by_default = True
    only_streamed = ("error",)
    stops: ClassVar[Stops] = {
        **dict.fromkeys(("normal", "empty", "at-limit", "prompt-truncated"), "stop"),
        **dict.fromkeys(("truncated", "all-reasoning"), "length"),
        "unmapped": UNMAPPED,
        "missing": None,
        "error": None,
    }

    def error(self, failure: Failure) -> Json:
        return {"error": failure.message}

    def whole(self, answer: Answer) -> Json:
        output = self._output(answer.ending.text, answer.ending.thinking, _tool_calls(answer))
        return _finished(answer, output)

    def opening(self, answer: Answer) -> Iterator[Json]:
        for piece in pieces(answer.ending.thinking):
            yield _line(answer, self._output("", piece))
        for piece in pieces(answer.ending.text):
            yield _line(answer, self._output(piece))
        if calls := _tool_calls(answer):
            yield _line(answer, self._output("", calls=calls))

    def closing(self, answer: Answer) -> Iterator[Json]:
        yield self.error(BROKE_DOWN) if answer.ending.name == "error" else _finished(answer, self._output(""))

    def _output(self, text: str, thinking: str = "", calls: list[Json] | None = None) -> Json:
        return present(response=text, thinking=thinking or None)


class OllamaChat(OllamaGenerate):
    title = "Ollama chat"
    stops: ClassVar[Stops] = {**OllamaGenerate.stops, "tool-call": "stop"}

    def _output(self, text: str, thinking: str = "", calls: list[Json] | None = None) -> Json:
        return {"message": present(role="assistant", content=text, thinking=thinking or None, tool_calls=calls)}


def _tool_calls(answer: Answer) -> list[Json] | None:
    call = {"function": {"name": answer.tool, "arguments": answer.parsed_arguments}}
    return [call] if answer.ending.arguments else None


def _line(answer: Answer, output: Json) -> Json:
    created = datetime.fromtimestamp(answer.created, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
    return {"model": answer.call.model, "created_at": created, **output, "done": False}


def _finished(answer: Answer, output: Json) -> Json:
    usage = answer.usage
    ended = present(done=True, done_reason=answer.stop, prompt_eval_count=usage.input, eval_count=usage.output or None)
    return _line(answer, output) | ended
