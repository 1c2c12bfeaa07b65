"""One call, and the made-up answer to it."""

import json
import random
import re
import secrets
import time
from dataclasses import dataclass, field
from typing import Any

from whystop.mock.endings import Ending

Json = dict[str, Any]

TOOL_NAME = "get_weather"
_DEFAULT_LIMIT = 4096
_LONGEST_NORMAL_ANSWER = 2000
_HALF_ANSWER = 130
_WINDOW = 8192
_CUT_PROMPT = 100


@dataclass(frozen=True)
class Failure:
    """An error in no dialect. Without a code, each API uses its own for the status."""

    status: int
    message: str
    code: str | None = None


class RejectedError(Exception):
    """The call gets an error instead of an answer."""

    def __init__(self, failure: Failure) -> None:
        super().__init__(failure.message)
        self.failure = failure


@dataclass(frozen=True)
class Tool:
    name: str
    parameters: Json


@dataclass(frozen=True)
class Wishes:
    """What the request wants the answer to be."""

    tool: Tool | None = None  # the one to call, if the answer is a call
    wants_call: bool = False  # a model that does its job would call it now
    forces_call: bool = False
    has_result: bool = False  # of a tool, which the model has yet to answer
    schema: Json | None = None  # of the answer; empty for any JSON
    old_style_call: bool = False  # OpenAI's `functions`


@dataclass(frozen=True)
class Call:
    """What the mock needs of a request. The prompt is not kept."""

    model: str
    stream: bool
    limit: int | None = None
    choices: int = 1
    stop_string: str = "END"
    resumes: bool = False
    background: bool = False
    include_usage: bool = False
    lane: str | None = None
    size: int = 0  # of the request, in bytes
    window: int | None = None
    wishes: Wishes = Wishes()


@dataclass(frozen=True)
class Usage:
    """Tokens of one choice. `input` includes `cached`, and `output` includes `reasoning`."""

    input: int
    cached: int
    output: int
    reasoning: int


@dataclass(frozen=True)
class Answer:
    call: Call
    ending: Ending
    stop: str | None
    usage: Usage
    id: str = field(default_factory=lambda: secrets.token_hex(12))
    created: int = field(default_factory=lambda: int(time.time()))

    @property
    def tool(self) -> str:
        return self.call.wishes.tool.name if self.call.wishes.tool else TOOL_NAME

    @property
    def parsed_arguments(self) -> Json:
        """For APIs that send arguments as an object, and so an empty one when the call is unfinished."""
        try:
            return dict(json.loads(self.ending.arguments))
        except (TypeError, ValueError):
            return {}


def make_up_usage(call: Call, ending: Ending) -> Usage:
    limit = _DEFAULT_LIMIT if call.limit is None else call.limit
    if ending.name == "window-full":
        output = min(limit // 2, _HALF_ANSWER)
        return Usage(_WINDOW - output, 0, output, 0)
    if ending.spends_limit:
        output = limit
    elif ending.text or ending.arguments:
        share = random.betavariate(2, 4)
        output = max(0, min(limit - 1, 1 + int(share * min(limit, _LONGEST_NORMAL_ANSWER))))
    else:
        output = 0
    prompt = _CUT_PROMPT if ending.name == "prompt-truncated" else call.size // 4 + random.randint(200, 6000)
    if call.window in (prompt, prompt + 1):  # by chance, the count of a prompt that Ollama has cut
        prompt += 2
    cached = random.choice((0, 0, prompt * 3 // 4))
    reasoning = output if ending.thinking else random.choice((0, 0, output // 3))
    return Usage(prompt, cached, output, reasoning)


def pieces(text: str) -> list[str]:
    """The text as a stream delivers it, a word at a time."""
    return re.findall(r"\s*\S+", text)


def present(**fields: Any) -> Json:
    """For APIs that leave a field out rather than send null."""
    return {name: value for name, value in fields.items() if value is not None}
