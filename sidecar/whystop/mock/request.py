"""Reading a request body, whatever it holds."""

import json
from typing import Any

from whystop.mock.answer import Call, Failure, Json, RejectedError

_MOST_CHOICES = 128

# Each setting, under every name that an API gives it.
_LIMIT = (
    "max_completion_tokens",
    "max_tokens",
    "max_output_tokens",
    "generationConfig.maxOutputTokens",
    "generation_config.max_output_tokens",
    "inferenceConfig.maxTokens",
    "inferenceConfig.max_new_tokens",
    "options.num_predict",
    "n_predict",
)
_CHOICES = ("n", "generationConfig.candidateCount")
_STOP_STRINGS = ("stop", "stop_sequences", "inferenceConfig.stopSequences")
_CONTINUATION_TOKEN = ("continuation_token", "continuationToken", "generationConfig.continuationToken")


def parse_object(data: bytes | str) -> Json:
    try:
        body = json.loads(data)
    except (ValueError, RecursionError):
        raise RejectedError(Failure(400, "The request is not valid JSON.")) from None
    if not isinstance(body, dict):
        raise RejectedError(Failure(400, "The request must be a JSON object."))
    return body


def find(body: Json, *paths: str) -> Any:
    """The value at the first of the dotted paths that has one."""
    for path in paths:
        value: Any = body
        for key in path.split("."):
            value = value.get(key) if isinstance(value, dict) else None
        if value is not None:
            return value
    return None


def read_call(body: Json, *, stream: bool, model: str | None = None, size: int = 0) -> Call:
    limit = find(body, *_LIMIT)
    choices = find(body, *_CHOICES)
    if choices is not None and not (type(choices) is int and 1 <= choices <= _MOST_CHOICES):
        raise RejectedError(Failure(400, f"The number of choices must be from 1 to {_MOST_CHOICES}."))
    stops = find(body, *_STOP_STRINGS)
    return Call(
        model=model or _text(find(body, "model", "agent")) or "mock",
        stream=stream,
        # Realtime's "inf" and Ollama's -1 both mean no limit.
        limit=limit if type(limit) is int and limit >= 0 else None,
        choices=choices or 1,
        stop_string=_text(stops[0] if isinstance(stops, list) and stops else stops) or Call.stop_string,
        resumes=bool(find(body, *_CONTINUATION_TOKEN)),
        background=body.get("background") is True,
        include_usage=find(body, "stream_options.include_usage") is True,
        lane=_text(body.get("stream_id")),
        size=size,
    )


def _text(value: object) -> str | None:
    return value if isinstance(value, str) else None
