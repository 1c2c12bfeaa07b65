"""The official SDKs through a real sidecar to the mock, with only the base URL changed."""

import asyncio
import json
from contextlib import closing
from functools import partial
from http.client import HTTPConnection

import groq
import openai
import pytest
from mistralai.client import Mistral
from websockets.sync.client import connect

from tests.mock import sdk_calls
from tests.mock.expected import HTTP_STOPS, LIVE_STOPS, SOCKET_STOPS
from tests.mock.sdk_calls import LIMIT, MESSAGES, PROMPT
from tests.rig.tls import ca_file
from tests.sdks.promises import endings_of, promised

pytestmark = pytest.mark.filterwarnings(
    "ignore:NEVER_SEEN_BEFORE is not a valid",
    "ignore:Interaction stopped before completion",
    "ignore:The `__fields__` attribute is deprecated",
    "ignore::DeprecationWarning:tests.mock.sdk_calls",
)

# Each call's API, as promises.py names it, and its dialect.
APIS = {
    sdk_calls.openai_chat: ("Chat", "openai_chat"),
    sdk_calls.openai_completions: ("Completions", "openai_completions"),
    sdk_calls.openai_responses: ("Responses", "openai_responses"),
    sdk_calls.anthropic_messages: ("Claude", "anthropic_messages"),
    sdk_calls.anthropic_vertex: ("Claude", "anthropic_messages"),
    sdk_calls.gemini_generate: ("Gemini", "gemini_generate"),
    sdk_calls.gemini_interactions: ("Interactions", "gemini_interactions"),
    sdk_calls.bedrock_converse: ("Converse", "bedrock_converse"),
    sdk_calls.bedrock_invoke_claude: ("Claude", "bedrock_invoke"),
    sdk_calls.bedrock_invoke_nova: ("Nova", "bedrock_invoke"),
    sdk_calls.cohere_v1: ("Cohere v1", "cohere_chat"),
    sdk_calls.cohere_v2: ("Cohere v2", "cohere_chat"),
    sdk_calls.ollama_chat: ("Ollama chat", "ollama"),
    sdk_calls.ollama_generate: ("Ollama generate", "ollama"),
    sdk_calls.openai_responses_socket: ("Responses", "openai_responses"),
    sdk_calls.openai_realtime: ("Realtime", "openai_realtime"),
    sdk_calls.gemini_live: ("Live", "gemini_live"),
}
ERROR_KINDS = {
    "rate-limited": "rate_limit",
    "server-error": "server",
    "overloaded": "overloaded",
    "quota-spent": "quota",
    "bad-key": "auth",
}
ASKS_FOR_JSON = {"accept": "application/json"}
HTTP_ERRORS = (*ERROR_KINDS, "prompt-too-long", "prompt-blocked")


def outcome(call, *arguments):
    try:
        return call(*arguments)
    except Exception as error:
        return type(error).__name__


def record_every_ending(sidecar, call, stream, **options):
    """By ending: what the SDK returned or raised, and the reason and detail that were recorded."""
    api, dialect = APIS[call]
    outcomes, verdicts = {}, {}
    for ending in endings_of(api, stream):
        if ending != "stall":
            with sidecar.recording() as records:
                outcomes[ending] = outcome(partial(call, **options), sidecar.url, ending, stream)
            [record] = records
            assert (record["dialect"], record["stream"]) == (dialect, stream)
            assert record["model"].endswith(f"mock-{ending}")
            assert "reader_fault" not in record or ending == "unreadable"
            assert record.get("error_kind") == ERROR_KINDS.get(ending) or ending == "error"
            if ending == "truncated":
                assert record["max_tokens"] == record.get("output_tokens", LIMIT) == LIMIT
            verdicts[ending] = record["reason"], record["detail"]
    return outcomes, verdicts


@pytest.mark.parametrize("call", HTTP_STOPS, ids=lambda call: call.__name__)
@pytest.mark.parametrize("stream", [False, True], ids=["unary", "streamed"])
def test_every_ending_over_http(sidecar, mock_url, call, stream):
    outcomes, verdicts = record_every_ending(sidecar, call, stream)
    expected = {ending: promised(APIS[call][0], ending) for ending in verdicts}
    if call is sdk_calls.openai_completions and stream:  # this call asks for no usage
        expected |= {"at-limit": ("end_turn", None), "window-full": ("max_tokens", None)}
    assert verdicts == expected
    assert outcomes == {ending: outcome(call, mock_url, ending, stream) for ending in outcomes}


@pytest.mark.parametrize("ending", sorted(set(endings_of("Cohere v2", True)) - {"stall"}))
def test_coheres_stream_of_plain_lines(sidecar, ending):
    with sidecar.recording() as records:
        answer = sidecar.call("/v2/chat", {"model": ending, "stream": True, "max_tokens": LIMIT}, ASKS_FOR_JSON)
    assert answer.body.startswith(b"{")
    assert [(record["reason"], record["detail"]) for record in records] == [promised("Cohere v2", ending)]


@pytest.mark.parametrize("call", [*SOCKET_STOPS, sdk_calls.gemini_live], ids=lambda call: call.__name__)
def test_every_ending_over_a_websocket(sidecar, tls_sidecar, call):
    if call in SOCKET_STOPS:
        outcomes, verdicts = record_every_ending(sidecar, call, True)
    else:
        outcomes, verdicts = record_every_ending(tls_sidecar, call, True, ca_file=ca_file())
    expected = {ending: promised(APIS[call][0], ending) for ending in verdicts}
    if call is not sdk_calls.openai_realtime:  # which alone names its model in the handshake
        for ending in expected.keys() & HTTP_ERRORS:
            reason = expected[ending][0]
            expected[ending] = reason, "in_body" if reason == "error" else None
    assert verdicts == expected
    assert SOCKET_STOPS.get(call, LIVE_STOPS).items() <= outcomes.items()


@pytest.mark.parametrize(
    "path",
    [
        "/v1/chat/completions",
        "/v1/completions",
        "/v1/responses",
        "/v1/messages",
        "/v1/models/stall:streamGenerateContent",
        "/v1/interactions",
        "/model/stall/converse-stream",
        "/model/nova-stall/invoke-with-response-stream",
        "/v1/chat",
        "/v2/chat",
        "/api/chat",
        "/api/generate",
    ],
)
def test_leaving_a_stalled_stream(sidecar, path):
    with sidecar.recording() as records, closing(HTTPConnection(*sidecar.address, timeout=30)) as connection:
        connection.request("POST", path, '{"model": "stall", "stream": true}')
        with connection.getresponse() as response:
            assert response.read(1)
    assert [record["reason"] for record in records] == ["cancelled"]


def test_leaving_a_stalled_socket(sidecar):
    with (
        sidecar.recording() as records,
        connect(f"ws://{sidecar.url[7:]}/v1/realtime?model=stall", proxy=None) as socket,
    ):
        socket.send('{"type": "response.create"}')
        assert any("delta" in json.loads(message) for message in socket)
    assert [(record["reason"], record["detail"]) for record in records] == [("cancelled", "client_streaming")]


def test_one_record_for_each_response_on_a_socket(sidecar):
    with sidecar.recording(3) as records, sdk_calls.openai_client(sidecar.url).responses.connect() as connection:
        for model in ("truncated", "tool-call", "normal"):
            connection.response.create(model=model, input=PROMPT)
            assert any(event.type in ("response.completed", "response.incomplete") for event in connection)
    assert [record["reason"] for record in records] == ["max_tokens", "tool_use", "end_turn"]


def test_one_record_for_each_realtime_response(sidecar):
    realtime = sdk_calls.openai_client(sidecar.url).realtime
    with sidecar.recording(3) as records, realtime.connect(model="truncated") as connection:
        for limit in (5, 6, 7):
            connection.response.create(response={"max_output_tokens": limit})
            assert any(event.type == "response.done" for event in connection)
    assert [(record["max_tokens"], record["output_tokens"]) for record in records] == [(5, 5), (6, 6), (7, 7)]


def test_one_record_for_each_live_turn(tls_sidecar):
    async def talk():
        async with (
            asyncio.timeout(30),
            sdk_calls.gemini_client(tls_sidecar.url, ca_file()).aio.live.connect(model="tool-call") as session,
        ):
            for _ in range(2):
                await session.send_realtime_input(text=PROMPT)
                async for message in session.receive():
                    if message.tool_call:
                        [call] = message.tool_call.function_calls
                        await session.send_tool_response(
                            function_responses={"id": call.id, "name": call.name, "response": {}}
                        )

    with tls_sidecar.recording(4) as records:
        asyncio.run(talk())
    assert [record["reason"] for record in records] == ["tool_use", "end_turn"] * 2


def recorded_by(sidecar, action):
    """The reasons of all the records that `action` causes. A last call shows that no more are coming."""
    with sidecar.recording(2) as records:
        action()
        sdk_calls.anthropic_messages(sidecar.url, "paused", False)
    assert records.pop()["reason"] == "pause_turn"
    return [record["reason"] for record in records]


@pytest.mark.parametrize(
    ("ending", "cancel", "reason"),
    [("truncated", False, "max_tokens"), ("error", False, "error"), ("stall", True, "cancelled")],
)
def test_a_background_job_counts_once(sidecar, ending, cancel, reason):
    def interaction():
        interactions = sdk_calls.gemini_client(sidecar.url).interactions
        job = interactions.create(model=ending, input=PROMPT, background=True)
        for visit in [interactions.cancel] * cancel + [interactions.get] * 3:
            visit(job.id)

    response = partial(sdk_calls.openai_responses_background, sidecar.url, ending, cancel=cancel)
    assert recorded_by(sidecar, response) == recorded_by(sidecar, interaction) == [reason]


@pytest.mark.parametrize("stream", [False, True], ids=["unary", "streamed"])
def test_azure_groq_and_mistral(sidecar, stream):
    options = {"api_key": "any", "max_retries": 0}
    request = {"model": "truncated", "messages": MESSAGES}
    azure = openai.AzureOpenAI(azure_endpoint=sidecar.url, api_version="2024-10-21", **options)
    mistral = Mistral(api_key="any", server_url=sidecar.url).chat
    with sidecar.recording(3) as records:
        for client in (azure, groq.Groq(base_url=sidecar.url, **options)):
            reply = client.chat.completions.create(**request, stream=stream)
            assert (list(reply)[-1] if stream else reply).choices[0].finish_reason == "length"
        reply = list(mistral.stream(**request))[-1].data if stream else mistral.complete(**request)
        assert reply.choices[0].finish_reason == "length"
    assert [(record["model"], record["reason"]) for record in records] == [("truncated", "max_tokens")] * 3
