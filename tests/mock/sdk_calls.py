"""One call through each official SDK, returning the raw stop value that the SDK reported.

`base_url` has no `/v1`. The ending is asked for by model name, `mock-<ending>`, and the output limit is `LIMIT`.
More keyword arguments go to the SDK.
Nothing is retried, and whatever the SDK raises is passed on. A stream that ends without a stop value gives None.
"""

import asyncio
import json
import ssl
from functools import cache

import anthropic
import botocore.config
import botocore.session
import cohere
import ollama
import openai
from botocore.tokens import FrozenAuthToken
from google import genai
from google.genai import types

LIMIT = 64
TIMEOUT = 10
KEY = "test-key"
PROMPT = "Tell me a story."
MESSAGES = [{"role": "user", "content": PROMPT}]


def _last(values):
    """The last value that is set. Reads the whole stream, as an application would."""
    return next((value for value in reversed(list(values)) if value), None)


# Clients are kept because making one costs more than a hundred calls.
@cache
def openai_client(base_url):
    return openai.OpenAI(base_url=f"{base_url}/v1", api_key=KEY, max_retries=0, timeout=TIMEOUT)


def openai_chat(base_url, ending, stream, **more):
    options = {"stream_options": {"include_usage": True}} if stream else {}
    reply = openai_client(base_url).chat.completions.create(
        model=f"mock-{ending}", messages=MESSAGES, max_completion_tokens=LIMIT, stream=stream, **options, **more
    )
    return _last(choice.finish_reason for chunk in (reply if stream else [reply]) for choice in chunk.choices or ())


def openai_completions(base_url, ending, stream):
    reply = openai_client(base_url).completions.create(
        model=f"mock-{ending}", prompt=PROMPT, max_tokens=LIMIT, stream=stream
    )
    return _last(choice.finish_reason for chunk in (reply if stream else [reply]) for choice in chunk.choices or ())


_TERMINAL_EVENTS = ("response.completed", "response.incomplete", "response.failed")


def _response_stop(response):
    return response.incomplete_details.reason if response.incomplete_details else response.status


def openai_responses(base_url, ending, stream, **more):
    reply = openai_client(base_url).responses.create(
        model=f"mock-{ending}", input=PROMPT, max_output_tokens=LIMIT, stream=stream, **more
    )
    if not stream:
        return _response_stop(reply)
    return _last(_response_stop(event.response) for event in reply if event.type in _TERMINAL_EVENTS)


def openai_responses_background(base_url, ending, stream=False, *, cancel=False):
    """Polls three times, so that a finished job is seen twice."""
    assert not stream
    responses = openai_client(base_url).responses
    job = responses.create(model=f"mock-{ending}", input=PROMPT, max_output_tokens=LIMIT, background=True)
    if cancel:
        responses.cancel(job.id)
    return _last(_response_stop(responses.retrieve(job.id)) for _ in range(3))


def openai_responses_socket(base_url, ending, stream=True, **more):
    """For an error event, returns its code, or else its type."""
    assert stream
    with openai_client(base_url).responses.connect() as connection:
        connection.response.create(model=f"mock-{ending}", input=PROMPT, max_output_tokens=LIMIT, **more)
        for event in connection:
            if event.type == "error":
                return event.error.code or event.error.type
            if event.type in _TERMINAL_EVENTS:
                return _response_stop(event.response)
    return None


def openai_realtime(base_url, ending, stream=True, **more):
    assert stream
    with openai_client(base_url).realtime.connect(model=f"mock-{ending}") as connection:
        connection.session.update(session={"type": "realtime", "max_output_tokens": LIMIT, **more})
        connection.response.create()
        for event in connection:
            if event.type == "response.done":
                details = event.response.status_details
                return (details and details.reason) or event.response.status
    return None


@cache
def anthropic_client(base_url):
    return anthropic.Anthropic(base_url=base_url, api_key=KEY, max_retries=0, timeout=TIMEOUT)


@cache
def _vertex_client(base_url):
    return anthropic.AnthropicVertex(
        base_url=f"{base_url}/v1", region="global", project_id="demo", access_token=KEY, max_retries=0, timeout=TIMEOUT
    )


def _message_stop(client, ending, stream, more):
    reply = client.messages.create(model=f"mock-{ending}", messages=MESSAGES, max_tokens=LIMIT, stream=stream, **more)
    if not stream:
        return reply.stop_reason
    return _last(event.delta.stop_reason for event in reply if event.type == "message_delta")


def anthropic_messages(base_url, ending, stream, **more):
    return _message_stop(anthropic_client(base_url), ending, stream, more)


def anthropic_vertex(base_url, ending, stream, **more):
    return _message_stop(_vertex_client(base_url), ending, stream, more)


@cache
def gemini_client(base_url, ca_file=None):
    options = types.HttpOptions(
        base_url=base_url, timeout=TIMEOUT * 1000, retry_options=types.HttpRetryOptions(attempts=1)
    )
    if ca_file:
        options.async_client_args = {"ssl": ssl.create_default_context(cafile=ca_file)}
    return genai.Client(api_key=KEY, vertexai=False, http_options=options)


def gemini_generate(base_url, ending, stream, **more):
    """For a blocked prompt, returns the block reason."""
    models = gemini_client(base_url).models
    config = types.GenerateContentConfig(max_output_tokens=LIMIT, automatic_continuation=False, **more)
    request = {"model": f"mock-{ending}", "contents": PROMPT, "config": config}
    chunks = models.generate_content_stream(**request) if stream else [models.generate_content(**request)]
    reason = _last(
        chunk.candidates[0].finish_reason if chunk.candidates else chunk.prompt_feedback.block_reason
        for chunk in chunks
    )
    return reason and reason.value


def gemini_interactions(base_url, ending, stream, **more):
    """For a failed interaction, returns the error's code."""
    reply = gemini_client(base_url).interactions.create(
        model=f"mock-{ending}",
        input=PROMPT,
        **{"generation_config": {"max_output_tokens": LIMIT}, **more},
        stream=stream,
        automatic_continuation=False,
    )
    if not stream:
        return reply.errors[0].code if reply.errors else reply.status
    return _last(
        event.error.code if event.event_type == "error" else event.interaction.status
        for event in reply
        if event.event_type in ("error", "interaction.completed")
    )


def gemini_live(base_url, ending, stream=True, *, ca_file, **more):
    """Needs an https URL. A turn with no reason gives its signal: `turnComplete`, `interrupted` or `toolCall`."""
    assert stream

    async def take_turn():
        live = gemini_client(base_url, ca_file).aio.live
        config = {"response_modalities": ["TEXT"], "max_output_tokens": LIMIT, **more}
        async with asyncio.timeout(TIMEOUT), live.connect(model=f"mock-{ending}", config=config) as session:
            await session.send_client_content(turns={"role": "user", "parts": [{"text": PROMPT}]})
            signal = "turnComplete"
            async for message in session.receive():
                if message.tool_call:
                    return "toolCall"
                if message.server_content.interrupted:
                    signal = "interrupted"
                if message.server_content.turn_complete_reason:
                    signal = message.server_content.turn_complete_reason.value
            return signal

    return asyncio.run(take_turn())


class _BearerKey:
    def load_token(self, **_):
        return FrozenAuthToken(KEY)


@cache
def bedrock_client(base_url, ca_file=None):
    """With `ca_file`, a bearer key over TLS; without, SigV4."""
    session = botocore.session.Session()
    session.register_component("token_provider", _BearerKey())
    config = botocore.config.Config(
        retries={"total_max_attempts": 1}, read_timeout=TIMEOUT, signature_version="bearer" if ca_file else "v4"
    )
    return session.create_client(
        "bedrock-runtime",
        region_name="us-east-1",
        endpoint_url=base_url,
        aws_access_key_id=KEY,
        aws_secret_access_key=KEY,
        verify=ca_file,
        config=config,
    )


_CONVERSATION = {
    "messages": [{"role": "user", "content": [{"text": PROMPT}]}],
    "inferenceConfig": {"maxTokens": LIMIT},
}


def bedrock_converse(base_url, ending, stream, *, ca_file=None, **more):
    client = bedrock_client(base_url, ca_file)
    if not stream:
        return client.converse(modelId=f"mock-{ending}", **_CONVERSATION, **more).get("stopReason")
    events = client.converse_stream(modelId=f"mock-{ending}", **_CONVERSATION, **more)["stream"]
    return _last(event.get("messageStop", {}).get("stopReason") for event in events)


def _invoke(client, model, body, stream):
    if not stream:
        return [json.loads(client.invoke_model(modelId=model, body=json.dumps(body))["body"].read())]
    events = client.invoke_model_with_response_stream(modelId=model, body=json.dumps(body))["body"]
    return [json.loads(event["chunk"]["bytes"]) for event in events]


def bedrock_invoke_claude(base_url, ending, stream, *, ca_file=None, **more):
    """The model is `anthropic.claude-mock-<ending>`."""
    body = {"anthropic_version": "bedrock-2023-05-31", "messages": MESSAGES, "max_tokens": LIMIT, **more}
    documents = _invoke(bedrock_client(base_url, ca_file), f"anthropic.claude-mock-{ending}", body, stream)
    return _last(document.get("delta", document).get("stop_reason") for document in documents)


def bedrock_invoke_nova(base_url, ending, stream, *, ca_file=None, **more):
    """The model is `amazon.nova-mock-<ending>`."""
    documents = _invoke(bedrock_client(base_url, ca_file), f"amazon.nova-mock-{ending}", _CONVERSATION | more, stream)
    return _last(document.get("messageStop", document).get("stopReason") for document in documents)


@cache
def _cohere_client(base_url):
    return cohere.Client(api_key=KEY, base_url=base_url, timeout=TIMEOUT)


def _cohere_request(ending):
    return {"model": f"mock-{ending}", "max_tokens": LIMIT, "request_options": {"max_retries": 0}}


def cohere_v1(base_url, ending, stream, **more):
    client = _cohere_client(base_url)
    if not stream:
        return client.chat(message=PROMPT, **_cohere_request(ending), **more).finish_reason
    events = client.chat_stream(message=PROMPT, **_cohere_request(ending), **more)
    return _last(event.finish_reason for event in events if event.event_type == "stream-end")


def cohere_v2(base_url, ending, stream, **more):
    client = _cohere_client(base_url).v2
    if not stream:
        return client.chat(messages=MESSAGES, **_cohere_request(ending), **more).finish_reason
    events = client.chat_stream(messages=MESSAGES, **_cohere_request(ending), **more)
    return _last(event.delta.finish_reason for event in events if event.type == "message-end")


@cache
def _ollama_client(base_url):
    return ollama.Client(host=base_url, timeout=TIMEOUT)


def ollama_chat(base_url, ending, stream, **more):
    reply = _ollama_client(base_url).chat(
        f"mock-{ending}", MESSAGES, stream=stream, options={"num_predict": LIMIT}, **more
    )
    return _last(line.done_reason for line in (reply if stream else [reply]))


def ollama_generate(base_url, ending, stream, **more):
    reply = _ollama_client(base_url).generate(
        f"mock-{ending}", PROMPT, stream=stream, options={"num_predict": LIMIT}, **more
    )
    return _last(line.done_reason for line in (reply if stream else [reply]))
