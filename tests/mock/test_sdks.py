"""The official SDKs, over HTTP."""

import anthropic
import botocore.exceptions
import ollama
import openai
import pytest
from google.genai import errors as gemini_errors

from tests.mock import sdk_calls
from tests.mock.expected import HTTP_STOPS
from tests.mock.sdk_calls import LIMIT, MESSAGES, PROMPT

every_call = pytest.mark.parametrize("call", HTTP_STOPS, ids=lambda call: call.__name__)
both_forms = pytest.mark.parametrize("stream", [False, True], ids=["unary", "streamed"])

pytestmark = pytest.mark.filterwarnings(
    "ignore:NEVER_SEEN_BEFORE is not a valid",
    "ignore:Interaction stopped before completion",
    "ignore:The `__fields__` attribute is deprecated",
    "ignore::DeprecationWarning:tests.mock.sdk_calls",
)


@every_call
@both_forms
def test_sdk_reports_the_raw_value_of_each_ending(mock_url, call, stream):
    assert {ending: call(mock_url, ending, stream) for ending in HTTP_STOPS[call]} == HTTP_STOPS[call]


@every_call
def test_early_end_raises_nothing_and_has_no_stop_value(mock_url, call):
    assert call(mock_url, "early-end", True) is None


@every_call
@both_forms
@pytest.mark.parametrize(
    ("ending", "message"),
    [
        ("cut", "(?i)connection|prematurely"),
        ("rate-limited", "Rate limit reached"),
        ("server-error", "The server had an error"),
    ],
)
def test_sdk_raises_for_a_failed_call(mock_url, call, stream, ending, message):
    with pytest.raises(Exception, match=message):
        call(mock_url, ending, stream)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (sdk_calls.openai_chat, openai.APIError, "failed while generating"),
        (sdk_calls.anthropic_messages, anthropic.APIStatusError, "Overloaded"),
        (sdk_calls.gemini_generate, gemini_errors.ServerError, "INTERNAL"),
        (sdk_calls.bedrock_converse, botocore.exceptions.EventStreamError, "modelStreamErrorException"),
        (sdk_calls.bedrock_invoke_claude, botocore.exceptions.EventStreamError, "modelStreamErrorException"),
        (sdk_calls.ollama_chat, ollama.ResponseError, "failed while generating"),
    ],
)
def test_sdk_raises_for_an_error_in_the_stream(mock_url, call, error, message):
    with pytest.raises(error, match=message):
        call(mock_url, "error", True)


@pytest.mark.parametrize(
    ("ending", "code"), [("prompt-blocked", "content_filter"), ("prompt-too-long", "context_length_exceeded")]
)
def test_openai_rejects_a_prompt_with_its_code(mock_url, ending, code):
    with pytest.raises(openai.BadRequestError) as raised:
        sdk_calls.openai_chat(mock_url, ending, False)
    assert raised.value.code == code


@both_forms
def test_bedrock_takes_a_bearer_key_over_tls(tls_mock, stream):
    url, ca_file = tls_mock
    assert sdk_calls.bedrock_converse(url, "truncated", stream, ca_file=ca_file) == "max_tokens"


def test_chat_stream_assembles_every_choice_and_the_usage(mock_url):
    chat = sdk_calls.openai_client(mock_url).chat.completions
    with chat.stream(model="refused", messages=MESSAGES, n=3, stream_options={"include_usage": True}) as stream:
        completion = stream.get_final_completion()
    assert [choice.message.refusal for choice in completion.choices] == ["I can't help with that."] * 3
    assert completion.usage.completion_tokens > 0


def test_chat_stream_has_no_usage_unless_asked(mock_url):
    chunks = sdk_calls.openai_client(mock_url).chat.completions.create(model="gpt-5", messages=MESSAGES, stream=True)
    assert {chunk.usage for chunk in chunks} == {None}


def test_responses_stream_assembles_the_text(mock_url):
    with sdk_calls.openai_client(mock_url).responses.stream(model="gpt-5", input=PROMPT) as stream:
        text = "".join(event.delta for event in stream if event.type == "response.output_text.delta")
        assert text == stream.get_final_response().output_text
    assert text.endswith("home.")


def test_messages_stream_assembles_the_tool_call(mock_url):
    messages = sdk_calls.anthropic_client(mock_url).messages
    with messages.stream(model="tool-call", messages=MESSAGES, max_tokens=LIMIT) as stream:
        [block] = stream.get_final_message().content
    assert (block.name, block.input) == ("get_weather", {"city": "Lisbon", "unit": "celsius"})


def test_messages_reports_the_requests_own_stop_string(mock_url):
    messages = sdk_calls.anthropic_client(mock_url).messages
    message = messages.create(model="stop-sequence", messages=MESSAGES, max_tokens=LIMIT, stop_sequences=["###"])
    assert message.stop_sequence == "###"


def test_gemini_sdk_follows_a_continuation_to_its_end(mock_url):
    client = sdk_calls.gemini_client(mock_url)
    response = client.models.generate_content(model="continuation", contents=PROMPT)
    assert response.candidates[0].finish_reason == "STOP"
    assert client.interactions.create(model="continuation", input=PROMPT).status == "completed"


@pytest.mark.parametrize(
    ("ending", "cancel", "stop"),
    [
        ("normal", False, "completed"),
        ("truncated", False, "max_output_tokens"),
        ("cancelled", False, "cancelled"),
        ("normal", True, "cancelled"),
        ("stall", False, "in_progress"),
        ("stall", True, "cancelled"),
    ],
)
def test_background_response(mock_url, ending, cancel, stop):
    assert sdk_calls.openai_responses_background(mock_url, ending, cancel=cancel) == stop


def test_background_interaction_finishes_at_the_second_poll_and_stays_finished(mock_url):
    interactions = sdk_calls.gemini_client(mock_url).interactions
    job = interactions.create(model="truncated", input=PROMPT, background=True)
    seen = [job, interactions.get(job.id), interactions.get(job.id), interactions.cancel(job.id)]
    assert [view.status for view in seen] == ["queued", "in_progress", "incomplete", "incomplete"]
