"""`python calls.py NAME` uses one client as its own manual does. None of this knows of whystop."""

import asyncio
import os
import sys

HELLO = [{"role": "user", "content": "Hello"}]
GPT, CLAUDE, GEMINI = "gpt-5-mini", "claude-sonnet-4-5", "gemini-2.5-flash"
LITELLM_MODELS = (f"openai/{GPT}", f"anthropic/{CLAUDE}", f"gemini/{GEMINI}", "groq/llama-3.3-70b", "ollama_chat/qwen3")


def openai_sdk():
    from openai import OpenAI

    client = OpenAI()
    print(client.responses.create(model=GPT, input="Hello").output_text)
    for chunk in client.chat.completions.create(model=GPT, messages=HELLO, stream=True):
        print(chunk.choices[0].delta.content)


def url_in_code():
    from openai import OpenAI

    for url in ("https://api.together.ai/v1", "http://localhost:8000/v1"):
        print(OpenAI(base_url=url).chat.completions.create(model="qwen3", messages=HELLO).choices[0].message.content)


def anthropic_sdk():
    from anthropic import Anthropic

    with Anthropic().messages.stream(model=CLAUDE, messages=HELLO, max_tokens=500) as stream:
        print(stream.get_final_text())


def gemini_sdk():
    from google import genai

    client = genai.Client()
    print(client.models.generate_content(model=GEMINI, contents="Hello").text)
    print(asyncio.run(client.aio.models.generate_content(model=GEMINI, contents="Hello")).text)


def gemini_live():
    from google import genai

    async def talk():
        client = genai.Client()
        async with client.aio.live.connect(model=GEMINI, config={"response_modalities": ["TEXT"]}) as session:
            await session.send_client_content(turns={"parts": [{"text": "Hello"}]})
            async for message in session.receive():
                print(message.text)

    asyncio.run(talk())


def vertex():
    from google import genai

    client = genai.Client(vertexai=True)
    print(client.models.generate_content(model=GEMINI, contents="Hello").text)


def bedrock():
    from botocore.session import get_session

    client = get_session().create_client("bedrock-runtime", region_name="eu-west-1")
    ask = {"modelId": "eu.amazon.nova-lite-v1:0", "messages": [{"role": "user", "content": [{"text": "Hello"}]}]}
    print(client.converse(**ask)["stopReason"])
    print([next(iter(event)) for event in client.converse_stream(**ask)["stream"]])


def ollama_sdk():
    import ollama

    print(ollama.chat(model="qwen3", messages=HELLO).message.content)


def plain_requests():
    import requests

    key = {"Authorization": f"Bearer {os.environ['OPENAI_API_KEY']}"}
    reply = requests.post(
        "https://api.openai.com/v1/chat/completions", json={"model": GPT, "messages": HELLO}, headers=key
    )
    print(reply.json()["choices"])


def openai_agents():
    from agents import Agent, Runner

    print(Runner.run_sync(Agent(name="Greeter", model=GPT), "Hello").final_output)


def pydantic_ai():
    from pydantic_ai import Agent

    for model in (f"openai:{GPT}", f"anthropic:{CLAUDE}", f"google:{GEMINI}"):
        print(Agent(model).run_sync("Hello").output)


def langchain():
    from langchain_anthropic import ChatAnthropic
    from langchain_google_genai import ChatGoogleGenerativeAI
    from langchain_openai import ChatOpenAI

    for chat in (ChatOpenAI(model=GPT), ChatAnthropic(model=CLAUDE), ChatGoogleGenerativeAI(model=GEMINI)):
        print([(chunk.text, bool(chunk.usage_metadata)) for chunk in chat.stream("Hello")])


def litellm_sync():
    import litellm

    for model in LITELLM_MODELS:
        print(litellm.completion(model, HELLO).choices[0].message.content)


def litellm_async():
    import litellm

    async def ask_each():
        for model in LITELLM_MODELS:
            print((await litellm.acompletion(model, HELLO)).choices[0].message.content)

    asyncio.run(ask_each())


globals()[sys.argv[1]]()
