"""WebSockets: one record for each response or turn."""

import pytest

from tests.dialects.bodies import RESPONSES, encode, verdict
from tools.playback import Playback, socket_frame
from whystop.stops.facts import Ending

REALTIME = "/v1/realtime?model=voice"
LIVE = "/ws/Service.BidiGenerateContent"


def client(message):
    return True, socket_frame(encode(message), mask=b"abcd")


def server(message):
    return False, socket_frame(encode(message))


def close(code, reason=b"", *, from_client=False):
    return from_client, socket_frame(code.to_bytes(2) + reason, 0x88)


def create(**fields):
    return client({"type": "response.create", **fields})


def response(kind, response_id, status, **fields):
    return server({"type": f"response.{kind}", "response": {"id": response_id, "status": status}, **fields})


def created(response_id="a", **fields):
    return response("created", response_id, "in_progress", **fields)


def completed(response_id="a", **fields):
    return response("completed", response_id, "completed", **fields)


def content(**fields):
    return server({"serverContent": fields})


def converse(path, *pieces, ending=Ending.COMPLETE):
    playback = Playback()
    playback.converse(path, pieces, ending)
    return playback


def verdicts(path, *pieces, **options):
    return list(map(verdict, converse(path, *pieces, **options).records))


def reasons(path, *pieces):
    return [reason for reason, _ in verdicts(path, *pieces)]


ASK = client({"clientContent": {"turnComplete": True}})
SPEECH = content(modelTurn={"parts": [{"inlineData": {}}]})
TURN_COMPLETE = content(turnComplete=True)
TEXT = server({"type": "response.output_text.delta", "delta": "a", "response_id": "a"})
# For each API: a response up to its middle, and the rest.
HALVES = {
    RESPONSES: ([create(), created(), TEXT], [completed()]),
    REALTIME: ([created(), TEXT], [response("done", "a", "completed")]),
    LIVE: ([ASK, SPEECH], [SPEECH, TURN_COMPLETE]),
}


@pytest.mark.parametrize("path", HALVES)
@pytest.mark.parametrize(
    ("last", "ending", "expected"),
    [
        ([], Ending.COMPLETE, ("cut_off", "connection")),
        ([], Ending.STALLED, ("cut_off", "timeout")),
        ([], Ending.SHUTDOWN, ("cancelled", "shutdown")),
        ([], Ending.CLIENT_LEFT, ("cancelled", "client_streaming")),
        ([close(1000)], Ending.COMPLETE, ("cut_off", "early_end")),
        ([close(1001)], Ending.COMPLETE, ("cut_off", "connection")),
    ],
)
def test_the_socket_ends_in_mid_response(path, last, ending, expected):
    assert verdicts(path, *HALVES[path][0], *last, ending=ending) == [expected]


@pytest.mark.parametrize("path", HALVES)
def test_events_that_cross_the_clients_close_do_not_count_again(path):
    first, rest = HALVES[path]
    assert reasons(path, *first, close(1000, from_client=True), *rest, close(1000)) == ["cancelled"]


@pytest.mark.parametrize("path", HALVES)
def test_an_unreadable_message_is_skipped_even_if_it_looks_like_a_close(path):
    first, rest = HALVES[path]
    [record] = converse(path, *first, server(b"<close>x"), *rest).records
    assert (record["reason"], record["skipped_events"]) == ("end_turn", 1)


@pytest.mark.parametrize("path", HALVES)
def test_an_idle_socket_is_a_request_and_no_generation(path):
    playback = converse(path)
    assert (playback.records, [request.status for request in playback.requests]) == ([], [101])


def test_a_socket_that_can_no_longer_be_read_blames_nobody():
    damaged = False, socket_frame(b"\xff\xff", 0xC1)
    found = verdicts(RESPONSES, create(), damaged, completed(), create(), completed("b"))
    assert found == [("unknown", "unreadable")]


def test_lanes_interleave():
    found = converse(
        RESPONSES,
        create(model="x", stream_id="1"),
        create(model="y", stream_id="2"),
        response("failed", "b", "failed", stream_id="2"),
        completed(stream_id="1"),
    ).records
    assert [(each["model"], each["reason"]) for each in found] == [("y", "error"), ("x", "end_turn")]


def test_a_steered_response_has_a_successor():
    steered = server({"type": "response.incomplete", "response": {"incomplete_details": {"reason": "steered"}}})
    assert reasons(RESPONSES, create(), created(), steered, created("b"), completed("b")) == ["cancelled", "end_turn"]


@pytest.mark.parametrize("fields", [{"generate": False}, {"prompt_cache_options": {"prewarm": True}}])
def test_a_warm_up_is_no_generation(fields):
    assert reasons(RESPONSES, create(**fields), created(), completed()) == []


def test_a_lost_terminal_event_does_not_shift_later_responses():
    found = converse(RESPONSES, create(), created(), server(b"{"), create(model="y"), created("b"), completed("b"))
    assert [(each["response_id"], each["reason"]) for each in found.records] == [("a", "cut_off"), ("b", "end_turn")]


REFUSED = server({"type": "error", "status": 429, "error": {"type": "usage_limit_reached"}})
STREAM_ERROR = server({"type": "error", "sequence_number": 3, "error": {"code": "server_error"}})
BUFFER_ERROR = server({"type": "error", "status": 400, "error": {"code": "x", "details": {"buffer_id": "b"}}})
FAILED = response("failed", "a", "failed")


@pytest.mark.parametrize(
    ("pieces", "expected"),
    [
        ([STREAM_ERROR, FAILED], ["error"]),
        ([STREAM_ERROR, create(), created("b"), completed("b")], ["error", "end_turn"]),
        ([REFUSED, FAILED], ["error"]),
        ([create(), REFUSED, completed()], ["error", "end_turn"]),
        ([BUFFER_ERROR, completed()], ["end_turn"]),
    ],
)
def test_an_error_while_a_response_runs(pieces, expected):
    assert reasons(RESPONSES, create(), created(), *pieces) == expected


def test_a_refused_request_is_diagnosed():
    [record] = converse(RESPONSES, create(), REFUSED).records
    assert (record["error_type"], record["error_kind"], record["advice"]) == ("usage_limit_reached", "quota", None)


def test_realtime_responses_overlap_and_outlive_a_bare_error():
    ends = [response("done", "b", "cancelled"), response("done", "a", "completed")]
    found = converse(REALTIME, created(), created("b"), STREAM_ERROR, *ends).records
    assert [(each["model"], each["reason"]) for each in found] == [("voice", "cancelled"), ("voice", "end_turn")]


def test_live_tool_call_and_the_answer_after_it_are_two_turns():
    pieces = [ASK, server({"toolCall": {}}), client({"toolResponse": {}}), SPEECH, TURN_COMPLETE]
    assert reasons(LIVE, *pieces) == ["tool_use", "end_turn"]


def test_live_interruption():
    assert reasons(LIVE, SPEECH, content(interrupted=True), TURN_COMPLETE, SPEECH, TURN_COMPLETE) == [
        "cancelled",
        "end_turn",
    ]


@pytest.mark.parametrize("asking", [{"text": "hi"}, {"activityEnd": {}}])
def test_live_input_that_gets_an_empty_answer(asking):
    [record] = converse(LIVE, client({"realtimeInput": asking}), TURN_COMPLETE).records
    assert verdict(record) == ("end_turn", "no_output")


def test_live_has_a_time_to_first_output_only_if_the_turns_start_was_seen():
    asked, unasked = converse(LIVE, ASK, SPEECH, TURN_COMPLETE, SPEECH, TURN_COMPLETE).generations
    assert asked.first_output_seconds is not None
    assert unasked.first_output_seconds is None


def test_live_refuses_a_setup_by_closing():
    [record] = converse(LIVE, client({"setup": {"model": "models/typo"}}), close(1008)).records
    assert (record["model"], record["reason"], record["error_type"]) == ("typo", "error", "websocket_1008")


TOOL_CALL = server({"toolCall": {}})
RESULT = client({"toolResponse": {"functionResponses": [{"response": {"scheduling": {"at": 9}}}]}})
AUDIO = client({"realtimeInput": {"audio": {"data": "AA"}}})
LEAVE = close(1000, from_client=True)


@pytest.mark.parametrize(
    "tool_turn",
    [[RESULT], [RESULT, RESULT], [TURN_COMPLETE, RESULT], [RESULT, content(generationComplete=True), TURN_COMPLETE]],
)
@pytest.mark.parametrize(
    ("rest", "expected"),
    [
        ([close(1011)], ("error", "in_body")),
        ([], ("cut_off", "connection")),
        ([SPEECH, close(1000)], ("cut_off", "early_end")),
        ([SPEECH, TURN_COMPLETE, LEAVE], ("end_turn", None)),
    ],
)
def test_live_answer_begins_at_the_tool_response(tool_turn, rest, expected):
    assert verdicts(LIVE, ASK, TOOL_CALL, *tool_turn, *rest) == [("tool_use", None), expected]


@pytest.mark.parametrize(
    ("rest", "expected"),
    [
        ([RESULT, TURN_COMPLETE, LEAVE], ["tool_use"]),
        ([RESULT, TURN_COMPLETE, TURN_COMPLETE], ["tool_use", "end_turn"]),
        ([RESULT, TURN_COMPLETE, ASK, LEAVE], ["tool_use", "cancelled"]),
        ([RESULT, LEAVE], ["tool_use", "cancelled"]),
        ([client({"toolResponse": {"functionResponses": [{"scheduling": "SILENT"}]}}), LEAVE], ["tool_use"]),
        ([client({"tool_response": {"function_responses": [{"response": {"scheduling": "SILENT"}}]}})], ["tool_use"]),
        ([SPEECH, close(1000)], ["cut_off"]),
        ([SPEECH, LEAVE], ["cancelled"]),
        ([SPEECH, TURN_COMPLETE], ["tool_use"]),
        ([SPEECH, RESULT, SPEECH, TURN_COMPLETE], ["tool_use", "end_turn"]),
    ],
)
def test_live_after_a_tool_call(rest, expected):
    assert reasons(LIVE, ASK, TOOL_CALL, *rest) == expected


def live_end(tokens):
    return server({"serverContent": {"turnComplete": True}, "usageMetadata": {"promptTokenCount": tokens}})


@pytest.mark.parametrize(
    "tool_turn",
    [
        [TOOL_CALL, live_end(5000), RESULT],
        [TOOL_CALL, RESULT, live_end(5000)],
        [server({"toolCall": {}, "usageMetadata": {"promptTokenCount": 5000}}), RESULT, live_end(5000)],
    ],
    ids=["a slow tool", "a quick tool", "usage that is repeated"],
)
def test_a_live_tool_turns_tokens_count_once(tool_turn):
    playback = converse(LIVE, ASK, *tool_turn, SPEECH, live_end(70))
    assert [record["reason"] for record in playback.records] == ["tool_use", "end_turn"]
    assert sum(call.input_tokens or 0 for call in playback.generations + playback.stopless_calls) == 5070


@pytest.mark.parametrize(
    ("rest", "expected"),
    [
        ([close(1011)], ["error"]),
        ([content(inputTranscription={"text": "a"}), close(1011)], ["error"]),
        ([close(1000)], []),
        ([SPEECH, TURN_COMPLETE, close(1011)], ["end_turn"]),
    ],
)
def test_live_audio_that_the_server_fails_to_answer(rest, expected):
    assert reasons(LIVE, AUDIO, *rest) == expected


def error(code, **fields):
    return server({"type": "error", "error": {"code": code, **fields}})


GREETING = server({"type": "session.created", "session": {}})
DONE = response("done", "a", "completed")
BUSY = "conversation_already_has_active_response"


@pytest.mark.parametrize(
    ("pieces", "expected"),
    [
        ([GREETING, create()], ["cut_off"]),
        ([GREETING, create(), LEAVE], ["cancelled"]),
        ([GREETING, create(), created(), DONE], ["end_turn"]),
        ([error("invalid_api_key"), close(3000)], ["invalid_api_key"]),
        ([error("invalid_api_key"), LEAVE], ["invalid_api_key"]),
        ([create(), error("invalid_api_key"), close(3000)], ["invalid_api_key"]),
        ([close(1008)], ["websocket_1008"]),
        ([GREETING, error("insufficient_quota"), close(1013)], ["insufficient_quota"]),
        ([GREETING, error("session_expired"), close(1001)], []),
        ([GREETING, error("invalid_value"), created(), DONE, close(1011)], ["end_turn"]),
        ([GREETING, create(), error("invalid_value"), LEAVE], ["invalid_value"]),
        ([GREETING, create(), error("invalid_value"), create(), created(), DONE], ["invalid_value", "end_turn"]),
        ([GREETING, create(), error("input_audio_buffer_commit_empty"), created(), DONE], ["end_turn"]),
        ([GREETING, create(event_id="1"), error("invalid_value", event_id="1"), close(1011)], ["invalid_value"]),
        ([GREETING, create(event_id="1"), error("invalid_value", event_id="2")], ["cut_off"]),
        ([created(), create(), error(BUSY), DONE, created("b")], [BUSY, "end_turn", "cut_off"]),
    ],
)
def test_realtime_failures_before_a_response_exists(pieces, expected):
    found = converse(REALTIME, *pieces).records
    assert [each["error_type"] if each["reason"] == "error" else each["reason"] for each in found] == expected


def test_a_live_session_that_is_closed_for_its_quota():
    [record] = converse(LIVE, ASK, close(1011, b"You exceeded your current quota, please check")).records
    assert (record["error_kind"], record["advice"]) == ("quota", None)
