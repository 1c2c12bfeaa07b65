"""Each framework's client for each API. The model's name picks the mock's ending."""

from langchain_anthropic import ChatAnthropic
from langchain_aws import ChatBedrockConverse
from langchain_google_genai import ChatGoogleGenerativeAI
from langchain_ollama import ChatOllama
from langchain_openai import ChatOpenAI

# By each API's name in tests/sdks/promises.py.
LANGCHAIN = {
    "Chat": lambda model: ChatOpenAI(model=model, max_retries=0),
    "Responses": lambda model: ChatOpenAI(model=model, use_responses_api=True, max_retries=0),
    "Claude": lambda model: ChatAnthropic(model=model, max_retries=0),
    "Gemini": lambda model: ChatGoogleGenerativeAI(model=model, max_retries=1),
    "Converse": lambda model: ChatBedrockConverse(model=f"amazon.nova-{model}"),
    "Ollama chat": lambda model: ChatOllama(model=model),
}
PYDANTIC_AI = {"Chat": "openai-chat", "Responses": "openai-responses", "Claude": "anthropic", "Gemini": "google"}
