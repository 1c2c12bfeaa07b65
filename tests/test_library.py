"""`import whystop`, with what the official SDKs return."""

import json
import re
import subprocess
import sys
from pathlib import Path

import anthropic
import botocore.exceptions
import openai
import pytest
from google.genai import types

import whystop
from tests.mock import sdk_calls
from tests.mock.sdk_calls import MESSAGES, PROMPT
from tests.saved.samples import chat, chunk, events, gemini

pytestmark = pytest.mark.filterwarnings("ignore:The `__fields__` attribute is deprecated")


def openai_chat(url, model, stream):
    return sdk_calls.openai_client(url).chat.completions.create(model=model, messages=MESSAGES, stream=stream)


def openai_responses(url, model, stream):
    return sdk_calls.openai_client(url).responses.create(model=model, input=PROMPT, stream=stream)


def anthropic_messages(url, model, stream):
    messages = sdk_calls.anthropic_client(url).messages
    return messages.create(model=model, messages=MESSAGES, max_tokens=64, stream=stream)


def gemini_generate(url, model, stream):
    models = sdk_calls.gemini_client(url).models
    config = types.GenerateContentConfig(automatic_continuation=False)
    return (models.generate_content_stream if stream else models.generate_content)(
        model=model, contents=PROMPT, config=config
    )


def gemini_interactions(url, model, stream):
    return sdk_calls.gemini_client(url).interactions.create(model=model, input=PROMPT, stream=stream)


def bedrock_converse(url, model, stream):
    client = sdk_calls.bedrock_client(url)
    request = {"modelId": model, "messages": [{"role": "user", "content": [{"text": PROMPT}]}]}
    return client.converse_stream(**request)["stream"] if stream else client.converse(**request)


def bedrock_invoke(url, model, stream):
    client, request = sdk_calls.bedrock_client(url), {"modelId": model, "body": "{}"}
    if stream:
        return client.invoke_model_with_response_stream(**request)["body"]
    return client.invoke_model(**request)["body"].read()


def cohere_v1(url, model, stream):
    client = sdk_calls._cohere_client(url)
    return (client.chat_stream if stream else client.chat)(model=model, message=PROMPT)


def cohere_v2(url, model, stream):
    client = sdk_calls._cohere_client(url).v2
    return (client.chat_stream if stream else client.chat)(model=model, messages=MESSAGES)


def ollama_chat(url, model, stream):
    return sdk_calls._ollama_client(url).chat(model, MESSAGES, stream=stream)


every_sdk = pytest.mark.parametrize(
    "call",
    [
        openai_chat,
        openai_responses,
        anthropic_messages,
        gemini_generate,
        gemini_interactions,
        bedrock_converse,
        bedrock_invoke,
        cohere_v1,
        cohere_v2,
        ollama_chat,
    ],
)
STOPS = {
    "normal": ("end_turn", None, None),
    "empty": ("end_turn", "no_output", "retry"),
    "truncated": ("max_tokens", None, "continue"),
    "tool-call": ("tool_use", None, None),
}


def fed(pieces, **options):
    stream = whystop.Stream(**options)
    for piece in pieces:
        stream.feed(piece)
    return stream


def stop_of(result):
    return result.reason, result.detail, result.advice


@every_sdk
def test_sdk_objects(mock_url, call):
    assert {ending: stop_of(whystop.explain(call(mock_url, f"mock-{ending}", False))) for ending in STOPS} == STOPS


@every_sdk
def test_sdk_events(mock_url, call):
    stops = {**STOPS, "early-end": ("cut_off", "early_end", "retry")}
    assert {ending: stop_of(fed(call(mock_url, f"mock-{ending}", True)).finish()) for ending in stops} == stops


def test_stream_helpers(mock_url):
    request = {"model": "mock-tool-call", "messages": MESSAGES, "max_tokens": 64}
    for helper in (sdk_calls.openai_client(mock_url).chat.completions, sdk_calls.anthropic_client(mock_url).messages):
        with helper.stream(**request) as stream:
            objects = list(stream)
        dumps = [event.model_dump(warnings=False) for event in objects]
        results = [fed(objects).finish(), fed(dumps).finish()]
        results += map(whystop.explain, (objects, dumps, [json.dumps(dump) for dump in dumps]))
        assert {stop_of(result) for result in results} == {STOPS["tool-call"]}


def test_a_list_of_text():
    body = events(chunk(), chunk("length"), "[DONE]")
    pieces = [body.encode()[n : n + 7] for n in range(0, len(body.encode()), 7)]
    payloads = [line.removeprefix("data: ") for line in body.splitlines()]
    assert {whystop.explain(form) for form in (pieces, body.splitlines(), payloads, [body])} == {whystop.explain(body)}


def test_code_assist_is_unwrapped():
    assert whystop.explain({"response": gemini("MAX_TOKENS")}).reason == "max_tokens"


def test_an_error_that_anthropic_raises_inside_a_stream(mock_url):
    stream = fed([])
    with pytest.raises(anthropic.APIStatusError) as caught:
        list(map(stream.feed, anthropic_messages(mock_url, "mock-error", True)))
    stream.feed(caught.value.body)
    assert stop_of(stream.finish()) == stop_of(whystop.explain(caught.value)) == ("error", "in_body", "retry")


@pytest.mark.parametrize("dialect", [None, "gemini_generate"])
@pytest.mark.parametrize(
    ("ending", "reason"), [("truncated", "max_tokens"), ("tool-call", "tool_use"), ("prompt-blocked", "content_filter")]
)
def test_gemini_dumps_in_snake_case(mock_url, ending, reason, dialect):
    response = gemini_generate(mock_url, f"mock-{ending}", False)
    for dump in (response.model_dump(), response.to_json_dict(), response.model_dump_json()):
        assert whystop.explain(dump, dialect=dialect) == whystop.explain(response)
    assert whystop.explain(response).reason == reason


@pytest.mark.parametrize(
    ("call", "error", "error_type"),
    [
        (openai_chat, openai.APIStatusError, "rate_limit_exceeded"),
        (bedrock_converse, botocore.exceptions.ClientError, "ThrottlingException"),
    ],
)
def test_the_response_in_an_exception(mock_url, call, error, error_type):
    with pytest.raises(error) as caught:
        call(mock_url, "mock-rate-limited", False)
    result = whystop.explain(caught.value.response)
    assert (*stop_of(result), result.error_type) == ("error", "http", "retry", error_type)


def test_an_unread_botocore_body_is_left_unread(mock_url):
    response = sdk_calls.bedrock_client(mock_url).invoke_model(modelId="mock-truncated", body="{}")
    with pytest.raises(whystop.NotAResponseError, match="has not read"):
        whystop.explain(response)
    assert whystop.explain(response["body"].read()).reason is whystop.Reason.MAX_TOKENS


@pytest.mark.parametrize("form", [dict, json.dumps, lambda body: json.dumps(body, indent=1).encode("utf-16")])
def test_the_result_has_the_most_severe_choice(form):
    body = chat()
    body["choices"].append({**chat("length")["choices"][0], "index": 1})
    result = whystop.explain(form(body))
    assert (result.reason, result.raw_reason, result.abnormal) == (whystop.Reason.MAX_TOKENS, "length", True)
    assert result.guidance.startswith("The answer is truncated.")
    assert [choice.reason for choice in result.choices] == ["end_turn", "max_tokens"]
    assert (result.dialect, result.model, result.input_tokens, result.output_tokens) == ("openai_chat", "gpt", 9, 5)


def test_options():
    assert whystop.explain(chat(), max_tokens=5).detail == "at_limit"
    assert whystop.explain(b"<html>", status=503).advice == "retry"
    assert whystop.explain(chat("odd"), reasons={"ODD": "refusal"}).reason == "refusal"
    assert whystop.explain([chunk(), chunk()]).reason == "cut_off"
    with pytest.raises(ValueError, match="Choose from anthropic_messages"):
        whystop.explain(chat(), dialect="openai")


@pytest.mark.parametrize("response", [b"", "Once upon a time", {"answer": 42}, '{"choices": ['])
def test_what_is_no_response_raises(response):
    with pytest.raises(whystop.NotAResponseError):
        whystop.explain(response)


def test_a_stream_is_not_consumed_by_mistake():
    with pytest.raises(TypeError, match="not list_iterator"):
        whystop.explain(iter([chunk()]))


def test_bytes_can_be_cut_anywhere():
    body = events(chunk(), chunk("length"), "[DONE]").encode()
    assert fed(body[n : n + 1] for n in range(len(body))).finish() == whystop.explain(body)
    assert whystop.explain(body).reason == "max_tokens"


def test_streams_that_end_badly():
    assert stop_of(fed([chunk()]).finish(broken=True)) == ("cut_off", "connection", "retry")
    assert stop_of(fed([]).finish()) == ("cut_off", "early_end", "retry")
    assert stop_of(fed([b"<html>"]).finish()) == ("unknown", "unreadable", None)


def test_a_finished_stream_keeps_its_answer():
    stream = fed([chunk("stop")])
    assert stream.finish() is stream.finish(broken=True)
    with pytest.raises(ValueError, match="finished"):
        stream.feed(chunk())


def test_the_library_loads_no_server_and_no_telemetry():
    code = f"import sys, whystop; whystop.explain({chat()!r}); print(*sys.modules)"
    output = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True, timeout=60).stdout
    loaded = {name.partition(".")[0] for name in output.split()}
    assert "msgspec" in loaded
    assert not loaded & {"aiohttp", "asyncio", "click", "opentelemetry", "prometheus_client", "structlog", "pydantic"}


def test_the_examples_in_the_manual_print_what_they_say(mock_url, capsys):
    manual = (Path(__file__).parents[1] / "docs" / "library.md").read_text(encoding="utf-8")
    code = "".join(re.findall(r"```python\n(.*?)```", manual, re.DOTALL))
    exec(code.replace("http://127.0.0.1:8485", mock_url), {})
    assert capsys.readouterr().out.splitlines() == re.findall(r"print\(.*\)  # (.*)", code)
