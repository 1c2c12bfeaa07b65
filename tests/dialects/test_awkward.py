"""Awkward JSON, damaged events and very large documents must not cost the stop reason."""

import json

import pytest

from tests.dialects.bodies import CHAT, DONE, MESSAGES, aws_event, call, completion, delta, encode, record, sse, verdict
from tools.playback import Playback
from tools.samples import http_samples
from whystop.stops.facts import MAX_CHOICES, Ending
from whystop.wire.limits import ABRIDGE_FROM, MAX_OBJECTS

TRUNCATED = [sample for sample in http_samples() if sample.ending == "truncated" and not sample.stream]
ODD_VALUES = ["\ud83d", float("-inf"), float("nan"), 10**40, 1.5, True, None, "text", [], [[1]], {"a": {}}]


@pytest.mark.parametrize(
    "text",
    [rb'"\ud83d"', b'"\xff\xfe"', b'"a\tb"', b"-Infinity", b"1e999", b"7", b"[1,null]", b'{"text":"a"}'],
    ids=repr,
)
def test_awkward_content(text):
    body = b'{"choices":[{"message":{"content":%s},"logprobs":[NaN],"finish_reason":"length"}]}' % text
    for form in (body, sse(body, DONE)):
        found = record(CHAT, form)
        assert (found["reason"], found.get("skipped_events")) == ("max_tokens", None)


def with_one_value_replaced(value, odd, keep):
    """Every copy of `value` with `odd` in one place that does not hold `keep`."""
    if keep not in json.dumps(value):
        yield odd
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        if key not in ("error", "done", "status"):  # these say how the call ended
            for changed in with_one_value_replaced(value[key], odd, keep):
                copy = value.copy()
                copy[key] = changed
                yield copy


@pytest.mark.parametrize("sample", TRUNCATED, ids=lambda sample: sample.path)
def test_a_value_of_any_type_in_any_other_field(sample):
    raw = record(sample.path, sample.pieces[0], sample.request)["raw_reason"]
    for odd in ODD_VALUES:
        for body in with_one_value_replaced(json.loads(sample.pieces[0]), odd, f'"{raw}"'):
            assert record(sample.path, body, sample.request)["raw_reason"] == raw, body


OLLAMA_END = b'{"done":true,"done_reason":"length"}\n'
CONVERSE_END = aws_event("messageStop", {"stopReason": "max_tokens"})
DAMAGED = {
    "event": (CHAT, sse(delta(content="a"), b'{"choices":[{', delta("length"), DONE)),
    "first event": (CHAT, sse(b"oops", delta("length"), DONE)),
    "line": ("/api/chat", b'{"done":false}\n{"mess\n' + OLLAMA_END),
    "first line": ("/api/chat", b'{"mess\n{"done":false}\n' + OLLAMA_END),
    "element": ("/v1/models/m:streamGenerateContent", b'[{oops},{"candidates":[{"finishReason":"MAX_TOKENS"}]}]'),
    "checksum": ("/model/m/converse-stream", aws_event("messageStart", {})[:-4] + b"0000" + CONVERSE_END),
    "chunk": ("/model/m/converse-stream", aws_event("contentBlockDelta", b"{") + CONVERSE_END),
}


@pytest.mark.parametrize(("path", "body"), DAMAGED.values(), ids=DAMAGED)
def test_a_damaged_event_is_skipped_and_counted(path, body):
    playback = Playback()
    playback.call(path, b"{}", [body])
    [found] = playback.records
    # No detail: the skipped event may have held the output.
    assert (*verdict(found), found["skipped_events"]) == ("max_tokens", None, 1)
    assert playback.faults == [("invalid", 1)]


def test_losing_the_frames_is_counted_even_just_before_a_cut():
    found = record("/model/m/converse-stream", b"\0" * 20, ending=Ending.BROKEN)
    assert (found["reason"], found["skipped_events"]) == ("cut_off", 1)


def test_a_skipped_event_may_have_held_the_stop_value():
    assert verdict(record(CHAT, sse(delta(content="a"), b"{", DONE))) == ("unknown", "unreadable")


@pytest.mark.parametrize("coding", ["gzip", "br", "zstd", "compress"])
def test_a_body_that_cannot_be_decoded(coding):
    found = record(CHAT, b"\xff" * 40, {"stream": True}, headers={"content-encoding": coding})
    assert (*verdict(found), found["reader_fault"]) == ("unknown", "unreadable", "encoding")


def test_megabytes_of_text_do_not_hide_the_reason():
    assert verdict(record(CHAT, completion("length", {"content": "x" * 2 * ABRIDGE_FROM}))) == ("max_tokens", None)


@pytest.mark.parametrize("choices", [[{}] * 20_000, [1] * 20_000, [{"message": {"content": [{}] * 200}}] * 200])
def test_a_document_of_very_many_parts_is_skipped(choices):
    found = record(CHAT, {"choices": choices})
    assert (*verdict(found), found["reader_fault"]) == ("unknown", "unreadable", "too_large")


def test_choices_past_the_ceiling_share_the_last_stop():
    found = record(CHAT, {"choices": [{"finish_reason": "stop"}] * MAX_CHOICES + [{"finish_reason": "length"}]})
    assert (found["reason"], len(found["choices"])) == ("max_tokens", MAX_CHOICES)


def test_long_log_probabilities_with_an_infinity():
    body = encode(completion("length", logprobs=[0] * MAX_OBJECTS + [float("-inf")]))
    assert verdict(record(CHAT, body)) == ("max_tokens", None)


def test_arguments_with_a_fragment_too_long_to_read_are_not_called_bad():
    fragments = ['{"a":"', "x" * 2 * ABRIDGE_FROM, '"}']
    chat = sse(*(delta(tool_calls=call(each, index=0)) for each in fragments), delta("tool_calls"))
    claude = sse(
        {"content_block": {"type": "tool_use"}},
        *({"delta": {"partial_json": each}} for each in fragments),
        {"delta": {"stop_reason": "tool_use"}},
    )
    assert verdict(record(CHAT, chat)) == verdict(record(MESSAGES, claude)) == ("tool_use", None)


def test_a_request_of_very_many_objects_keeps_its_model():
    assert record(CHAT, {}, {"messages": [{}] * (MAX_OBJECTS + 1), "model": "last"})["model"] == "last"
