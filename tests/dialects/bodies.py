"""Short ways to write a response and get its record."""

import base64
import json

from tools.playback import Playback
from whystop.mock.framing import aws_frame

CHAT = "/v1/chat/completions"
RESPONSES = "/v1/responses"
MESSAGES = "/v1/messages"
GEMINI = "/v1/models/m:generateContent"
INTERACTIONS = "/v1/interactions"
DONE = b"[DONE]"


def encode(document):
    return document if isinstance(document, bytes) else json.dumps(document).encode()


def sse(*events):
    return b"".join(b"data: %s\n\n" % encode(event) for event in events)


def aws_event(name, payload):
    return aws_frame({":message-type": "event", ":event-type": name}, encode(payload))


def aws_chunks(*documents):
    return b"".join(aws_event("chunk", {"bytes": base64.b64encode(encode(each)).decode()}) for each in documents)


def delta(finish_reason=None, **fields):
    return {"choices": [{"index": 0, "delta": fields, "finish_reason": finish_reason}]}


def completion(finish_reason="stop", message=None, usage=None, **fields):
    choice = {"message": message or {"content": "hi"}, "finish_reason": finish_reason, **fields}
    return {"choices": [choice], "usage": usage}


def call(arguments, **fields):
    return [{"function": {"arguments": arguments}, **fields}]


def records(path, body, request=None, **options):
    playback = Playback()
    playback.call(path, encode(request or {"model": "m"}), [encode(body)], **options)
    return playback.records


def record(path, body, request=None, **options):
    [only] = records(path, body, request, **options)
    return only


def picked(found, expected):
    """The fields of `found` that `expected` names."""
    return {name: found.get(name) for name in expected}


def verdict(found):
    return found["reason"], found["detail"]
