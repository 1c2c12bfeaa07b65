"""What docs/mock.md says that whystop records, read from the page itself."""

import re
from pathlib import Path

from whystop.mock.routes import GENERATIONS, SOCKETS

_MANUAL = (Path(__file__).parents[2] / "docs" / "mock.md").read_text(encoding="utf-8")
_SECTION = _MANUAL.partition("## Endings\n")[2].partition("\n## ")[0]
_RECORDS = dict(re.findall(r"^\| `([\w-]+)` \|.*\| (.*) \|$", _SECTION, re.MULTILINE))
_MOCKED = {api.title: api for api in (*SOCKETS.values(), *GENERATIONS.values())}
# The mock's title for each short name that differs from it.
_TITLES = {
    "Chat": "OpenAI Chat",
    "Completions": "OpenAI Completions",
    "Responses": "OpenAI Responses",
    "Realtime": "OpenAI Realtime",
    "Claude": "Anthropic Messages",
    "Gemini": "Gemini generateContent",
    "Interactions": "Gemini Interactions",
    "Live": "Gemini Live",
    "Converse": "Bedrock Converse",
    "Nova": "Bedrock InvokeModel with Nova",
}


def endings_of(api, stream):
    return _MOCKED[_TITLES.get(api, api)].endings(stream)


def promised(api, ending):
    """The reason and the detail, for a short request with no tools that asks for no JSON."""
    usual, _, exceptions = _RECORDS[ending].partition("; ")
    reason, detail, *_ = [*re.findall(r"`(\w+)`", usual), None]
    return reason, None if exceptions.startswith("no detail") and api in exceptions else detail
