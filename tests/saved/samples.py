"""Small responses, and reading them as a file."""

import json

from whystop.saved.files import read_file
from whystop.saved.findings import Call


def chat(finish_reason="stop", text="Café au lait.", **more):
    choice = {"index": 0, "message": {"role": "assistant", "content": text}, "finish_reason": finish_reason}
    usage = {"prompt_tokens": 9, "completion_tokens": 5}
    return {"id": "c1", "object": "chat.completion", "model": "gpt", "choices": [choice], "usage": usage, **more}


def chunk(finish_reason=None, response_id="c1"):
    return {"id": response_id, "choices": [{"index": 0, "delta": {"content": "é"}, "finish_reason": finish_reason}]}


def claude(stop_reason="end_turn"):
    content = [{"type": "text", "text": "Hi."}]
    return {"type": "message", "id": "m1", "model": "claude", "content": content, "stop_reason": stop_reason}


def gemini(finish_reason="STOP", **more):
    candidate = {"content": {"parts": [{"text": "Hi."}]}, "finishReason": finish_reason}
    return {"candidates": [candidate], "usageMetadata": {"candidatesTokenCount": 5}, "modelVersion": "gemini", **more}


def ollama(done_reason=None):
    return {"model": "llama", "message": {"content": "Hi"}, "done": bool(done_reason), "done_reason": done_reason}


def openai_line(name, body, status=200):
    response = {"status_code": status, "request_id": "req_1", "body": body}
    return {"id": "batch_req_1", "custom_id": name, "response": response, "error": None}


def lines(*documents):
    return "".join(f"{d if isinstance(d, str) else json.dumps(d, ensure_ascii=False)}\n" for d in documents)


def events(*documents):
    return "".join(f"data: {lines(document)}\n" for document in documents)


def har(*entries):
    return json.dumps({"log": {"version": "1.2", "entries": entries}}, indent=2)


def entry(url, body, status=200, method="POST", request=None, **response):
    content = {"text": body if isinstance(body, str) else json.dumps(body)}
    return {
        "request": {"method": method, "url": url, "postData": {"text": json.dumps(request or {})}},
        "response": {"status": status, "headers": [], "content": content, **response},
    }


def findings(data, dialect=None, chunk_size=4096):
    data = data.encode() if isinstance(data, str) else data
    return list(read_file((data[n : n + chunk_size] for n in range(0, len(data), chunk_size)), dialect, {}))


def outcomes(data, **options):
    """For each finding, its place and then its reason or its cause."""
    return [(f.place, f.generation.stop.reason if isinstance(f, Call) else f.cause) for f in findings(data, **options)]


def fields(data, **options):
    (call,) = findings(data, **options)
    return call.generation.fields()
