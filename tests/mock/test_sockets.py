"""The WebSocket APIs."""

import json

import pytest
from google.genai.errors import APIError
from websockets.exceptions import ConnectionClosedError, InvalidStatus
from websockets.sync.client import connect

from tests.mock import sdk_calls
from tests.mock.expected import LIVE_STOPS, SOCKET_STOPS

openai_sockets = pytest.mark.parametrize("call", SOCKET_STOPS, ids=lambda call: call.__name__)

pytestmark = pytest.mark.filterwarnings("ignore:NEVER_SEEN_BEFORE is not a valid")


def open_socket(mock_url, path, **options):
    return connect(mock_url.replace("http", "ws", 1) + path, proxy=None, **options)


def receive_until(socket, wanted):
    for _ in range(100):
        event = json.loads(socket.recv(timeout=10))
        if wanted(event):
            return event
    raise AssertionError("the event never came")


@openai_sockets
def test_openai_sdk_reports_the_raw_value_of_each_ending(mock_url, call):
    assert {ending: call(mock_url, ending) for ending in SOCKET_STOPS[call]} == SOCKET_STOPS[call]


@openai_sockets
def test_early_end_closes_cleanly_and_cut_does_not(mock_url, call):
    assert call(mock_url, "early-end") is None
    with pytest.raises(ConnectionClosedError):
        call(mock_url, "cut")


def test_live_sdk_reports_the_raw_value_of_each_ending(tls_mock):
    url, ca_file = tls_mock
    assert {ending: sdk_calls.gemini_live(url, ending, ca_file=ca_file) for ending in LIVE_STOPS} == LIVE_STOPS


@pytest.mark.parametrize(("ending", "code"), [("early-end", 1000), ("cut", 1006), ("truncated", 1007), ("error", 1011)])
def test_live_fails_by_close_code(tls_mock, ending, code):
    url, ca_file = tls_mock
    with pytest.raises(APIError) as raised:
        sdk_calls.gemini_live(url, ending, ca_file=ca_file)
    assert raised.value.code == code


def test_live_finishes_the_turn_once_it_has_the_tools_result(mock_url):
    with open_socket(mock_url, "/ws/google.cloud.aiplatform.v1.LlmBidiService/BidiGenerateContent") as socket:
        socket.send('{"setup": {"model": "models/mock-tool-call"}}')
        socket.send('{"clientContent": {"turnComplete": true}}')
        receive_until(socket, lambda event: "toolCall" in event)
        socket.send('{"toolResponse": {"functionResponses": []}}')
        assert receive_until(socket, lambda event: "usageMetadata" in event)["serverContent"] == {"turnComplete": True}


def test_one_socket_serves_many_responses_and_outlives_bad_json(mock_url):
    with open_socket(mock_url, "/v1/responses") as socket:
        socket.send("{")
        assert json.loads(socket.recv(timeout=10))["status"] == 400
        for model, terminal in (("truncated", "response.incomplete"), ("gpt-5", "response.completed")):
            socket.send(json.dumps({"type": "response.create", "model": model, "stream_id": "lane"}))
            event = receive_until(socket, lambda event: event.get("response", {}).get("usage"))
            assert (event["type"], event["stream_id"]) == (terminal, "lane")


@pytest.mark.parametrize(("ending", "status"), [("rate-limited", 429), ("paused", 400)])
def test_a_header_can_refuse_the_handshake(mock_url, ending, status):
    with (
        pytest.raises(InvalidStatus) as raised,
        open_socket(mock_url, "/v1/realtime", additional_headers={"x-mock-ending": ending}),
    ):
        pass
    assert raised.value.response.status_code == status
    assert "message" in json.loads(raised.value.response.body)["error"]
