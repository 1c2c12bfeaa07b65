"""The output item of a Responses or Realtime answer, and the events that build it."""

from collections.abc import Iterator

from whystop.mock.answer import Answer, Json, pieces


def items(answer: Answer) -> list[Json]:
    """The one item of the answer, or none if it is empty."""
    ending = answer.ending
    item: Json = {"id": f"item_{answer.id}", "status": "completed" if answer.stop == "completed" else "incomplete"}
    if ending.arguments:
        call = {"call_id": f"call_{answer.id}", "name": answer.tool, "arguments": ending.arguments}
        return [{**item, "type": "function_call", **call}]
    if ending.thinking:
        return [{**item, "type": "reasoning", "summary": []}]
    if ending.text:
        return [{**item, "type": "message", "role": "assistant", "content": [_part(answer, ending.text)]}]
    return []


def open_items(answer: Answer) -> Iterator[Json]:
    for item in items(answer):
        blank: Json = {"arguments": "", "content": [], "status": "in_progress"}
        started = {key: blank.get(key, value) for key, value in item.items()}
        yield {"type": "response.output_item.added", "output_index": 0, "item": started}
        place = {"item_id": item["id"], "output_index": 0}
        for piece in pieces(answer.ending.arguments):
            yield {"type": "response.function_call_arguments.delta", **place, "delta": piece}
        for part in item.get("content", ()):
            place["content_index"] = 0
            yield {"type": "response.content_part.added", **place, "part": _part(answer, "")}
            for piece in pieces(answer.ending.text):
                yield {"type": f"response.{part['type']}.delta", **place, "delta": piece, "logprobs": []}


def close_items(answer: Answer) -> Iterator[Json]:
    for item in items(answer):
        place = {"item_id": item["id"], "output_index": 0}
        if answer.ending.arguments:
            call = {key: item[key] for key in ("call_id", "name", "arguments")}
            yield {"type": "response.function_call_arguments.done", **place, **call}
        for part in item.get("content", ()):
            place["content_index"] = 0
            yield {**part, "type": f"response.{part['type']}.done", **place, "logprobs": []}
            yield {"type": "response.content_part.done", **place, "part": part}
        yield {"type": "response.output_item.done", "output_index": 0, "item": item}


def _part(answer: Answer, text: str) -> Json:
    if answer.ending.name == "refused":
        return {"type": "refusal", "refusal": text}
    return {"type": "output_text", "text": text, "annotations": []}
