import pytest

from whystop.stops.choice import Choice
from whystop.stops.facts import Ending, Facts
from whystop.stops.failure import Failure
from whystop.stops.guidance import REMEDIES
from whystop.stops.rules import judge
from whystop.stops.table import BUILT_IN, Table
from whystop.stops.vocabulary import Reason


def text(words):
    return lambda choice: choice.text(words)


TEXT, CALL, THOUGHT, REFUSAL = text("Hello"), Choice.client_call, Choice.reasoning, Choice.refusal
LOOP, MARKUP = text("and so on " * 50), text('<tool_call>{"name": "f"}')
AT_LIMIT = {"max_tokens": 9, "output_tokens": 9}
JSON = {"wants_json": True}


def broken_call(choice):
    choice.client_call(0, "{")


def facts_of(*said, **known):
    """`said` holds stop values and kinds of content, in order."""
    facts = Facts(BUILT_IN.call_markers)
    usual = {"status": 200, "answered": known.get("status", 200) is not None, "has_document": True}
    for name, value in (usual | known).items():
        setattr(facts, name, value)
    for each in said:
        facts.choice().stop(each) if isinstance(each, str) else each(facts.choice())
    return facts


def stop_of(*said, ending=Ending.COMPLETE, table=BUILT_IN, **known):
    [stop] = judge(facts_of(*said, **known), ending, table)
    return stop


def failure(*names, status=None):
    return Failure(names, status)


# The reason, detail and advice; what the choice said; what else is known.
ROWS = [
    ("error http retry", [], {"status": 529}),
    ("error http -", [], {"status": 401}),
    ("error http -", [], {"status": 429, "failure": failure("insufficient_quota")}),
    ("error in_body retry", ["stop"], {"failure": failure("overloaded_error")}),
    ("error in_body -", [], {"failure": failure("invalid_request_error"), "ending": Ending.BROKEN}),
    ("error in_body -", ["malformed_response"], {}),
    ("error unreachable retry", [], {"status": None, "ending": Ending.BROKEN}),
    ("error timeout retry", [], {"status": None, "ending": Ending.STALLED}),
    ("cut_off connection retry", [TEXT, "stop"], {"streamed": True, "ending": Ending.BROKEN}),
    ("cut_off connection retry", [], {"block_reason": "SAFETY", "ending": Ending.BROKEN}),
    ("cut_off timeout retry", [TEXT], {"ending": Ending.STALLED}),
    ("cut_off early_end retry", [CALL], {"streamed": True}),
    ("cancelled client_waiting -", [], {"status": None, "ending": Ending.CLIENT_LEFT}),
    ("cancelled client_streaming -", [THOUGHT], {"ending": Ending.CLIENT_LEFT}),
    ("cancelled client_streaming -", [TEXT], {"start_seen": False, "ending": Ending.CLIENT_LEFT}),
    ("cancelled provider -", ["turn_detected"], {}),
    ("cancelled shutdown -", [TEXT], {"ending": Ending.SHUTDOWN}),
    ("content_filter - -", [CALL, "SAFETY"], {}),
    ("content_filter - -", [], {"failure": failure("safety")}),
    ("content_filter - -", [TEXT, "end_turn"], {"guardrail": True}),
    ("content_filter prompt -", [], {"block_reason": "OTHER"}),
    ("content_filter prompt -", [], {"status": 400, "failure": failure("content_filter")}),
    ("refusal - -", [CALL, REFUSAL, "stop"], {}),
    ("malformed_call - retry", [CALL, "MALFORMED_FUNCTION_CALL"], {}),
    ("malformed_call in_text retry", [MARKUP, "stop"], {"offers_tools": True}),
    ("malformed_call no_call retry", [TEXT, "tool_calls"], {}),
    ("malformed_call no_call retry", [TEXT, "stop"], {"forces_call": True}),
    ("context_limit prompt_truncated shorten", [TEXT, "stop"], {"prompt_bytes": 13_000, "input_tokens": 1000}),
    ("context_limit - shorten", [TEXT, "length"], {"max_tokens": 900, "input_tokens": 4000, "output_tokens": 95}),
    ("context_limit - shorten", [TEXT, "model_length"], {}),
    ("context_limit prompt shorten", [], {"status": 400, "failure": failure("context_length_exceeded")}),
    ("context_limit in_tool_call shorten", [CALL, "model_length"], {}),
    ("context_limit no_output shorten", ["model_length"], {}),
    ("max_tokens - continue", [CALL, TEXT, "length"], {}),
    ("max_tokens - continue", [TEXT, "stop", "length", "tool_calls"], {}),
    ("max_tokens in_tool_call raise_limit", [TEXT, CALL, THOUGHT, "length"], {}),
    ("max_tokens no_output raise_limit", [THOUGHT, "length"], {}),
    ("max_tokens - continue", [MARKUP, "length"], {"offers_tools": True, "forces_call": True}),
    ("max_tokens - continue", [TEXT, "length"], {"max_tokens": 9000, "input_tokens": 512, "output_tokens": 4096}),
    ("max_tokens in_json raise_limit", [text('{"a": '), "length"], JSON),
    ("max_tokens in_json raise_limit", [text('{"a": '), "stop"], JSON | AT_LIMIT),
    ("max_tokens repetition retry", [LOOP, "length"], JSON),
    ("unknown - -", [CALL, "OTHER"], {}),
    ("unknown unmapped -", [CALL, "novel"], {}),
    ("unknown missing -", [TEXT, ""], {}),
    ("unknown missing -", [TEXT], {"streamed": True, "closed": True, "ending": Ending.CLIENT_LEFT}),
    ("unknown unreadable -", [], {"has_document": False}),
    ("unknown unreadable -", [TEXT], {"streamed": True, "missed_the_end": True}),
    ("continuation - resume", ["CONTINUATION"], {}),
    ("pause_turn - resend", ["compaction"], {}),
    ("tool_use - -", [CALL], {}),
    ("tool_use bad_arguments retry", [broken_call, "tool_calls"], AT_LIMIT),
    ("tool_use at_limit raise_limit", [CALL, "stop"], AT_LIMIT),
    ("stop_sequence - -", [TEXT, "stop_sequence"], {}),
    ("stop_sequence no_output retry", [text("<think>Hm"), "stop_sequence"], {}),
    ("stop_sequence bad_json retry", [text("[1, "), "stop_sequence"], JSON),
    ("end_turn - -", [TEXT, "FINISH_REASON_UNSPECIFIED", "STOP"], {}),
    ("end_turn - -", [TEXT, "stop"], {"streamed": True, "ending": Ending.CLIENT_LEFT}),
    ("end_turn - -", [TEXT, "stop"], {"streamed": True, "closed": True, "ending": Ending.BROKEN}),
    ("end_turn no_output retry", [THOUGHT, text(" \n"), "stop"], {}),
    ("end_turn no_output raise_limit", [THOUGHT, "stop"], AT_LIMIT),
    ("end_turn repetition retry", [LOOP, "stop"], {}),
    ("end_turn bad_json retry", [TEXT, "stop"], JSON),
    ("end_turn - -", [text("<think>Hm</think> {}"), "stop"], JSON),
    ("end_turn at_limit raise_limit", [TEXT, "stop"], AT_LIMIT),
]


@pytest.mark.parametrize(("expected", "said", "known"), ROWS, ids=[row[0] for row in ROWS])
def test_reason_detail_and_advice(expected, said, known):
    stop = stop_of(*said, **known)
    assert f"{stop.reason} {stop.detail or '-'} {stop.advice or '-'}" == expected


def test_the_rows_and_the_guidance_cover_the_same_details():
    assert {tuple(row[0].split()[:2]) for row in ROWS} == {(reason, detail or "-") for reason, detail in REMEDIES}


def test_choices_are_judged_apart_in_index_order_and_none_is_at_the_limit():
    facts = facts_of(**AT_LIMIT)
    for index, value in ((2, "length"), (1, "stop")):
        facts.choice(index).text("a")
        facts.choice(index).stop(value)
    stops = judge(facts, Ending.COMPLETE, BUILT_IN)
    assert [(stop.reason, stop.detail) for stop in stops] == [("end_turn", None), ("max_tokens", None)]


@pytest.mark.parametrize("known", [{"status": 308}, {"unfinished": True}, {"is_generation": False}])
def test_not_a_generation(known):
    assert judge(facts_of(**known), Ending.COMPLETE, BUILT_IN) == ()


def test_an_override_ignores_case_and_keeps_the_raw_value():
    stop = stop_of("Novel", table=Table({"NOVEL": Reason.MAX_TOKENS}))
    assert (stop.reason, stop.raw_reason, stop.advice) == ("max_tokens", "Novel", "raise_limit")


def test_an_override_can_name_an_error_code():
    table = Table({"1301": Reason.CONTENT_FILTER})
    stop = stop_of(status=400, failure=failure("1301"), table=table)
    assert (stop.reason, stop.raw_reason, stop.detail) == ("content_filter", "1301", "prompt")


@pytest.mark.parametrize(
    ("known", "reason"),
    [
        ({"status": 500, "failure": failure("other")}, "error"),
        ({"block_reason": "OTHER"}, "content_filter"),
        ({"guardrail": True}, "content_filter"),
        ({"streamed": True}, "cut_off"),
        ({"has_document": False}, "unknown"),
    ],
)
def test_no_override_makes_a_failed_or_blocked_call_look_normal(known, reason):
    table = Table(dict.fromkeys(("other", "guardrail_intervened", ""), Reason.END_TURN))
    assert stop_of(table=table, **known).reason == reason
