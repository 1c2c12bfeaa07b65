"""OpenAI Responses, over HTTP and WebSocket. Realtime shares its events."""

from itertools import count
from typing import Any

from whystop.dialects.base import Conversation, Dialect, note_call, note_request, paths
from whystop.dialects.failures import failure_of, read_error_body
from whystop.dialects.openai_chat import NO_DETAILS, TokenDetails
from whystop.stops.facts import MAX_ID_LENGTH, Choice, Facts, is_count
from whystop.text import clip
from whystop.wire.decoding import Decoder, Shape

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


class _Usage(Shape):
    input_tokens: int | None = None
    output_tokens: int | None = None
    input_tokens_details: TokenDetails | None = None
    input_token_details: TokenDetails | None = None  # Realtime
    output_tokens_details: TokenDetails | None = None


class _Details(Shape):
    reason: str | None = None
    error: Any = None


class _Response(Shape):
    id: str | None = None
    model: str | None = None
    status: str | int | None = None
    background: bool | None = None
    max_output_tokens: int | str | None = None
    incomplete_details: _Details | None = None
    status_details: _Details | None = None  # Realtime
    output: list[_Item] | None = None
    usage: _Usage | None = None
    error: Any = None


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


def read(facts: Facts, document: bytes) -> None:
    read_event(facts, decode_event(document), document)


def read_event(facts: Facts, event: Event, document: bytes) -> None:
    kind = event.type or ""
    if event.delta:
        _read_delta(facts.choice(), kind)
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


def _read_delta(choice: Choice, kind: str) -> None:
    if kind == "response.output_text.delta" or "audio" in kind or kind == "response.text.delta":
        choice.output()
    elif "reasoning" in kind:
        choice.reasoning()
    elif kind == "response.refusal.delta":
        choice.refusal()
    elif kind in ("response.function_call_arguments.delta", "response.custom_tool_call_input.delta"):
        choice.client_call()


def _read_item(choice: Choice, item: _Item, *, whole: bool) -> None:
    kind = item.type or ""
    if kind == "message":
        for part in [_Part(text=item.content)] if isinstance(item.content, str) else item.content or ():
            if part.type == "refusal":
                choice.refusal()
            elif part.text or "text" not in (part.type or "text"):
                choice.output()
    elif _is_for_the_client(item):
        note_call(choice, None, item.arguments if whole and kind == "function_call" else None)
        choice.end_arguments(None)
    elif kind.endswith("_call"):
        choice.output()


def _is_for_the_client(item: _Item) -> bool:
    if item.type == "shell_call":
        return not (item.environment and "container" in (item.environment.type or ""))
    return item.type in _CLIENT_CALLS or (item.execution == "client" and (item.type or "").endswith("_call"))


def _read_response(facts: Facts, response: _Response) -> None:
    facts.identify(response.id, response.model)
    if response.background is not None:
        facts.background = response.background
    if facts.max_tokens is None and isinstance(limit := response.max_output_tokens, int) and is_count(limit):
        facts.max_tokens = limit
    details = response.incomplete_details or response.status_details or _Details()
    facts.fail(failure_of(response.error or details.error))
    choice = facts.choice()
    if isinstance(value := details.reason or response.status, str):
        facts.unfinished = response.status in UNFINISHED
        if not facts.unfinished:
            choice.stop(value)
    for item in response.output or ():
        _read_item(choice, item, whole=not facts.unfinished)
    if usage := response.usage:
        cache = usage.input_tokens_details or usage.input_token_details or NO_DETAILS
        reasoning = (usage.output_tokens_details or NO_DETAILS).reasoning_tokens
        facts.count(usage.input_tokens, usage.output_tokens, cache.cached_tokens, cache.cache_write_tokens, reasoning)


class _CacheOptions(Shape):
    prewarm: bool | None = None


class _Create(Shape):
    type: str | None = None
    model: str | None = None
    max_output_tokens: int | None = None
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
            facts.model = facts.max_tokens = None
            note_request(facts, create.model or self.model, True, create.max_output_tokens)
            self.model = facts.model
            prewarm = create.prompt_cache_options and create.prompt_cache_options.prewarm
            facts.is_generation = create.generate is not False and not prewarm

    def server_said(self, message: bytes) -> None:
        event = decode_event(message)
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
    posts=paths("/responses"),
    polls=paths(r"/responses/[^/]+(?P<cancel>/cancel)?"),
    sockets=paths("/responses"),
    conversation=_Socket,
)
