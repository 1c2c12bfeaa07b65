"""The lists of models, which applications fetch before their first call. There is a model for each ending."""

import re
from collections.abc import Callable, Mapping

from aiohttp import web

from whystop.mock.answer import Json
from whystop.mock.endings import ENDINGS

_NAMES = [f"mock-{name}" for name in ENDINGS]
_CREATED = "2025-01-01T00:00:00Z"
_CREATED_UNIX = 1_735_689_600
_GOOGLE_HEADERS = ("x-goog-api-key", "x-goog-api-client")
_OLLAMA_DETAILS = {"format": "gguf", "family": "mock"}


def _shared(name: str) -> Json:
    """OpenAI, Anthropic and Cohere have one path, and their fields do not clash."""
    openai = {"id": name, "object": "model", "created": _CREATED_UNIX, "owned_by": "whystop"}
    return {**openai, "type": "model", "display_name": name, "created_at": _CREATED, "name": name}


def _shared_list() -> Json:
    models = [_shared(name) for name in _NAMES]
    page = {"has_more": False, "first_id": _NAMES[0], "last_id": _NAMES[-1]}
    return {"object": "list", "data": models, "models": models, **page}


def _gemini(name: str) -> Json:
    return {"name": f"models/{name}", "displayName": name, "supportedGenerationMethods": ["generateContent"]}


def _ollama(name: str) -> Json:
    return {"name": name, "model": name, "modified_at": _CREATED, "size": 0, "digest": "", "details": _OLLAMA_DETAILS}


def _bedrock(name: str) -> Json:
    return {"modelId": name, "modelArn": f"arn:aws:bedrock:us-east-1::foundation-model/{name}", "modelName": name}


def _gemini_list() -> Json:
    models = [_gemini(name) for name in _NAMES]
    return {"models": models, "publisherModels": models}


def _ollama_show() -> Json:
    return {"details": _OLLAMA_DETAILS, "model_info": {}, "capabilities": ["completion", "tools"]}


# A group in the pattern is the name of one model, and any name is known.
_Pages = Mapping[str, Callable[..., Json]]
_GOOGLE_PAGES: _Pages = {r"GET .*/models": _gemini_list, r"GET .*/models/([^/]+)": _gemini}
_PAGES: _Pages = {
    r"GET .*/models": _shared_list,
    r"GET .*/models/(.+)": _shared,
    r"GET .*/foundation-models": lambda: {"modelSummaries": [_bedrock(name) for name in _NAMES]},
    r"GET .*/api/tags": lambda: {"models": [_ollama(name) for name in _NAMES]},
    r"POST .*/api/show": _ollama_show,
}


def models_page(request: web.Request) -> Json | None:
    # Google has the same path too, and only the caller tells them apart.
    for_google = "key" in request.query or any(name in request.headers for name in _GOOGLE_HEADERS)
    for pattern, page in (_GOOGLE_PAGES if for_google else _PAGES).items():
        if match := re.fullmatch(pattern, f"{request.method} {request.path}"):
            return page(*match.groups())
    return None
