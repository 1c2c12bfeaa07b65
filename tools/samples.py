"""What the mock says for each API and ending, without running its server."""

import gzip
import random
import sys
import zlib
from collections.abc import Callable, Iterator
from typing import NamedTuple

import brotli

from whystop.mock.answer import Answer, Call, Json
from whystop.mock.api import Api, HttpApi, SocketApi
from whystop.mock.endings import ENDINGS
from whystop.mock.framing import dump
from whystop.mock.routes import GENERATIONS, SOCKETS, route

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

_LIMIT = 64
# Each path with its streaming form.
HTTP_PATHS = {
    "/v1/chat/completions": "/v1/chat/completions",
    "/v1/completions": "/v1/completions",
    "/v1/responses": "/v1/responses",
    "/v1/messages": "/v1/messages",
    "/v1/models/m:generateContent": "/v1/models/m:streamGenerateContent?alt=sse",
    "/v1beta/models/m:generateContent": "/v1beta/models/m:streamGenerateContent",
    "/v1/interactions": "/v1/interactions",
    "/model/m/converse": "/model/m/converse-stream",
    "/model/nova/invoke": "/model/nova/invoke-with-response-stream",
    "/model/claude/invoke": "/model/claude/invoke-with-response-stream",
    "/v1/chat": "/v1/chat",
    "/v2/chat": "/v2/chat",
    "/completion": "/completion",
    "/api/chat": "/api/chat",
    "/api/generate": "/api/generate",
}
# Each path with the client's messages that ask for one answer.
SOCKET_PATHS: dict[str, list[Json]] = {
    "/v1/responses": [{"type": "response.create", "model": "m", "max_output_tokens": _LIMIT}],
    "/v1/realtime": [{"type": "response.create"}],
    "/ws/Service.BidiGenerateContent": [{"setup": {"model": "models/m"}}, {"clientContent": {"turnComplete": True}}],
}
CODINGS: dict[str, Callable[[bytes], bytes]] = {
    "identity": bytes,
    "gzip": lambda data: gzip.compress(data, 1),
    "deflate": zlib.compress,
    "br": lambda data: brotli.compress(data, quality=1),
    "zstd": zstd.compress,
}


class Sample(NamedTuple):
    path: str
    ending: str
    stream: bool
    request: bytes
    pieces: list[bytes]  # one for each event
    opening: int  # how many of them come before those that say how the answer ended


def http_samples() -> Iterator[Sample]:
    for paths in HTTP_PATHS.items():
        for stream, path in zip((False, True), paths, strict=True):
            found = route(GENERATIONS, path)
            assert found, path
            request = dump({"model": "m", "stream": stream, "max_tokens": _LIMIT})
            for answer in _answers(found[0], stream=stream):
                opening = len(list(found[0].opening(answer))) if stream else 0
                yield Sample(path, answer.ending.name, stream, request, _pieces(found[0], answer), opening)


def socket_samples() -> Iterator[tuple[str, list[tuple[bool, Json]]]]:
    """A path and its messages, each with whether the client sent it."""
    for path, asking in SOCKET_PATHS.items():
        found = route(SOCKETS, path)
        assert found, path
        api: SocketApi = found[0]
        for answer in _answers(api, stream=True):
            said = [*api.greeting({"model": "m"}), *api.events(answer)]
            yield path, [(True, message) for message in asking] + [(False, message) for message in said]


def _answers(api: Api, *, stream: bool) -> Iterator[Answer]:
    for name in api.endings(stream):
        if name not in api.rejections and ENDINGS[name].fault is None:
            random.seed(name)  # the mock makes its token counts up
            yield api.answer(Call("m", stream, _LIMIT, include_usage=True), name)


def _pieces(api: HttpApi, answer: Answer) -> list[bytes]:
    if not answer.call.stream:
        return [dump(api.whole(answer))]
    framing = api.framing
    events = enumerate(api.events(answer))
    pieces = [(framing.separator if position else framing.opener) + framing.encode(event) for position, event in events]
    return [*pieces, framing.closer]
