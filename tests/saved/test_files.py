import gzip
import json
from textwrap import indent as indented

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.saved.samples import (
    chat,
    chunk,
    claude,
    entry,
    events,
    fields,
    findings,
    gemini,
    har,
    lines,
    ollama,
    openai_line,
    outcomes,
)
from whystop.dialects.registry import DIALECTS
from whystop.saved.response import NO_KNOWN_SHAPE

TRUNCATED = {
    "body": lines(chat("length")),
    "indented body": json.dumps(chat("length"), indent=2, ensure_ascii=False),
    "body folded by hand": json.dumps(chat("length")).replace(' "choices"', '\n "choices"'),
    "events": ": waiting\n\n" + events(chunk(), chunk("length"), "[DONE]"),
    "events without their framing": lines(chunk(), chunk("length")),
    "events with only their end marker": lines(chunk(), chunk("length"), "[DONE]"),
    "indented events": indented(events(chunk(), chunk("length"), "[DONE]"), "  ", lambda _: True),
    "events with an id each": events(chunk(None, "a"), chunk(None, "b"), chunk("length", "c"), "[DONE]"),
    "code assist events": events({"response": gemini(None)}, {"response": gemini("MAX_TOKENS")}),
    "code assist lines": lines({"response": gemini(None)}, {"response": gemini("MAX_TOKENS")}),
    "ndjson": lines(ollama(), ollama(), ollama("length")),
    "array": json.dumps([gemini(None), gemini("STOP"), gemini("MAX_TOKENS")], indent=2),
    "array as Gemini writes it": f"[{json.dumps(gemini(None))}\n,\n{json.dumps(gemini('MAX_TOKENS'))}\n]",
    "curl": "HTTP/2 200 \ncontent-type: application/json\n\n" + lines(chat("length")),
    "har": har(entry("https://api.openai.com/v1/chat/completions", chat("length"))),
    "batch": lines(openai_line("a", chat("length"))),
}
SAVED_AS = {
    "it came": str.encode,
    "with a BOM": lambda text: text.encode("utf-8-sig"),
    "with CRLF": lambda text: text.replace("\n", "\r\n").encode(),
    "by PowerShell": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "big-endian": lambda text: text.encode("utf-16-be"),
    "in a Windows code page": lambda text: text.encode("cp1252"),
    "with no final newline": lambda text: text.rstrip().encode(),
    "with blank lines after": lambda text: f"{text}\n \n\n".encode(),
}


@pytest.mark.parametrize("form", TRUNCATED)
@pytest.mark.parametrize("saving", SAVED_AS)
def test_every_form_gives_one_answer_however_it_was_saved(form, saving):
    assert outcomes(SAVED_AS[saving](TRUNCATED[form])) == [("", "max_tokens")]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_lines_and_characters_can_straddle_chunks(encoding):
    data = lines(*[chat("length", "é🙂" * n) for n in range(1, 200)]).encode(encoding)
    assert outcomes(data, chunk_size=1001) == [(f":{n}", "max_tokens") for n in range(1, 200)]


def test_a_line_of_megabytes_keeps_its_stop():
    data = lines(openai_line("a", chat("length", 'long "text" ' * 400_000)), openai_line("b", chat()))
    assert outcomes(data, chunk_size=256 * 1024) == [(":1", "max_tokens"), (":2", "end_turn")]


MANY = [chat("length"), claude("refusal"), gemini(), gemini(), ollama("stop"), {"error": {"code": "x"}}, chat()]
REASONS = ["max_tokens", "refusal", "end_turn", "end_turn", "end_turn", "error", "end_turn"]


def test_whole_responses_on_lines_are_separate_calls():
    assert outcomes(lines(*MANY)) == [(f":{n}", reason) for n, reason in enumerate(REASONS, 1)]


@pytest.mark.parametrize(("between", "indent"), [("\n", 2), ("", None)])
def test_responses_that_are_not_one_on_each_line_are_counted_as_items(between, indent):
    text = between.join(json.dumps(response, indent=indent) for response in MANY)
    assert outcomes(text) == [(f"#{n}", reason) for n, reason in enumerate(REASONS, 1)]


@pytest.mark.parametrize(
    "responses",
    [
        [chat("length"), chat()],
        [gemini("MAX_TOKENS", responseId="a"), gemini(responseId="b")],
        [gemini("MAX_TOKENS"), gemini()],
    ],
    ids=["chat", "gemini", "gemini without ids"],
)
def test_an_array_of_whole_responses(responses):
    assert outcomes(json.dumps(responses)) == [("#1", "max_tokens"), ("#2", "end_turn")]


def test_streams_on_lines_end_where_the_next_begins():
    start, stop = {"type": "message_start", "message": claude(None)}, {"type": "message_stop"}
    delta = {"type": "message_delta", "delta": {"stop_reason": "max_tokens"}}
    text = lines(
        *(chunk(), chunk("stop"), {"id": "c1", "choices": [], "usage": {}}),
        chunk(response_id="c2"),
        start,
        *(start, {"type": "new_kind"}, delta, stop),
        *(ollama(), {"error": "out of memory"}),
        *(ollama(), ollama("stop")),
    )
    assert outcomes(text) == [
        (":1", "end_turn"),
        (":4", "cut_off"),
        (":5", "cut_off"),
        (":6", "max_tokens"),
        (":10", "error"),
        (":12", "end_turn"),
    ]


START, PING = {"type": "message_start", "message": claude(None)}, {"type": "ping"}
END = ({"type": "message_delta", "delta": {"stop_reason": "end_turn"}}, {"type": "message_stop"})
CUT_AND_WHOLE = {
    "chat": (events(chunk(None, "a")), events(chunk(), chunk("stop"), "[DONE]")),
    "chat with no end marker": (events(chunk(None, "a")), events(chunk(), chunk("stop"))),
    "anthropic": (events(START), events(PING, START, *END, PING)),
    "gemini": (events(gemini(None, responseId="a")), events(*[gemini(responseId="b")] * 2)),
    "two APIs": (events(chunk()), events(gemini())),
    "ollama": (lines({**ollama(), "model": "other"}), lines(ollama(), ollama("stop"))),
}


@pytest.mark.parametrize("case", CUT_AND_WHOLE)
def test_each_stream_in_a_file_is_its_own_call(case):
    cut, whole = CUT_AND_WHOLE[case]
    assert [reason for _, reason in outcomes(cut + whole)] == ["cut_off", "end_turn"]
    assert [reason for _, reason in outcomes(whole + cut)] == ["end_turn", "cut_off"]


def timed(second, done_reason=None, **more):
    return {**ollama(done_reason), "created_at": f"2027-01-04T12:00:{second:012.9f}+01:00", **more}


@pytest.mark.parametrize(
    "whole",
    [
        [timed(7.0), timed(7.1), timed(7.2, "stop", total_duration=900_000_000, eval_count=50)],
        [ollama(), ollama(), {**ollama("stop"), "eval_count": 2}],
    ],
    ids=["by its duration", "by its count"],
)
def test_a_cut_ollama_stream_does_not_hide_behind_a_whole_one_of_the_same_model(whole):
    assert outcomes(lines(timed(1.0), timed(1.1), *whole)) == [(":1", "cut_off"), (":3", "end_turn")]
    assert outcomes(lines(*whole)) == [("", "end_turn")]


WHOLE_STREAM = events(chunk(), chunk("stop"), "[DONE]")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (WHOLE_STREAM + "Error code: 429 - slow down\n", "was not read"),
        ("$ curl localhost\n" + WHOLE_STREAM, "was not read"),
        ("HTTP/2 200\n\n" + WHOLE_STREAM + "oops\n", "was not read"),
        (json.dumps(chat(), indent=1) + "\nconnection reset\n", "was not read"),
        (WHOLE_STREAM + '{"message": "Too many requests"}\n', NO_KNOWN_SHAPE),
        (events(chunk(), "{oops", chunk("stop")), "1 of this call's events could not be read"),
    ],
)
def test_text_that_is_not_read_is_reported(text, cause):
    said = [outcome for _, outcome in outcomes(text)]
    said.remove("end_turn")
    assert [cause in each for each in said] == [True]


def test_padding_is_not_reported():
    assert outcomes("id: 1\nretry: 5\n: hello\n \n" + WHOLE_STREAM + events(PING)) == [("", "end_turn")]


def test_a_stream_cut_inside_an_event_does_not_swallow_the_next():
    text = events(START) + 'data: {"type": "con' + "event: message_start\n" + events(START, *END)
    assert outcomes(text) == [("#1", "cut_off"), ("#2", "end_turn")]


def test_a_terminal_event_after_an_error_belongs_to_its_stream():
    created, failed = (
        {"type": f"response.{end}", "response": {"error": end == "failed"}} for end in ("created", "failed")
    )
    error = {"type": "error", "error": {"code": "server_error"}}
    assert outcomes(lines(created, error, failed, failed)) == [(":1", "error"), (":4", "error")]


def test_a_bad_line_is_named_and_the_others_are_read():
    whole = json.dumps(chat())
    assert outcomes(lines(whole[:50], chat(), "", '{"a": 1 2}', "[1]", {"name": "x"}, "\ufeff" + whole)) == [
        (":1", "the JSON stops short: the download or the copy was cut"),
        (":2", "end_turn"),
        (":4", "not valid JSON: Expecting ',' delimiter at column 9"),
        (":5", "the JSON is not an object"),
        (":6", NO_KNOWN_SHAPE),
        (":7", "end_turn"),
    ]


def test_a_bad_line_does_not_split_a_stream():
    problem, call = findings(lines(ollama(), "oops", ollama("length")))
    assert (problem.place, call.place, call.generation.stop.reason) == (":2", ":1", "max_tokens")
    assert call.generation.skipped_events == 1


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "the file is empty"),
        (b"<!DOCTYPE html>\n<html>", "HTML"),
        (b"name,reason\na,stop\n", "neither JSON nor a stream"),
        (gzip.compress(lines(chat()).encode(), mtime=0), "unpack it"),
        (lines({"event": "generation", "timestamp": "2027-01-02T14:30:52.499Z"}), "whystop report"),
        (b"% Total is what a meter starts with", "neither JSON nor a stream"),
        (b"[]", "holds no response"),
        (b"[1, 2]", "was not read"),
        (b'{\n  "name": "package"\n}', NO_KNOWN_SHAPE),
        (b'{\n  "choices": [],\n  oops\n}', "its line 3, column 3"),
        (json.dumps(chat(), indent=2)[:90], "stops short"),
        ('{"a":' * 100_000, "nested too deeply"),
        (": waiting\n\n", "holds no event"),
        ('{"log":{"entries":[]},"log":5}', "holds no response"),
        (events({"value": "a"}), NO_KNOWN_SHAPE),
        (lines({"object": "response", "status": "queued"}), "has not finished"),
        (lines(ollama("load")), "generated nothing"),
    ],
    ids=lambda value: repr(value)[:30],
)
def test_what_is_no_response_gets_its_cause(data, cause):
    ((place, said),) = outcomes(data)
    assert place == ""
    assert cause in said


def test_a_capture_that_stops_short_is_cut_off():
    assert outcomes(events(chunk(), chunk("stop"))[:-30]) == [("", "cut_off")]
    assert outcomes(events(gemini(), gemini())[:-30]) == [("", "cut_off")]
    assert ("#1", "cut_off") in outcomes(json.dumps([gemini(), gemini()])[:-30])


def test_a_named_dialect_reads_what_shows_none():
    body = lines({"finish_reason": "MAX_TOKENS", "text": "Once"})
    assert outcomes(body) == [("", NO_KNOWN_SHAPE)]
    assert outcomes(body, dialect=DIALECTS["cohere_chat"]) == [("", "max_tokens")]


@pytest.mark.parametrize(
    ("error", "expected"),
    [
        ({"code": "rate_limit_exceeded"}, ("error", "http", "retry", "rate_limit_exceeded")),
        ({"code": 503, "status": "UNAVAILABLE"}, ("error", "http", "retry", "UNAVAILABLE")),
        ({"code": "context_length_exceeded"}, ("context_limit", "prompt", "shorten", "context_length_exceeded")),
        ("no such model", ("error", "http", None, None)),
    ],
)
def test_an_error_alone_is_given_no_status(error, expected):
    record = fields(lines({"error": error}))
    assert (record["reason"], record["detail"], record["advice"], record.get("error_type")) == expected
    assert record["status"] is None


def test_an_error_inside_a_stream_is_no_http_error():
    assert fields(events(chunk(), {"error": {"code": "server_error"}}))["detail"] == "in_body"


@given(st.sampled_from(list(TRUNCATED.values())), st.integers(0, 600), st.integers(0, 40), st.binary(max_size=4))
def test_a_damaged_file_always_gets_an_answer(text, start, length, insert):
    data = text.encode()
    assert findings(data[:start] + insert + data[start + length :])


def test_a_whole_response_before_a_stream_is_a_call_of_its_own():
    stream = events({"choices": [{"delta": {"content": "a"}, "finish_reason": "stop"}]}, "[DONE]")
    assert outcomes(lines(chat("length")) + stream) == [("#1", "max_tokens"), ("#2", "end_turn")]
