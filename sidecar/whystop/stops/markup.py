"""The markup in which models write tool calls and thoughts. A server should take it out, and sometimes does not."""

import re
from collections.abc import Iterable
from typing import NamedTuple


class Marker(NamedTuple):
    models: str
    example: str
    pattern: str  # starts with a fixed character that is no letter, which lets a search pass quickly over prose


def _end_of(text: str) -> str:
    """A pattern for the text's last character, which looks back for the rest."""
    return f"{re.escape(text[-1])}(?<={re.escape(text)})"


_BAR = r"(?:｜|‖|\|){1,2}"  # noqa: RUF001  # DeepSeek's is the full-width one
_NAME = r"[\w.-]{1,64}"
_TAG = r"""<(?<!["']<)(?<!“<)"""  # not in quotation marks
_ARGUMENTS = r"""(?:\{|\((?:\w{1,32}=|[{"')])|\[ARGS|\s{0,8}<arg)"""
# A tag counts only when a call follows it, so that an answer can talk about the tag.
_PLAINLY_A_CALL = rf"\s{{0,32}}(?:\[?\s{{0,8}}\{{|\[?{_NAME}{_ARGUMENTS}|<(?:function|invoke|name)\b)"
_NAME_OR_TAG_WITH_NO_SPACE = rf"(?:\r?\n\s{{0,32}})?(?:<(?!/)|{_NAME}(?:[(\[\n]|<(?!/)))"
_CALL = f"(?:{_PLAINLY_A_CALL}|{_NAME_OR_TAG_WITH_NO_SPACE})"
_NOT_A_LINK = r"(?![^\[\]\n]*\]\()"  # after its opening bracket
_NAMED = rf'"(?:name|tool|tool_name|function)" ?: ?"{_NAME}"'
# A tool's definition looks much the same, but its parameters are a schema.
_WITH_ARGUMENTS = r'"(?:arguments|parameters|args)" ?: ?(?:"\{|\{(?!\s{0,16}"(?:type" ?: ?"object"|properties")))'
_CALL_AS_JSON = rf'\{{\s{{0,16}}(?:"type" ?: ?"function",\s{{0,16}})?{_NAMED},\s{{0,16}}{_WITH_ARGUMENTS}'

CALL_MARKERS = (
    Marker(
        "Qwen, GLM, Hermes, Granite, Hunyuan, Seed, MiniMax and others",
        '<tool_call>{"name": "f"}',
        rf"{_TAG}(?:\w{{1,12}}[:_|])?(?:(?:tool|function)[_-]?calls?|tool_use|TOOLCALL|start_function_call)"
        rf'(?::\w{{1,16}}| name="{_NAME}")?>{_CALL}',
    ),
    Marker("Qwen2.5-Coder", '<tools>{"name": "f", "arguments": {}}', rf"<tools>\s{{0,8}}{_CALL_AS_JSON}"),
    Marker("Qwen3-Coder, Llama 3.1", "<function=f><parameter=a>", rf"{_TAG}function={_NAME}[>(]?\s{{0,32}}[<{{]"),
    Marker(
        "Qwen3-Coder, with its opening lost",
        "</parameter></function>",
        r"</parameter>\s{0,32}(?:<parameter=|</function>)",
    ),
    Marker("Qwen-Agent", "✿FUNCTION✿: f", r"✿FUNCTION✿: ?\w"),
    Marker("GLM", "<arg_key>a</arg_key><arg_value>", rf"<arg_key>{_NAME}</arg_key>\s{{0,32}}<arg_value>"),
    Marker(
        "Claude, MiniMax, Grok",
        '<invoke name="f"><parameter name="a">',
        rf'<(?:\w{{1,12}}:)?(?:invoke|function) name="{_NAME}">\s{{0,32}}<',
    ),
    Marker(
        "DeepSeek V3.2 and later",
        '<｜DSML｜invoke name="f">',  # noqa: RUF001
        rf"< ?{_BAR} ?(?:DSML|GCML) ?{_BAR} ?(?:invoke name=|(?:tool_|function_)?calls>?{_CALL})",
    ),
    Marker(
        "DeepSeek V3, Kimi K2, Gemma 4, Llama, Command, LFM and others",
        "<|tool_call_begin|>functions.f:0<|tool_call_argument_begin|>",
        rf"<{_BAR}(?:tool(?:_|▁)calls?(?:(?:_|▁)(?:section_)?(?:begin|start))?|function_call|python_tag|python_start"
        rf"|action_start|START_ACTION|tools_prefix)(?:{_BAR})?>(?:\w|{_CALL})",
    ),
    Marker("Kimi K3", "<|open|>toolscall tool=f", r"<\|open\|>tools(?:call tool=|<\|sep\|>)"),
    Marker("Kimi K2, with its tags lost", 'functions.f:0{"a": 1}', _end_of("functions.") + rf"{_NAME}:\d{{1,4}} ?\{{"),
    Marker("Mistral, MiniMax, LM Studio", "[TOOL_CALLS]f[ARGS]", rf"\[TOOL_(?:CALLS?|REQUEST)\]{_CALL}"),
    Marker("Qwen3", '[Calling tool: f({"a": 1})]', rf"\[Calling tool: {_NAME}\("),
    Marker("Phi-4", 'functools[{"name": "f"}]', _end_of("functools[") + r"\s{0,32}\{"),
    Marker("Gemma 4", "call:f{a:1}", _end_of("call:") + rf"(?<!\wcall:)(?:{_NAME}:)?{_NAME}\{{"),
    Marker("Gemini", "default_api:f{a:1}", _end_of("default_") + rf"api[:.]{_NAME}[{{(]"),
    Marker("Gemini", "tool_code\nprint(f(a=1))", _end_of("tool_") + r"code>?\s{1,32}print\("),
    Marker("Gemini, Gemma 3", "```tool_code\nf(a=1)", rf"```tool_(?:code|call)\s{{1,32}}(?:\{{|{_NAME}\()"),
    Marker(
        "GPT, gpt-oss",
        'to=functions.f {"a": 1}',
        _end_of("to=") + rf"(?:functions|multi_tool_use)\.{_NAME}(?:<\||[^\n{{`]{{0,48}}\s{{0,8}}\{{)",
    ),
)
# Llama, Qwen2.5-Coder and others write no marker, and open the answer with the call. After prose, it may be data.
BARE_CALLS = (
    Marker("Llama 3, Qwen2.5-Coder", '{"name": "f", "arguments": {"a": 1}}', _CALL_AS_JSON),
    Marker(
        "Qwen2.5, Granite",
        '{"arguments": {"a": 1}, "name": "f"}',
        rf"\{{\s*{_WITH_ARGUMENTS}(?s:.)*\}},\s*{_NAMED}",
    ),
    Marker(
        "Any, in OpenAI's form",
        '{"type": "function", "function": {"name": "f", "arguments": {}}}',
        rf'\{{\s*(?:"tool_calls": ?\[\s*\{{\s*)?(?:"(?:id|type)": ?"[\w-]*",\s*)*"function": ?{_CALL_AS_JSON}',
    ),
    Marker(
        "Any, in Anthropic's form", '{"type": "tool_use", "name": "f"}', r'\{\s*"type": ?"tool_use",\s*"(?:id|name)"'
    ),
    Marker("Llama 3.2, Llama 4", "[f(a=1)]", rf"(?<=\[){_NOT_A_LINK}{_NAME}\(\w+="),
)
_BARE_CALL = re.compile(rf"\[?\s*(?:{'|'.join(call.pattern for call in BARE_CALLS)})".encode())
LONGEST_MARKER = 256  # bytes; no pattern looks further
_LOOK_BACK = 16  # bytes; nor further back
_BLOCK_QUOTE = re.compile(rb" {0,3}>")
_INDENTS = (b"    ", b"\t")

# The tags around a thought that comes in the answer's own text.
THOUGHT_TAGS = {
    "<think>": "</think>",
    "<thinking>": "</thinking>",
    "<thought>": "</thought>",
    "<seed:think>": "</seed:think>",
    "<mm:think>": "</mm:think>",
    "[THINK]": "[/THINK]",
    "◁think▷": "◁/think▷",
    "<|channel>thought": "<channel|>",
    "<|START_THINKING|>": "<|END_THINKING|>",
}


def marker_search(own_markers: Iterable[str] = ()) -> re.Pattern[bytes]:
    """Finds every marker, and the backticks and tildes that begin or end quoted code."""
    markers = (*(marker.pattern for marker in CALL_MARKERS), *map(re.escape, own_markers))
    return re.compile("|".join((*markers, "``{0,15}", "~~~~{0,13}")).encode())


class MarkupCheck:
    """Looks for a call outside Markdown's code and block quotes, in text that arrives in pieces."""

    __slots__ = (
        "_at_the_start",
        "_before",
        "_found",
        "_found_in_code",
        "_line_is_quoted",
        "_paragraph_is_code",
        "_quote",
        "_search",
        "_unsearched",
    )

    def __init__(self, search: re.Pattern[bytes], *, bare_calls: bool) -> None:
        self._search = search
        self._at_the_start = bare_calls
        self._unsearched = b""  # held back, as a marker may begin in it
        self._before = b"\n"  # the bytes before that
        self._quote = b""  # what opened the code that we are in
        self._line_is_quoted = self._paragraph_is_code = False
        self._found = False
        self._found_in_code = False  # stands if that code is never closed: its backtick was a stray one

    def add(self, text: bytes) -> None:
        self._look(text, last=False)

    def finish(self) -> bool:
        """Whether the text holds a call."""
        self._look(b"", last=True)
        return self._found or self._found_in_code

    def _look(self, text: bytes, *, last: bool) -> None:
        position = len(self._before)
        text = self._before + self._unsearched + text
        end = len(text) if last else len(text) - LONGEST_MARKER
        if end > position and not self._found:
            if self._at_the_start:
                self._found = bool(_BARE_CALL.match(text, position, LONGEST_MARKER))
                self._at_the_start = False
            followed = 0
            for match in self._search.finditer(text, position):
                start, found = match.start(), match[0]
                if start >= end:
                    break
                self._pass_over(text, position, start)
                position = match.end()
                if not found.strip(b"`~"):
                    self._enter_or_leave_code(found)
                else:
                    self._follow_lines(text, followed, start)
                    followed = start
                    self._take_marker()
            self._pass_over(text, position, end)
            self._follow_lines(text, followed, end)
        position = max(position, end)
        self._before, self._unsearched = text[max(0, position - _LOOK_BACK) : position], text[position:]

    def _pass_over(self, text: bytes, start: int, end: int) -> None:
        if 0 < len(self._quote) < 3 and text.find(b"\n", start, end) >= 0:  # inline code ends with its line
            self._found |= self._found_in_code
            self._quote, self._found_in_code = b"", False

    def _follow_lines(self, text: bytes, start: int, end: int) -> None:
        """In Markdown, indentation makes code only after a blank line."""
        if (gap := text.rfind(b"\n\n", start, end)) >= 0:
            self._paragraph_is_code = text.startswith(_INDENTS, gap + 2)
        if line := text.rfind(b"\n", start, end) + 1:
            is_code = self._paragraph_is_code and text.startswith(_INDENTS, line)
            self._line_is_quoted = is_code or bool(_BLOCK_QUOTE.match(text, line))

    def _take_marker(self) -> None:
        if not self._line_is_quoted and len(self._quote) < 3:
            self._found |= not self._quote
            self._found_in_code = bool(self._quote)

    def _enter_or_leave_code(self, quote: bytes) -> None:
        if not self._quote:
            self._quote = quote
        elif quote == self._quote or (len(self._quote) >= 3 and quote.startswith(self._quote)):
            self._quote, self._found_in_code = b"", False
