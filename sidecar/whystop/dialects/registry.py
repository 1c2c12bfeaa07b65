"""Every dialect, and which one a request speaks."""

import re
from enum import Enum, auto
from functools import lru_cache
from typing import NamedTuple
from urllib.parse import unquote

from whystop.dialects import (
    anthropic,
    bedrock_converse,
    bedrock_invoke,
    cohere,
    gemini,
    gemini_interactions,
    gemini_live,
    ollama,
    openai_chat,
    openai_realtime,
    openai_responses,
)
from whystop.dialects.base import Dialect

# The first whose path fits is taken.
DIALECTS = {
    dialect.name: dialect
    for dialect in (
        openai_chat.CHAT,
        openai_chat.COMPLETIONS,
        openai_responses.RESPONSES,
        openai_realtime.REALTIME,
        anthropic.MESSAGES,
        gemini.GENERATE,
        gemini_interactions.INTERACTIONS,
        gemini_live.LIVE,
        bedrock_converse.CONVERSE,
        bedrock_invoke.INVOKE,
        cohere.CHAT,
        ollama.OLLAMA,
    )
}
OTHER = Dialect("other")

_PATH_TAIL = 1024  # the patterns look no further back, which also bounds their work and the cache
_AZURE_DEPLOYMENT = re.compile(r"/deployments/([^/]+)/")


class Kind(Enum):
    GENERATION = auto()
    POLL = auto()
    SOCKET = auto()
    OTHER = auto()


class Endpoint(NamedTuple):
    dialect: Dialect
    kind: Kind
    model: str | None = None
    stream: bool | None = None
    deployment: str | None = None  # stands for the model where the body names none


def identify(method: str, path: str, *, websocket: bool = False) -> Endpoint:
    return _identify(method, path[-_PATH_TAIL:], websocket)


@lru_cache(maxsize=512)
def _identify(method: str, path: str, websocket: bool) -> Endpoint:
    for dialect in DIALECTS.values():
        if websocket:
            if dialect.sockets and dialect.sockets.search(path):
                return Endpoint(dialect, Kind.SOCKET, stream=True)
        elif method == "POST" and dialect.posts and (match := dialect.posts.search(path)):
            model, stream = map(match.groupdict().get, ("model", "stream"))
            if model:
                return Endpoint(dialect, Kind.GENERATION, unquote(model), bool(stream))
            deployment = _AZURE_DEPLOYMENT.search(path)
            name = unquote(deployment[1]) if deployment else None
            return Endpoint(dialect, Kind.GENERATION, stream=True if stream else None, deployment=name)
        elif dialect.polls and (poll := dialect.polls.search(path)) and method == ("POST" if poll["cancel"] else "GET"):
            return Endpoint(dialect, Kind.POLL)
    return Endpoint(OTHER, Kind.OTHER)
