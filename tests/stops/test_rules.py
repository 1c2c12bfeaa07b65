import pytest

from whystop.stops.facts import Choice, Ending, Facts, Failure
from whystop.stops.rules import judge
from whystop.stops.table import BUILT_IN, Table
from whystop.stops.vocabulary import GUIDANCE, Reason

TEXT, CALL, THOUGHT, REFUSAL = Choice.output, Choice.client_call, Choice.reasoning, Choice.refusal
AT_LIMIT = {"max_tokens": 9, "output_tokens": 9}


def broken_call(choice):
    choice.client_call()
    choice.add_arguments(0, "{")


def facts_of(*said, **known):
    """`said` holds stop values and kinds of content, in order."""
    facts = Facts()
    vars(facts).update({"status": 200, "has_document": True, **known})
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
    ("context_limit - shorten", [TEXT, "model_length"], {}),
    ("context_limit prompt shorten", [], {"status": 400, "failure": failure("context_length_exceeded")}),
    ("context_limit in_tool_call shorten", [CALL, "model_length"], {}),
    ("context_limit no_output shorten", ["model_length"], {}),
    ("max_tokens - continue", [CALL, TEXT, "length"], {}),
    ("max_tokens - continue", [TEXT, "stop", "length", "tool_calls"], {}),
    ("max_tokens in_tool_call raise_limit", [TEXT, CALL, THOUGHT, "length"], {}),
    ("max_tokens no_output raise_limit", [THOUGHT, "length"], {}),
    ("unknown - -", [CALL, "OTHER"], {}),
    ("unknown unmapped -", [CALL, "novel"], {}),
    ("unknown missing -", [TEXT, ""], {}),
    ("unknown missing -", [TEXT], {"streamed": True, "closed": True, "ending": Ending.CLIENT_LEFT}),
    ("unknown unreadable -", [], {"has_document": False}),
    ("unknown unreadable -", [TEXT], {"streamed": True, "blind": True}),
    ("continuation - resume", ["CONTINUATION"], {}),
    ("pause_turn - resend", ["compaction"], {}),
    ("tool_use - -", [CALL], {}),
    ("tool_use bad_arguments -", [broken_call, "tool_calls"], AT_LIMIT),
    ("tool_use at_limit -", [CALL, "stop"], AT_LIMIT),
    ("stop_sequence - -", ["stop_sequence"], {}),
    ("end_turn - -", [TEXT, "FINISH_REASON_UNSPECIFIED", "STOP"], {}),
    ("end_turn - -", [TEXT, "stop"], {"streamed": True, "ending": Ending.CLIENT_LEFT}),
    ("end_turn - -", [TEXT, "stop"], {"streamed": True, "closed": True, "ending": Ending.BROKEN}),
    ("end_turn no_output -", [THOUGHT, "stop"], AT_LIMIT),
    ("end_turn at_limit -", [TEXT, "stop"], AT_LIMIT),
]


@pytest.mark.parametrize(("expected", "said", "known"), ROWS, ids=[row[0] for row in ROWS])
def test_reason_detail_and_advice(expected, said, known):
    stop = stop_of(*said, **known)
    assert f"{stop.reason} {stop.detail or '-'} {stop.advice or '-'}" == expected


def test_the_rows_and_the_guidance_cover_the_same_details():
    assert {tuple(row[0].split()[:2]) for row in ROWS} == {(reason, detail or "-") for reason, detail in GUIDANCE}


def test_choices_are_judged_apart_in_index_order_and_none_is_at_the_limit():
    facts = facts_of(**AT_LIMIT)
    for index, value in ((2, "length"), (1, "stop")):
        facts.choice(index).output()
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
