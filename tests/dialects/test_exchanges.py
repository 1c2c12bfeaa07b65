"""The written exchanges, and properties that hold for them and for everything that the mock says."""

import base64
import json
from itertools import pairwise
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.dialects.bodies import picked
from tools.playback import Playback, in_pieces
from tools.samples import CODINGS, http_samples
from whystop.stops.facts import Ending
from whystop.stops.vocabulary import ABNORMAL_REASONS

CASES = [json.loads(line) for file in sorted(Path(__file__).parent.glob("*.jsonl")) for line in file.open("rb")]
SAMPLES = list(http_samples())
INFERRED = ("bad_json", "repetition", "in_text", "no_call", "prompt_truncated")  # a false alarm, unless expected
ENDINGS = {"clean": Ending.COMPLETE, "cut": Ending.BROKEN, "hang": Ending.CLIENT_LEFT}


def body_of(message):
    return base64.b64decode(message["body_b64"]) if "body_b64" in message else message["body"].encode()


def play_case(case, pieces, coding=None):
    request, response, playback = case["request"], case["response"], Playback()
    playback.call(
        request["path"],
        body_of(request),
        pieces,
        method=request["method"],
        request_headers=request["headers"],
        status=response["status"],
        headers=response["headers"] | ({"content-encoding": coding} if coding else {}),
        ending=ENDINGS[response["end"]],
    )
    return [
        {**record, "level": each.level} for record, each in zip(playback.records, playback.generations, strict=True)
    ]


def play_sample(sample, pieces, coding="identity", ending=Ending.COMPLETE):
    playback = Playback()
    playback.call(sample.path, sample.request, pieces, headers={"content-encoding": coding}, ending=ending)
    return playback.records


def split(data, draw):
    cuts = sorted(draw(st.lists(st.integers(0, len(data)), max_size=12)))
    return [data[start:end] for start, end in pairwise([0, *cuts, len(data)]) if end > start]


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["id"])
def test_exchange_is_recorded_as_expected_whole_and_byte_by_byte(case):
    body = body_of(case["response"])
    found = play_case(case, [body])
    assert play_case(case, in_pieces(body, 1)) == found
    fields = {"dialect": case["dialect"], **case["expect"]}
    stops = fields.pop("stops")
    assert len(found) == bool(stops)
    for record in found:
        assert picked(record, fields) == fields
        assert record["detail"] not in INFERRED or any(stop.get("detail") == record["detail"] for stop in stops)
        assert [picked(*pair) for pair in zip(record.get("choices", [record]), stops, strict=True)] == stops


@settings(max_examples=300)
@given(st.sampled_from(CASES), st.sampled_from(list(CODINGS)), st.data())
def test_an_exchange_has_the_same_record_however_it_is_split_or_encoded(case, coding, data):
    body = body_of(case["response"])
    assert play_case(case, split(CODINGS[coding](body), data.draw), coding) == play_case(case, [body])


@settings(max_examples=400)
@given(st.integers(0, len(SAMPLES) - 1), st.lists(st.sampled_from(list(CODINGS)), max_size=2), st.data())
def test_a_mock_answer_has_the_same_record_however_it_is_split_or_encoded(number, codings, data):
    sample = SAMPLES[number]
    body = b"".join(sample.pieces)
    for coding in codings:
        body = CODINGS[coding](body)
    assert play_sample(sample, split(body, data.draw), ", ".join(codings)) == play_sample(sample, sample.pieces)


def before_the_stop(sample):
    """All the bytes before the stop value; for a whole response, all but its last."""
    if not sample.stream:
        return sample.pieces[0][:-1]
    [final] = play_sample(sample, sample.pieces)
    for count in range(sample.opening, len(sample.pieces)):
        body = b"".join(sample.pieces[: count + 1])
        if play_sample(sample, [body])[0]["raw_reason"] == final["raw_reason"]:
            return body.rstrip()[:-1]  # the event that holds it is incomplete
    raise AssertionError("the stream has no stop value")


NORMAL = [sample for sample in SAMPLES if sample.ending in ("normal", "tool-call", "stop-sequence", "empty")]


@settings(max_examples=600)
@given(st.integers(0, len(NORMAL) - 1), st.sampled_from(Ending), st.data())
def test_no_prefix_that_ends_before_the_stop_value_is_a_normal_ending(number, ending, data):
    sample = NORMAL[number]
    body = before_the_stop(sample)
    [record] = play_sample(sample, [body[: data.draw(st.integers(0, len(body)))]], ending=ending)
    assert record["reason"] in ABNORMAL_REASONS


@pytest.mark.parametrize("sample", [s for s in NORMAL if s.stream], ids=lambda s: f"{s.path}-{s.ending}")
def test_a_stream_that_ends_between_events_before_its_stop_value_is_cut_off(sample):
    for count in range(sample.opening + 1):
        [record] = play_sample(sample, sample.pieces[:count])
        assert (record["reason"], record["detail"], record["advice"]) == ("cut_off", "early_end", "retry")
