"""Which API a path belongs to. Only the end of the path counts, so any prefix works."""

import re
from collections.abc import Mapping
from typing import TypeVar

from whystop.mock.api import Api, BackgroundApi, HttpApi, SocketApi
from whystop.mock.apis.anthropic import Messages
from whystop.mock.apis.bedrock import Converse, InvokeClaude, InvokeNova
from whystop.mock.apis.cohere import CohereV1, CohereV2
from whystop.mock.apis.gemini import Generate, GenerateArray
from whystop.mock.apis.gemini_interactions import Interactions
from whystop.mock.apis.gemini_live import Live
from whystop.mock.apis.llama_cpp import Completion
from whystop.mock.apis.ollama import OllamaChat, OllamaGenerate
from whystop.mock.apis.openai_chat import Chat, Completions
from whystop.mock.apis.openai_realtime import Realtime
from whystop.mock.apis.openai_responses import Responses, ResponsesSocket

AnyApi = TypeVar("AnyApi", bound=Api)

# The first match wins. A path that asks for Gemini's SSE is matched with `?alt=sse` after it.
GENERATIONS: Mapping[str, HttpApi] = {
    r"(/deployments/(?P<model>[^/]+))?/chat/completions": Chat(),
    r"(/deployments/(?P<model>[^/]+))?/completions": Completions(),
    r"/responses": Responses(),
    r"/messages": Messages(),
    r"/models/(?P<model>[^/]+):(rawPredict|(?P<stream>streamRawPredict))(\?alt=sse)?": Messages(),
    r"/(?P<model>[^/]+):(?P<stream>streamGenerateContent)": GenerateArray(),
    r"/(?P<model>[^/]+):(generateContent|(?P<stream>streamGenerateContent))(\?alt=sse)?": Generate(),
    r"/interactions(\?alt=sse)?": Interactions(),
    r"/model/(?P<model>.+)/converse(?P<stream>-stream)?": Converse(),
    r"/model/(?P<model>.*nova.*)/invoke(?P<stream>-with-response-stream)?": InvokeNova(),
    r"/model/(?P<model>.+)/invoke(?P<stream>-with-response-stream)?": InvokeClaude(),
    r"/v1/chat": CohereV1(),
    r"/v2/chat": CohereV2(),
    r"/completion": Completion(),
    r"/api/chat": OllamaChat(),
    r"/api/generate": OllamaGenerate(),
}
JOBS: Mapping[str, BackgroundApi] = {
    r"/responses/(?P<id>[^/]+)(?P<cancel>/cancel)?": Responses(),
    r"/interactions/(?P<id>[^/]+)(?P<cancel>/cancel)?": Interactions(),
}
SOCKETS: Mapping[str, SocketApi] = {
    r"/responses": ResponsesSocket(),
    r"/realtime": Realtime(),
    r"[./]BidiGenerateContent(Constrained)?": Live(),
}


def route(table: Mapping[str, AnyApi], path: str) -> tuple[AnyApi, dict[str, str | None]] | None:
    """The API, and the named parts of the path."""
    for pattern, api in table.items():
        if match := re.search(pattern + "$", path):
            return api, match.groupdict()
    return None
