"""Upstreams, and the built-in ones."""

import os
import re
from dataclasses import dataclass
from typing import NamedTuple

from yarl import URL

from whystop.config.errors import UserError


@dataclass(frozen=True, eq=False)
class Route:
    provider: str
    url: URL
    mounted: bool = True  # at /provider/; otherwise it takes every path
    dialect: str | None = None  # for POSTs to paths that no dialect knows
    paths: tuple[str, ...] = ()  # limits that to paths with these endings

    @property
    def display_url(self) -> str:
        """Without credentials, or a path in which a gateway may keep its token."""
        path = self.url.raw_path.rstrip("/")
        return f"{self.url.origin()}{path if path in ('', '/v1') else '/…'}"


class Provider(NamedTuple):
    url: str
    base_path: str = ""  # what its SDK expects at the end of a base URL
    variable: str | None = None  # where its SDK reads a base URL


def built_in_providers() -> dict[str, Provider]:
    region = os.environ.get("AWS_REGION") or os.environ.get("AWS_DEFAULT_REGION") or "us-east-1"
    return {
        "openai": Provider("https://api.openai.com", "/v1", "OPENAI_BASE_URL"),
        "anthropic": Provider("https://api.anthropic.com", "", "ANTHROPIC_BASE_URL"),
        "gemini": Provider("https://generativelanguage.googleapis.com", "", "GOOGLE_GEMINI_BASE_URL"),
        "ollama": Provider("http://127.0.0.1:11434", "", "OLLAMA_HOST"),
        "groq": Provider("https://api.groq.com", "", "GROQ_BASE_URL"),
        "cohere": Provider("https://api.cohere.com", "", "CO_API_URL"),
        "openrouter": Provider("https://openrouter.ai", "/api/v1"),
        "vertex": Provider("https://aiplatform.googleapis.com"),
        "bedrock": Provider(f"https://bedrock-runtime.{region}.amazonaws.com"),
        "mistral": Provider("https://api.mistral.ai"),
        "deepseek": Provider("https://api.deepseek.com", "/v1"),
        "xai": Provider("https://api.x.ai", "/v1"),
        "together": Provider("https://api.together.xyz", "/v1"),
        "fireworks": Provider("https://api.fireworks.ai", "/inference/v1"),
        "cerebras": Provider("https://api.cerebras.ai", "/v1"),
        "perplexity": Provider("https://api.perplexity.ai"),
        "huggingface": Provider("https://router.huggingface.co", "/v1"),
    }


# Hosts that vary by account or region.
_HOST_PATTERNS = {
    "azure": r".+\.(openai|cognitiveservices|services\.ai)\.azure\.com",
    "vertex": r".+-aiplatform\.googleapis\.com",
    "bedrock": r"bedrock-(runtime|mantle)[\w.-]+\.(amazonaws\.com|api\.aws)",
    "cohere": r"api\.cohere\.ai",
}


def provider_of(url: URL) -> str:
    """The well-known name of the host, else the host."""
    host = url.host or ""
    if url.port == 11434:
        return "ollama"
    known = {URL(provider.url).host: name for name, provider in built_in_providers().items() if name != "ollama"}
    return known.get(host) or next((name for name, rule in _HOST_PATTERNS.items() if re.fullmatch(rule, host)), host)


def parse_url(text: str, what: str) -> URL:
    """Errors never repeat the URL, which may hold a key."""
    try:
        url = URL(text.strip())
        valid = url.scheme in ("http", "https") and url.port and re.fullmatch(r"[\w.:%-]+", url.raw_host or "")
    except ValueError:
        valid = False
    if not valid:
        raise UserError(f"{what} is not a valid http:// or https:// URL, such as https://api.openai.com")
    if url.query_string or url.fragment:
        raise UserError(f"{what} must have no query or fragment: the client sends those")
    return url


def base_urls(routes: tuple[Route, ...], proxy_url: str) -> list[tuple[Route, str | None, str]]:
    """For each route: the variable that its SDK reads, if there is one, and the base URL to give that SDK."""
    providers = built_in_providers()
    found = []
    for route in routes:
        provider = providers.get(route.provider, Provider(""))
        base_path = provider.base_path if route.url.path == "/" else ""
        found.append(
            (route, provider.variable, proxy_url + (f"/{route.provider}" if route.mounted else "") + base_path)
        )
    return found
