"""What a framework returns or raises is explained as the proxy would record the same call."""

import asyncio
import functools
import operator

import instructor
import litellm
import openai
import pytest
from langchain_core.messages import HumanMessage
from pydantic import BaseModel
from pydantic_ai import Agent

import whystop
from tests.frameworks.models import LANGCHAIN, PYDANTIC_AI
from tests.sdks.promises import endings_of, promised

MESSAGES = [{"role": "user", "content": "Tell me a story."}]
# These never end, need the request to be seen, or leave the SDK with no response at all.
LEFT_OUT = {"stall", "at-limit", "window-full", "continuation", "unreadable"}
# The frameworks' objects keep no trace of these.
LOST = {
    ("langchain", "Chat"): {"stop-sequence"},
    ("pydantic-ai", "Chat"): {"stop-sequence", "only-thinking", "error"},
    ("pydantic-ai", "Claude"): {"paused"},
    ("litellm", "Chat"): {"missing"},
    ("litellm", "Claude"): {"missing", "unmapped", "stop-sequence", "context-full"},
    ("litellm", "Gemini"): {"missing"},
}
RETRIED = {"rate-limited", "server-error", "overloaded", "quota-spent", "cut"}


def verdict(call):
    try:
        outcome = call()
    except Exception as error:
        outcome = error
    try:
        result = whystop.explain(outcome)
    except whystop.NotAResponseError:
        return type(outcome).__name__
    return result.reason.value, result.detail and result.detail.value


def differences(framework, api, call, left_out=()):
    left_out = {*LEFT_OUT, *LOST.get((framework, api), ()), *left_out}
    endings = [ending for ending in endings_of(api, stream=False) if ending not in left_out]
    verdicts = {ending: verdict(functools.partial(call, ending)) for ending in endings}
    return {ending: found for ending, found in verdicts.items() if found != promised(api, ending)}


@pytest.mark.parametrize("api", LANGCHAIN)
def test_langchain(api):
    assert differences("langchain", api, lambda ending: LANGCHAIN[api](ending).invoke(MESSAGES)) == {}


@pytest.mark.parametrize("api", LANGCHAIN)
@pytest.mark.parametrize("ending", ["normal", "truncated", "tool-call"])
def test_langchains_chunks(api, ending):
    chunks = list(LANGCHAIN[api](ending).stream(MESSAGES))
    stream = whystop.Stream()
    for chunk in chunks:
        stream.feed(chunk)
    results = stream.finish(), whystop.explain(chunks), whystop.explain(functools.reduce(operator.add, chunks))
    assert {(result.reason, result.detail) for result in results} == {promised(api, ending)}


def test_what_langchain_gives_its_callbacks():
    assert (
        whystop.explain(LANGCHAIN["Claude"]("context-full").generate([[HumanMessage("Go.")]])).reason == "context_limit"
    )


@pytest.mark.parametrize("api", PYDANTIC_AI)
def test_pydantic_ai(api):
    def first_step(ending):
        async def run():
            async with Agent(f"{PYDANTIC_AI[api]}:{ending}").iter("Tell me a story.") as steps:
                async for step in steps:
                    if Agent.is_call_tools_node(step):
                        return step.model_response
            return None

        return asyncio.run(run())

    assert differences("pydantic-ai", api, first_step, left_out=RETRIED) == {}


@pytest.mark.parametrize("ending", ["normal", "context-full", "refused", "all-reasoning", "bad-key"])
def test_a_whole_run_of_pydantic_ai(ending):
    assert verdict(lambda: asyncio.run(Agent(f"anthropic:{ending}").run("Go."))) == promised("Claude", ending)


@pytest.mark.parametrize(("api", "prefix"), [("Chat", "openai"), ("Claude", "anthropic"), ("Gemini", "gemini")])
def test_litellm(url, api, prefix):
    def call(ending):
        return litellm.completion(f"{prefix}/{ending}", MESSAGES, api_base=url, api_key="made-up", max_retries=0)

    assert differences("litellm", api, call) == {}


@pytest.mark.parametrize("ending", ["normal", "truncated", "early-end", "cut"])
def test_litellms_chunks(ending):
    stream = whystop.Stream()
    try:
        for chunk in litellm.completion(f"openai/{ending}", MESSAGES, stream=True):
            stream.feed(chunk)
    except Exception as error:
        stream.feed(error)
    assert stream.finish().reason == promised("Chat", ending)[0]


@pytest.mark.parametrize(
    ("ending", "expected"),
    [("truncated", ("max_tokens", "in_tool_call")), ("bad-key", ("error", "http"))],
)
def test_what_instructor_raises(ending, expected):
    class Story(BaseModel):
        title: str

    create = instructor.from_openai(openai.OpenAI()).create
    assert verdict(lambda: create(model=ending, messages=[*MESSAGES], response_model=Story, max_retries=1)) == expected
