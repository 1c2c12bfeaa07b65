"""Reading a request body, whatever it holds."""

import json

from whystop.mock.answer import Call, Failure, Json, RejectedError
from whystop.mock.fields import find, find_all, text
from whystop.mock.wishes import read_wishes

_MOST_CHOICES = 128

# Each setting, under every name that an API gives it.
_LIMIT = (
    "max_completion_tokens",
    "max_tokens",
    "max_output_tokens",
    "generation_config.max_output_tokens",
    "inference_config.max_tokens",
    "inference_config.max_new_tokens",
    "options.num_predict",
    "n_predict",
    "max_gen_len",
    "max_tokens_to_sample",
    "text_generation_config.max_token_count",
)
_CHOICES = ("n", "generation_config.candidate_count")
_STOP_STRINGS = ("stop", "stop_sequences", "inference_config.stop_sequences")
_CONTINUATION_TOKEN = ("continuation_token", "generation_config.continuation_token")


def parse_object(data: bytes | str) -> Json:
    try:
        body = json.loads(data)
    except (ValueError, RecursionError):
        raise RejectedError(Failure(400, "The request is not valid JSON.")) from None
    if not isinstance(body, dict):
        raise RejectedError(Failure(400, "The request must be a JSON object."))
    return body


def read_call(body: Json, *, stream: bool, model: str | None = None, size: int = 0) -> Call:
    # Realtime's "inf" and Ollama's -1 both mean no limit.
    limits = [limit for limit in find_all(body, *_LIMIT) if type(limit) is int and limit >= 0]
    window = find(body, "options.num_ctx")
    choices = find(body, *_CHOICES)
    if choices is not None and not (type(choices) is int and 1 <= choices <= _MOST_CHOICES):
        raise RejectedError(Failure(400, f"The number of choices must be from 1 to {_MOST_CHOICES}."))
    stops = find(body, *_STOP_STRINGS)
    return Call(
        model=model or text(find(body, "model", "agent")) or "mock",
        stream=stream,
        limit=min(limits, default=None),
        choices=choices or 1,
        stop_string=text(stops[0] if isinstance(stops, list) and stops else stops) or Call.stop_string,
        resumes=bool(find(body, *_CONTINUATION_TOKEN)),
        background=body.get("background") is True,
        include_usage=find(body, "stream_options.include_usage") is True,
        lane=text(body.get("stream_id")),
        size=size,
        window=window if type(window) is int else None,
        wishes=read_wishes(body),
    )
