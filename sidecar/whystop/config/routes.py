"""Upstreams, and the built-in ones."""

import os
import re
from dataclasses import dataclass
from typing import NamedTuple

from yarl import URL

from whystop.config.errors import UserError

V1 = "/v1"
# Google's Python SDK drops its project, its paths and its token unless the base URL ends like one of Google's.
VERTEX_ENDING = "/aiplatform.googleapis.com"
_WITHOUT_V1 = re.compile(r"/(messages|files|skills)([/?]|$)")
_ANY_VERSION = re.compile(r"/v\d\w*$")
_GEMINI_UPLOAD = re.compile(r"/upload/v1\w*/")


@dataclass(frozen=True, eq=False)
class Route:
    provider: str
    url: URL
    mounted: bool = True  # at /name/; otherwise it takes every path
    dialect: str | None = None  # for POSTs to paths that no dialect knows
    paths: tuple[str, ...] = ()  # limits that to paths with these endings
    unnamed: bool = False  # nobody said that models live there, so a call has to look like one to be recorded
    ignored: bool = False  # the user said not to read what goes there
    sdk: str | None = None  # whose base URL leads here, where the provider's name does not say
    injected: bool = False  # the mock answers this one call in the provider's place

    @property
    def name(self) -> str:
        return self.sdk or self.provider

    @property
    def display_url(self) -> str:
        """Without credentials, or a path in which a gateway may keep its token."""
        path = self.url.raw_path.rstrip("/")
        return f"{self.url.origin()}{path if path in ('', '/v1') else '/…'}"

    def mend(self, target: str) -> str:
        """What to put after the URL's path, when clients disagree on what their base URL holds."""
        if self.name == "vertex":
            return _without_segment(target, VERTEX_ENDING)
        if self.name != "anthropic":
            return target
        # Anthropic's SDK adds /v1 to its base URL, and the AI SDK expects to find it there.
        base = self.url.raw_path.rstrip("/")
        if base.endswith(V1):
            return _without_segment(target, V1)
        return V1 + target if _WITHOUT_V1.match(target) and not _ANY_VERSION.search(base) else target

    def claims(self, target: str) -> bool:
        """For the second step of an upload, Google's Node SDK keeps only the host of its base URL."""
        return self.name == "gemini" and _GEMINI_UPLOAD.match(target) is not None


def _without_segment(target: str, first: str) -> str:
    return target.removeprefix(first) if target.startswith(f"{first}/") else target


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
        "together": Provider("https://api.together.ai", "/v1"),
        "fireworks": Provider("https://api.fireworks.ai", "/inference/v1"),
        "cerebras": Provider("https://api.cerebras.ai", "/v1"),
        "perplexity": Provider("https://api.perplexity.ai"),
        "huggingface": Provider("https://router.huggingface.co", "/v1"),
    }


def sdk_variables() -> dict[str, str]:
    """Where each SDK reads its base URL, by the name of its route."""
    own = {name: provider.variable for name, provider in built_in_providers().items() if provider.variable}
    return {**own, "azure": "AZURE_OPENAI_ENDPOINT", "vertex": "GOOGLE_VERTEX_BASE_URL"}


# A provider's hosts beside that of its built-in route. A * stands for an account or a region.
_OTHER_HOSTS = {
    "openai": ("*.api.openai.com",),
    "azure": ("*.openai.azure.com", "*.cognitiveservices.azure.com", "*.services.ai.azure.com"),
    "vertex": ("*-aiplatform.googleapis.com", "aiplatform.*.rep.googleapis.com"),
    "bedrock": (
        "bedrock-runtime.*.amazonaws.com",
        "bedrock-runtime-fips.*.amazonaws.com",
        "*.bedrock-runtime.*.vpce.amazonaws.com",
        "bedrock-runtime.*.api.aws",
        "bedrock-mantle.*.api.aws",
    ),
    "cohere": ("api.cohere.ai",),
    "together": ("api.together.xyz",),
}
OLLAMA_PORT = 11434


def provider_hosts() -> dict[str, str]:
    """The provider of each well-known host or pattern."""
    providers = built_in_providers()
    hosts = {str(URL(provider.url).host): name for name, provider in providers.items() if name != "ollama"}
    return hosts | {pattern: name for name, patterns in _OTHER_HOSTS.items() for pattern in patterns}


def host_fits(host: str, pattern: str) -> bool:
    return re.fullmatch(re.escape(pattern).replace(r"\*", r"[\w-]+"), host) is not None


def known_provider(url: URL) -> str | None:
    """Whose host it is. Ollama has none of its own."""
    host = (url.host or "").removesuffix(".")
    return next((name for pattern, name in provider_hosts().items() if host_fits(host, pattern)), None)


def provider_of(url: URL) -> str:
    """The well-known name of the host, else the host."""
    return "ollama" if url.port == OLLAMA_PORT else known_provider(url) or url.host or ""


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


def only_sdk_of(upstream: Route) -> str | None:
    """A well-known provider must not be sent another's calls and key. Any other server may speak every API."""
    if upstream.provider not in provider_hosts().values():
        return None
    native = upstream.provider in sdk_variables() and upstream.url.path.rstrip("/") in ("", V1)
    return upstream.provider if native else "openai"


def base_path(sdk: str, route: Route) -> str:
    """What that SDK needs at the end of a base URL that leads to the route."""
    if sdk == "vertex":
        return VERTEX_ENDING
    # A URL with a path is taken to be the whole base URL. Perplexity's API is at the root.
    if sdk != "openai" or route.url.path != "/" or route.provider == "perplexity":
        return ""
    return built_in_providers().get(route.provider, Provider("")).base_path or V1


def base_urls(routes: tuple[Route, ...], proxy_url: str) -> list[tuple[Route, str | None, str]]:
    """For each route: the variable that its SDK reads, if there is one, and the base URL to give that SDK."""
    variables = sdk_variables()
    own_sdks = {*variables, "mistral", "bedrock"}
    found = []
    for route in routes:
        root = f"{proxy_url}/{route.name}" if route.mounted else proxy_url
        sdk = route.name if route.name in own_sdks else "openai"
        # Only one route can have each variable, and a route that has the SDK's name comes first.
        variable = variables.pop(sdk, None) if sdk == route.name or not route.mounted else None
        found.append((route, variable, root + base_path(sdk, route)))
    return found
