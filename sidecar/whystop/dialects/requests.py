"""What a request asks for. Each dialect extends `Request` with its own spellings."""

import re
from collections.abc import Callable
from functools import partial

from msgspec import Raw

from whystop.stops.bill import is_count
from whystop.stops.facts import MAX_ID_LENGTH, Facts
from whystop.wire.decoding import ABSENT, Decoder, Shape, is_filled
from whystop.wire.document import ABRIDGED
from whystop.wire.limits import PROMPTS, Claim, UnreadableError

_PADDING = [character * 4 for character in " \t\n-=_*.#─"]
_WIDE_CHARACTERS = re.compile("[\u2e80-\U0010ffff]+")  # Chinese, Japanese, Korean and emoji
_NOT_FORCING = ("auto", "none", "validated", "allowed_tools", "")


class Format(Shape):
    type: str | None = None


def is_json_format(wanted: Format | str | None) -> bool:
    return ((wanted.type if isinstance(wanted, Format) else wanted) or "").startswith("json")


class _AllowedTools(Shape):
    mode: str | None = None


class ToolChoice(_AllowedTools):
    type: str | None = None
    name: str | None = None
    allowed_tools: _AllowedTools | None = None


def forces_a_call(choice: ToolChoice | str | None) -> bool:
    """Every API has a word for "any tool" and a way to name one, and only a few words for leaving it open."""
    if isinstance(choice, ToolChoice):
        choice = (choice.allowed_tools or choice).mode or choice.type or choice.name
    return (choice or "").lower() not in _NOT_FORCING


class Request(Shape):
    """The fields that most APIs share. A prompt is never decoded here, as it can run to megabytes."""

    model: str | None = None
    stream: bool | None = None
    max_tokens: int | None = None
    tools: Raw = ABSENT
    tool_choice: ToolChoice | str | None = None

    def output_limit(self) -> int | None:
        return self.max_tokens

    def offers_tools(self) -> bool:
        return is_filled(self.tools)

    def forces_call(self) -> bool:
        return forces_a_call(self.tool_choice)

    def asks_for_json(self) -> bool:
        return False

    def note(self, facts: Facts, document: bytes) -> None:
        """The path comes first: where it names the model or the framing, the server obeys it."""
        facts.has_request = True
        facts.model = facts.model or (self.model[:MAX_ID_LENGTH] if self.model else None)
        if facts.stream is None:
            facts.stream = bool(self.stream)
        if is_count(limit := self.output_limit()):
            facts.max_tokens = limit
        facts.offers_tools = self.offers_tools()
        facts.forces_call = facts.offers_tools and self.forces_call()
        facts.wants_json = self.asks_for_json() and not _ends_with_a_prefill(document)


def reader_of(shape: type[Request]) -> Callable[[Facts, bytes], None]:
    decode = Decoder(shape).decode
    return lambda facts, document: decode(document).note(facts, document)


class _Turn(Shape):
    role: str | None = None


class _Turns(Shape):
    messages: list[_Turn] | None = None
    contents: list[_Turn] | None = None  # Gemini


_decode_turns = Decoder(_Turns).decode


def _ends_with_a_prefill(document: bytes) -> bool:
    turns = _decode_turns(document)
    return any(each[-1].role in ("assistant", "model") for each in (turns.messages, turns.contents) if each)


class _TextPart(Shape):
    text: str | None = None


class _Message(Shape):
    content: str | list[_TextPart] | None = None


class _Prompt(Shape):
    messages: list[_Message] | None = None
    system: str | None = None
    prompt: str | None = None


_decode_prompt = Decoder(_Prompt).decode


def prepare_to_measure(facts: Facts, document: bytes) -> None:
    """Measuring a prompt costs more than all else in reading a request, and only the answer shows if it is needed.

    So the request is kept until the answer begins, if there is room for it.
    """
    claim = Claim(PROMPTS)
    if claim.resize(len(document)):
        facts.measure_prompt = partial(_bytes_of_text, document, claim)
    else:
        size = _bytes_of_text(document)
        facts.measure_prompt = lambda: size


def measure_prompt(facts: Facts, *, needed: bool) -> None:
    measure, facts.measure_prompt = facts.measure_prompt, None
    if measure and needed:
        facts.prompt_bytes = measure()
        if facts.prompt_bytes is None:
            facts.skip_check()


def _bytes_of_text(document: bytes, claim: Claim | None = None) -> int | None:
    """None if the text was too large to keep. `claim` is only held."""
    try:
        prompt = _decode_prompt(document)
    except UnreadableError:
        return None
    texts = [prompt.system, prompt.prompt]
    for message in prompt.messages or ():
        content = message.content
        texts += [part.text for part in content] if isinstance(content, list) else [content]
    if ABRIDGED in texts:
        return None
    return sum(map(_size_of, filter(None, texts)))


def _size_of(text: str) -> int:
    """In bytes, less what a tokenizer packs tightly: runs of padding, and the extra bytes of other alphabets."""
    wide = 0 if text.isascii() else sum(map(len, _WIDE_CHARACTERS.findall(text)))
    return len(text) + 2 * wide - sum(len(run) * text.count(run) for run in _PADDING)
