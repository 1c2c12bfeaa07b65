import re
from pathlib import Path

from whystop.mock.api import HttpApi
from whystop.mock.endings import ENDINGS
from whystop.mock.routes import GENERATIONS, SOCKETS

MANUAL = Path(__file__).parents[2] / "docs" / "mock.md"
COLUMNS = {
    "OpenAI Chat": "Chat",
    "OpenAI Completions": "Completions",
    "OpenAI Responses": "Responses",
    "OpenAI Realtime": "Realtime",
    "Anthropic Messages": "Claude",
    "Bedrock InvokeModel with Claude": "Claude",
    "Gemini generateContent": "Gemini",
    "Gemini Interactions": "Interactions",
    "Gemini Live": "Live",
    "Bedrock Converse": "Converse",
    "Bedrock InvokeModel with Nova": "Nova",
    "Cohere v1": "Cohere v1",
    "Cohere v2": "Cohere v2",
    "llama.cpp completion": "llama.cpp",
    "Ollama chat": "Ollama chat",
    "Ollama generate": "Ollama generate",
}


def mark(api, ending):
    streamed = ending in api.endings(stream=True)
    if not isinstance(api, HttpApi):
        return "✓" if streamed else ""
    unary = ending in api.endings(stream=False)
    return "✓" if streamed and unary else "S" if streamed else "U" if unary else ""


def test_the_manual_says_which_api_has_which_ending():
    table = MANUAL.read_text(encoding="utf-8").partition("## Endings by API")[2].partition("\n## ")[0]
    header, _, *rows = (
        [cell.strip(" `") for cell in row.split("|")] for row in re.findall(r"^\|(.*)\|$", table, re.MULTILINE)
    )
    for api in (*GENERATIONS.values(), *SOCKETS.values()):
        column = header.index(COLUMNS[api.title])
        assert {row[0]: row[column] for row in rows} == {ending: mark(api, ending) for ending in ENDINGS}
