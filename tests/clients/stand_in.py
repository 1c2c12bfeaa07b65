"""The providers, for a machine with no network: the mock's answers, but only at the real hosts' real paths."""

import json
import re
import ssl
from contextlib import asynccontextmanager
from dataclasses import dataclass, field

from aiohttp import web

from tests.sdks.test_bedrock import check_signature
from whystop.mock.routes import SOCKETS, route
from whystop.mock.server import make_app
from whystop.mock.sockets import Conversation

_ENDING = "only-prose"  # the normal one would have the coding agents run their tools
GEMINI = "generativelanguage.googleapis.com"
_GENERATE = r"[\w.-]+:(generateContent|streamGenerateContent)"
_VERTEX_MODELS = "/v1beta1/projects/mine/locations/us-east5/publishers/google/models"
_LIVE = r"/+ws/google\.ai\.generativelanguage\.v1(alpha|beta)?\.GenerativeService\.BidiGenerateContent"
# Where a model answers.
MODELS = {
    "api.openai.com": r"/v1/(chat/completions|responses)",
    "api.anthropic.com": r"/v1/messages",
    "api.groq.com": r"/openai/v1/chat/completions",
    "api.together.ai": r"/v1/chat/completions",
    "mine.openai.azure.com": r"/openai/deployments/[\w.-]+/chat/completions",
    "bedrock-runtime.eu-west-1.amazonaws.com": r"/model/[^/]+/converse(-stream)?",
    "us-east5-aiplatform.googleapis.com": f"{_VERTEX_MODELS}/{_GENERATE}",
    GEMINI: rf"/v1(alpha|beta)?/models/{_GENERATE}|{_LIVE}",
    "localhost:8000": r"/v1/(chat/completions|responses)",
    "localhost:11434": r"/api/chat",
    "127.0.0.1:11434": r"/api/chat",
}
_FILE = {"name": "files/1", "uri": f"https://{GEMINI}/v1beta/files/1", "mimeType": "text/plain"}
# What else the clients need.
OTHER_ANSWERS = {
    "oauth2.googleapis.com/token": {"access_token": "made-up-token", "expires_in": 3600},
    "api.openai.com/v1/traces/ingest": {},
    f"{GEMINI}/upload/v1/files": {"file": _FILE},
    f"{GEMINI}/upload/v1beta/files": {"file": _FILE},
}
_UPLOAD_HEADERS = {
    "x-goog-upload-url": f"https://{GEMINI}/upload/v1beta/files?upload_id=1&upload_protocol=resumable",
    "x-goog-upload-status": "final",
}
TLS_HOSTS = ["oauth2.googleapis.com", *(host for host in MODELS if ":" not in host)]


@dataclass
class Received:
    line: str  # the method, host and path
    query: dict
    headers: dict
    bodies: list = field(default_factory=list)  # one, or each message of a WebSocket
    calls: int = 0  # to a model


class _NotedConversation(Conversation):
    def __init__(self, request, api, received):
        super().__init__(request, api, pace=0, default_ending=_ENDING)
        self._received = received

    async def _respond(self, message):
        self._received.bodies.append(message)
        # Gemini Live's set-up and Codex's warm-up ask for no answer.
        self._received.calls += "setup" not in message and message.get("generate", True)
        await super()._respond(message)


def _parsed(body):
    try:
        return json.loads(body)
    except ValueError:
        return body


def _gatekeeper(log):
    @web.middleware
    async def keep(request, handler):
        headers = {name.lower(): value for name, value in request.headers.items()}
        received = Received(f"{request.method} {request.host}{request.path}", dict(request.query), headers)
        log.append(received)
        if request.body_exists:
            received.bodies.append(_parsed(await request.read()))
        if (answer := OTHER_ANSWERS.get(request.host + request.path)) is not None:
            return web.json_response(answer, headers=_UPLOAD_HEADERS if request.host == GEMINI else None)
        if not re.fullmatch(MODELS.get(request.host, ""), request.path):
            return web.json_response({"error": {"message": "No such path."}}, status=404)
        if "aiplatform" in request.host and headers.get("authorization") != "Bearer made-up-token":
            return web.json_response({"error": {"message": "No token."}}, status=401)
        if request.method == "GET" and (socket := route(SOCKETS, request.path)):
            return await _NotedConversation(request, socket[0], received).run()
        received.calls = 1
        return await (check_signature(request, handler) if "bedrock" in request.host else handler(request))

    return keep


@asynccontextmanager
async def standing_in(authority):
    """Takes the real ports, so it belongs in a network namespace. Gives the list of what it has received."""
    log, app = [], make_app(0, _ENDING)
    app.middlewares.append(_gatekeeper(log))
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert(*TLS_HOSTS).configure_cert(tls)
    runner = web.AppRunner(app, access_log=None)
    await runner.setup()
    try:
        for port, context in ((443, tls), (8000, None), (11434, None)):
            await web.TCPSite(runner, "127.0.0.1", port, ssl_context=context).start()
        yield log
    finally:
        await runner.cleanup()
