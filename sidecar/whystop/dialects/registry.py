"""Every dialect, and which one a request or a document speaks."""

import re
from enum import Enum, auto
from functools import lru_cache
from importlib import import_module
from typing import Any
from urllib.parse import unquote

import msgspec

from whystop.dialects import embeddings
from whystop.dialects.base import Dialect, Part, Recognised
from whystop.wire.decoding import Decoder

# Each module lists its dialects in DIALECTS. The first whose path or marks fit is taken.
_MODULES = (
    "bedrock_invoke",  # first, as its marks stand beside those of the model inside
    "openai_chat",
    "openai_responses",
    "openai_realtime",
    "anthropic",
    "gemini_interactions",
    "gemini",
    "gemini_live",
    "bedrock_converse",
    "ollama",
    "cohere",
    "llama_cpp",
)
DIALECTS: dict[str, Dialect] = {
    dialect.name: dialect for name in _MODULES for dialect in import_module(f"whystop.dialects.{name}").DIALECTS
}
HTTP_DIALECTS = sorted(name for name, dialect in DIALECTS.items() if dialect.read)  # the rest are WebSockets alone
OTHER = Dialect("other")

_PATH_TAIL = 1024  # the patterns look no further back, which also bounds their work and the cache
_AZURE_DEPLOYMENT = re.compile(r"/deployments/([^/]+)/")
_RECOGNISERS = [dialect.recognise for dialect in DIALECTS.values() if dialect.recognise]
_decode = Decoder(dict[str, Any]).decode


class Kind(Enum):
    GENERATION = auto()
    POLL = auto()
    SOCKET = auto()
    EMBEDDING = auto()
    OTHER = auto()


class Trust(Enum):
    """How far an endpoint's dialect can be taken for that of the response."""

    CERTAIN = auto()
    NAMED = auto()  # by the user, for a saved response: the marks only tell its variants apart
    SHARED = auto()  # other APIs use the same path, so another dialect's marks overrule it
    NONE = auto()  # it may be any service, so only a response with a dialect's marks is a generation


class Endpoint(msgspec.Struct, frozen=True, eq=False):  # hashed by identity, as the key of a cache
    dialect: Dialect
    kind: Kind
    model: str | None = None
    stream: bool | None = None
    deployment: str | None = None  # stands for the model where the body names none
    trust: Trust = Trust.CERTAIN
    base_path: str = ""  # what comes before the API's own part of the path


def identify(method: str, path: str, *, websocket: bool = False) -> Endpoint:
    return _identify(method, path[-_PATH_TAIL:], websocket)


@lru_cache(maxsize=512)
def _identify(method: str, path: str, websocket: bool) -> Endpoint:
    for dialect in DIALECTS.values():
        if websocket:
            if dialect.sockets and dialect.sockets.search(path):
                return Endpoint(dialect, Kind.SOCKET, stream=True)
        elif method == "POST" and dialect.posts and (match := dialect.posts.search(path)):
            return _endpoint_at(match, dialect, Kind.GENERATION)
        elif dialect.polls and (poll := dialect.polls.search(path)) and method == ("POST" if poll["cancel"] else "GET"):
            return Endpoint(dialect, Kind.POLL, base_path=path[: poll.start()])
    for pattern in embeddings.PATHS if method == "POST" else ():
        if match := pattern.search(path):
            return _endpoint_at(match, embeddings.EMBEDDINGS, Kind.EMBEDDING)
    return Endpoint(OTHER, Kind.OTHER)


def _endpoint_at(match: re.Match[str], dialect: Dialect, kind: Kind) -> Endpoint:
    path, named = match.string, match.groupdict()
    base_path = path[: match.start()]
    if model := named.get("model"):
        return Endpoint(dialect, kind, unquote(model), bool(named.get("stream")), base_path=base_path)
    deployment = _AZURE_DEPLOYMENT.search(path)
    return Endpoint(
        dialect,
        kind,
        stream=True if named.get("stream") else None,
        deployment=unquote(deployment[1]) if deployment else None,
        trust=Trust.SHARED if dialect.shared_posts and dialect.shared_posts.search(path) else Trust.CERTAIN,
        base_path=base_path,
    )


def recognise(document: bytes) -> Recognised | None:
    """An error in a shape that several APIs share is OTHER's. Raises UnreadableError unless given a JSON object."""
    body = _decode(document)
    for by_marks in _RECOGNISERS:
        if found := by_marks(body):
            return found
    return Recognised(OTHER, Part.ERROR) if body.get("error") or body.get("object") == "error" else None
