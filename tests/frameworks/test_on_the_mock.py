"""Applications with structured output and tools run to their end on the mock's normal ending."""

import asyncio
from typing import Literal

import agents
import anthropic
import instructor
import litellm
import openai
import pydantic_ai
import pytest
from langchain.agents import create_agent
from langchain.agents.structured_output import ToolStrategy
from pydantic import BaseModel, Field

import whystop
from tests.frameworks.models import LANGCHAIN, PYDANTIC_AI
from whystop.mock.endings import ENDINGS

MESSAGES = [{"role": "user", "content": "Plan a trip."}]


class Leg(BaseModel):
    by: Literal["train", "ferry"]
    hours: int


class Trip(BaseModel):
    """It has no bounds, which LangChain drops from the tools that it sends to Gemini."""

    legs: list[Leg]
    note: str | None


class LongTrip(Trip):
    code: str = Field(pattern=r"^[A-Z]{3}$")
    legs: list[Leg] = Field(min_length=2)


@pytest.fixture
def book():
    def book(city: str, nights: int) -> str:
        """Book a room."""
        booked.append((city, nights))
        return "booked"

    booked = []
    yield book
    assert booked == [("Lisbon", 1)]


@pytest.mark.parametrize("mode", ["TOOLS", "JSON", "JSON_SCHEMA", "RESPONSES_TOOLS"])
def test_instructor_on_openai(mode):
    client = instructor.from_openai(openai.OpenAI(), mode=instructor.Mode[mode])
    trip = client.create(model="gpt-5", messages=[*MESSAGES], response_model=LongTrip, max_retries=0)
    assert len(trip.legs) == 2
    assert not whystop.explain(trip).abnormal


def test_instructor_on_anthropic():
    client = instructor.from_anthropic(anthropic.Anthropic())
    assert client.create(model="claude", messages=MESSAGES, response_model=LongTrip, max_tokens=99, max_retries=0).legs


@pytest.mark.parametrize("streamed", [False, True])
@pytest.mark.parametrize("output", [pydantic_ai.ToolOutput, pydantic_ai.NativeOutput])
@pytest.mark.parametrize("api", PYDANTIC_AI)
def test_pydantic_ai(api, output, streamed, book):
    model = {"Claude": "claude-sonnet-4-5", "Gemini": "gemini-3-pro"}.get(api, "gpt-5")
    agent = pydantic_ai.Agent(f"{PYDANTIC_AI[api]}:{model}", output_type=output(LongTrip), tools=[book], retries=0)

    async def stream():
        async with agent.run_stream("Plan a trip.") as run:
            return await run.get_output()

    trip = asyncio.run(stream()) if streamed else asyncio.run(agent.run("Plan a trip.")).output
    assert trip.legs


@pytest.mark.parametrize("api", LANGCHAIN)
def test_a_langchain_agent(api, book):
    state = create_agent(LANGCHAIN[api]("mock"), [book]).invoke({"messages": MESSAGES})
    assert [message.type for message in state["messages"]] == ["human", "ai", "tool", "ai"]
    assert whystop.explain(state).reason == "end_turn"


@pytest.mark.parametrize("api", [api for api in LANGCHAIN if api != "Ollama chat"])  # which cannot force a call
def test_a_langchain_agent_with_structured_output(api, book):
    agent = create_agent(LANGCHAIN[api]("mock"), [book], response_format=ToolStrategy(Trip))
    assert agent.invoke({"messages": MESSAGES}, {"recursion_limit": 6})["structured_response"].legs


@pytest.mark.parametrize("api", LANGCHAIN)
def test_langchains_structured_output(api):
    result = LANGCHAIN[api]("mock").with_structured_output(Trip, include_raw=True).invoke("Plan a trip.")
    assert result["parsed"].legs
    assert not whystop.explain(result).abnormal


@pytest.mark.parametrize("model", ["gpt-5", "mock-tool-call"])
def test_the_openai_agents_sdk(model, book):
    agent = agents.Agent(name="planner", model=model, tools=[agents.function_tool(book)], output_type=LongTrip)
    assert len(agents.Runner.run_sync(agent, "Plan a trip.").final_output.legs) == 2


def test_litellm_streams_from_cohere(url):
    model, base = "cohere_chat/command-a", f"{url}/v2/chat"
    chunks = litellm.completion(model, MESSAGES, api_base=base, api_key="made-up", stream=True)
    assert "".join(chunk.choices[0].delta.content or "" for chunk in chunks) == ENDINGS["normal"].text
