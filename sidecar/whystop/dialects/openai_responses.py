"""OpenAI Responses, over HTTP and WebSocket. Realtime shares its events."""

from itertools import count
from typing import Any

from msgspec import Raw

from whystop.dialects.base import Dialect, Json, Part, Recognised, paths, text_at
from whystop.dialects.conversation import Conversation
from whystop.dialects.costs import CostedUsage
from whystop.dialects.failures import failure_of, read_error_body
from whystop.dialects.requests import Format, Request, ToolChoice, forces_a_call, is_json_format, reader_of
from whystop.stops.bill import Bill, is_count
from whystop.stops.choice import Choice
from whystop.stops.facts import MAX_ID_LENGTH, Facts
from whystop.text import clip
from whystop.wire.decoding import ABSENT, Decoder, Shape, is_filled

UNFINISHED = frozenset({"queued", "in_progress", "idle"})

_ABNORMAL_EVENTS = {"response.incomplete", "response.failed", "response.cancelled"}
_TERMINAL_EVENTS = {"response.completed", "response.done", *_ABNORMAL_EVENTS}
_CLIENT_CALLS = {
    "function_call",
    "custom_tool_call",
    "computer_call",
    "local_shell_call",
    "apply_patch_call",
    "mcp_approval_request",
}


class _Part(Shape):
    type: str | None = None
    text: str | None = None


class _Item(Shape):
    type: str | None = None
    content: list[_Part] | str | None = None
    arguments: Any = None
    execution: str | None = None
    environment: _Part | None = None


class _CacheWrites(Shape):
    ttl_12h_tokens: int | None = None


class _Counts(Shape):
    cached_tokens: int | None = None
    cache_write_tokens: int | None = None
    cache_write_tokens_details: _CacheWrites | None = None
    cache_read_input_tokens: int | None = None  # Perplexity, as is the next
    cache_creation_input_tokens: int | None = None
    reasoning_tokens: int | None = None
    audio_tokens: int | None = None
    image_tokens: int | None = None
    cached_tokens_details: "_Counts | None" = None


class _Usage(CostedUsage):
    input_tokens: int | None = None
    output_tokens: int | None = None
    input_tokens_details: _Counts | None = None
    output_tokens_details: _Counts | None = None
    input_token_details: _Counts | None = None  # Realtime, as is the next
    output_token_details: _Counts | None = None


class _Details(Shape):
    reason: Any = None
    error: Any = None


class _TextOptions(Shape):
    format: Format | None = None


class _Response(Shape):
    id: str | None = None
    model: str | None = None
    status: Any = None
    background: bool | str | None = None
    created_at: Any = None
    max_output_tokens: int | str | None = None
    incomplete_details: _Details | None = None
    status_details: _Details | None = None  # Realtime
    output: list[_Item] | None = None
    usage: _Usage | None = None
    service_tier: Any = None
    error: Any = None
    error_type: Any = None  # OpenRouter
    # It repeats these from the request.
    tools: Raw = ABSENT
    tool_choice: ToolChoice | str | None = None
    text: _TextOptions | str | None = None


class Event(_Response):
    """An event, or a whole response."""

    type: str | None = None
    delta: Any = None
    item: _Item | None = None
    response: _Response | None = None
    stream_id: str | None = None
    response_id: str | None = None
    session: _Response | None = None


decode_event = Decoder(Event).decode
_NO_COUNTS = _Counts()


def read(facts: Facts, document: bytes) -> None:
    read_event(facts, decode_event(document, facts), document)


def read_event(facts: Facts, event: Event, document: bytes) -> None:
    kind = event.type or ""
    if event.delta:
        _read_delta(facts.choice(), kind, event.delta)
    elif event.item:
        _read_item(facts.choice(), event.item, whole=kind.endswith(".done"))
    elif event.response:
        _read_response(facts, event.response)
        facts.closed |= kind in _TERMINAL_EVENTS
        if kind in _ABNORMAL_EVENTS and not facts.choice().values:  # the event's name is all that tells
            facts.unfinished = False
            facts.choice().stop(kind.removeprefix("response."))
    elif kind in ("error", "response.error", "response.failed"):
        read_error_body(facts, document)
    elif kind == "response.refusal.done":
        facts.choice().refusal()
    elif kind in ("", "response"):
        _read_response(facts, event)


def _read_delta(choice: Choice, kind: str, delta: object) -> None:
    if kind in ("response.output_text.delta", "response.text.delta") and isinstance(delta, str):
        choice.text(delta)
    elif "audio" in kind:
        choice.media()
    elif "reasoning" in kind:
        choice.reasoning(delta if isinstance(delta, str) else "")
    elif kind == "response.refusal.delta":
        choice.refusal()
    elif kind in ("response.function_call_arguments.delta", "response.custom_tool_call_input.delta"):
        choice.client_call()


def _read_item(choice: Choice, item: _Item, *, whole: bool) -> None:
    kind = item.type or ""
    if kind == "message":
        if not whole:
            choice.transcript.end_message()  # only the last of several must be the JSON that was asked for
        choice.whole_message(_text_of(choice, item))
    elif kind == "reasoning":
        choice.whole_reasoning(_text_of(choice, item))
    elif _is_for_the_client(item):
        choice.client_call(None, item.arguments if whole and kind == "function_call" else None)
        choice.end_arguments(None)
    elif kind.endswith("_call"):
        choice.server_call()


def _text_of(choice: Choice, item: _Item) -> str:
    """Also notes the parts that are not text."""
    if not isinstance(item.content, list):
        return item.content or ""
    for part in item.content:
        if part.type == "refusal":
            choice.refusal()
        elif not part.text and "text" not in (part.type or "text"):
            choice.media()
    return "".join(part.text for part in item.content if part.text)


def _is_for_the_client(item: _Item) -> bool:
    if item.type == "shell_call":
        return not (item.environment and "container" in (item.environment.type or ""))
    return item.type in _CLIENT_CALLS or (item.execution == "client" and (item.type or "").endswith("_call"))


def _read_response(facts: Facts, response: _Response) -> None:
    facts.identify(response.id, response.model)
    if response.background is not None:
        facts.background = response.background is True
        facts.created_at = response.created_at if isinstance(response.created_at, int | float) else None
    if facts.max_tokens is None and isinstance(limit := response.max_output_tokens, int) and is_count(limit):
        facts.max_tokens = limit
    if not (facts.has_request or facts.choices):
        _read_echo(facts, response)
    details = response.incomplete_details or response.status_details or _Details()
    if failure := failure_of(response.error or details.error):
        facts.fail(failure)
        facts.fail(failure_of({"error_type": response.error_type}))
    choice = facts.choice()
    value = details.reason or response.status
    if value and not isinstance(value, int):  # a number is the HTTP status of an error
        facts.unfinished = isinstance(response.status, str) and response.status in UNFINISHED
        if not facts.unfinished:
            choice.stop(value)
    if not value and any((item.type or "").startswith("compaction") for item in response.output or ()):
        _read_compaction(facts)
    else:
        for item in response.output or ():
            _read_item(choice, item, whole=not facts.unfinished)
    if usage := response.usage:
        _read_usage(facts, usage)
        facts.bill.note_tier(response.service_tier)


def _read_compaction(facts: Facts) -> None:
    """The answer to /responses/compact has no status. Its items are the history that was kept, and no new output."""
    facts.forces_call = False
    facts.choice().media()
    facts.choice().implied_value = "completed"


def _read_usage(facts: Facts, usage: _Usage) -> None:
    cache = usage.input_tokens_details or usage.input_token_details or _NO_COUNTS
    facts.count(
        usage.input_tokens,
        usage.output_tokens,
        cache.cache_read_input_tokens or cache.cached_tokens,
        cache.cache_creation_input_tokens or cache.cache_write_tokens,
        (usage.output_tokens_details or _NO_COUNTS).reasoning_tokens,
    )
    usage.note_cost(facts.bill)
    if cache.cache_write_tokens_details:
        facts.bill.note_units("cache_write_12h_tokens", cache.cache_write_tokens_details.ttl_12h_tokens)
    _read_media(facts.bill, usage)


def _read_media(bill: Bill, usage: _Usage) -> None:
    if heard := usage.input_token_details:
        bill.note_units("input_audio_tokens", heard.audio_tokens)
        bill.note_units("input_image_tokens", heard.image_tokens)
        if cached := heard.cached_tokens_details:
            bill.note_units("cache_audio_read_tokens", cached.audio_tokens)
            bill.note_units("cache_image_read_tokens", cached.image_tokens)
    if usage.output_token_details:
        bill.note_units("output_audio_tokens", usage.output_token_details.audio_tokens)


def _read_echo(facts: Facts, response: _Response) -> None:
    """A poll or a saved response comes without its request."""
    facts.offers_tools |= is_filled(response.tools)
    facts.forces_call |= facts.offers_tools and forces_a_call(response.tool_choice)
    facts.wants_json = isinstance(response.text, _TextOptions) and is_json_format(response.text.format)


def _recognise(body: Json) -> Recognised | None:
    kind = text_at(body, "type")
    has_output = body.get("status") and isinstance(body.get("output"), list)
    if has_output or body.get("object") in ("response", "response.compaction"):
        return Recognised(RESPONSES, Part.WHOLE)
    if kind.startswith("response."):
        return Recognised(RESPONSES, Part.OPENING if kind == "response.created" else Part.EVENT)
    return Recognised(RESPONSES, Part.ERROR) if kind == "error" and not body.get("error") else None


class _Request(Request):
    max_output_tokens: int | None = None
    text: _TextOptions | None = None

    def output_limit(self) -> int | None:
        return self.max_output_tokens or self.max_tokens

    def asks_for_json(self) -> bool:
        return self.text is not None and is_json_format(self.text.format)


class _CacheOptions(Shape):
    prewarm: bool | None = None


class _Create(_Request):
    type: str | None = None
    stream_id: str | None = None
    generate: bool | None = None
    prompt_cache_options: _CacheOptions | None = None


_decode_create = Decoder(_Create).decode
_serial = count()


class _Socket(Conversation):
    """Each `response.create` starts a response. Lanes interleave, and each answers in order."""

    _refused_id: str | None = None  # of the last response that an error ended; its terminal event may still come

    def client_said(self, message: bytes) -> None:
        create = _decode_create(message)
        if create.type == "response.create":
            facts = self.begin((create.stream_id, next(_serial)))
            facts.model = None
            create.note(facts, message)
            self.model = facts.model = facts.model or self.model
            prewarm = create.prompt_cache_options and create.prompt_cache_options.prewarm
            facts.is_generation = create.generate is not False and not prewarm

    def server_said(self, message: bytes) -> None:
        event = decode_event(message, self)
        lane = [key for key in self.turns if isinstance(key, tuple) and key[0] == event.stream_id]
        if event.response:
            response_id = event.response.id and clip(event.response.id, MAX_ID_LENGTH)
            if response_id and response_id == self._refused_id:
                return
            if lane and event.type == "response.created" and self.turns[lane[0]].response_id not in (None, response_id):
                self.end(lane.pop(0))  # its terminal event never came, or could not be read
            if not lane:
                lane.append((event.stream_id, next(_serial)))
                self.begin(lane[0])  # the successor of a steered response
        if not lane or _is_about_a_buffer(event.error):
            return
        # An error with a status refuses a request. One from the response's own stream precedes its terminal event.
        refusal = event.type == "error" and isinstance(event.status, int)
        key = next((key for key in lane if self.turns[key].response_id is None), lane[0]) if refusal else lane[0]
        facts = self.turns[key]
        read_event(facts, event, message)
        if refusal:
            self._refused_id = facts.response_id or self._refused_id
        if refusal or facts.closed or (facts.failure and facts.response_id is None):
            self.end(key)


def _is_about_a_buffer(error: object) -> bool:
    """Uploads to content buffers share the socket, and their errors end no response."""
    return isinstance(error, dict) and isinstance(details := error.get("details"), dict) and "buffer_id" in details


RESPONSES = Dialect(
    "openai_responses",
    read,
    _recognise,
    posts=paths("/responses(?:/compact)?"),
    polls=paths(r"/responses/[^/]+(?P<cancel>/cancel)?"),
    sockets=paths("/responses"),
    conversation=_Socket,
    read_request=reader_of(_Request),
)
DIALECTS = (RESPONSES,)
