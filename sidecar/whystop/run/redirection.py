"""Points each SDK's base-URL variable at the sidecar, and a route at where that SDK's calls belong."""

import re
from collections.abc import Collection, Mapping
from dataclasses import replace

from yarl import URL

from whystop.config.errors import UserError
from whystop.config.routes import Provider, Route, built_in_providers, parse_url
from whystop.config.settings import Settings

_V1 = "/v1"
_OLD_OPENAI_VARIABLE = "OPENAI_API_BASE"  # LangChain, LlamaIndex and LiteLLM read it
# These have no one public address, so they are set only when we know where they should lead.
_OPTIONAL_VARIABLES = {"azure": "AZURE_OPENAI_ENDPOINT", "vertex": "GOOGLE_VERTEX_BASE_URL"}
_PROXY_VARIABLES = ("http_proxy", "https_proxy", "all_proxy", "ws_proxy")


class Redirection:
    def __init__(self, settings: Settings, environment: Mapping[str, str], in_env_file: Collection[str] = ()) -> None:
        self._environment = environment
        self._in_env_file = in_env_file
        self._providers = built_in_providers()
        # With none given, the settings hold the built-in routes, which must yield to a value that is already set.
        given = settings.routes if settings.options.routes or settings.options.upstream else ()
        self._named = {route.provider: route for route in given if route.mounted}
        self._upstream = next((route for route in given if not route.mounted), None)
        self._mounted: dict[str, Route] = {}
        self.paths: dict[str, str] = {}  # on the sidecar, by variable
        self.warnings: list[str] = []

        own = {name: provider.variable for name, provider in self._providers.items() if provider.variable}
        self._sdks = {**own, **_OPTIONAL_VARIABLES}
        for sdk, variable in own.items():
            self._redirect(sdk, variable, _OLD_OPENAI_VARIABLE if sdk == "openai" else None)
        for sdk, variable in _OPTIONAL_VARIABLES.items():
            if self._value(variable) or sdk in self._named or sdk == self._only_sdk_of_upstream():
                self._redirect(sdk, variable)
        # LangChain's Azure clients refuse to start when they find the old variable.
        if self._value(_OLD_OPENAI_VARIABLE) or _OPTIONAL_VARIABLES["azure"] not in self.paths:
            self._redirect("openai", _OLD_OPENAI_VARIABLE, own["openai"])

    @property
    def routes(self) -> tuple[Route, ...]:
        return (*{**self._named, **self._mounted}.values(), *filter(None, [self._upstream]))

    def environment(self, proxy_url: str) -> dict[str, str]:
        """The command's whole environment."""
        base_urls = {variable: proxy_url + path for variable, path in self.paths.items()}
        return {**self._environment, **self._proxy_exemption(proxy_url), **base_urls, "WHYSTOP_URL": proxy_url}

    def _redirect(self, sdk: str, variable: str, synonym: str | None = None) -> None:
        if route := self._named.get(sdk) or self._upstream_for(sdk):
            # The user need not know which SDKs add /v1 themselves.
            url, ending = _split_v1(route.url)
            path = (ending or self._openai_path(route)) if sdk == "openai" else ""
            self._mount(variable, replace(route, url=url), path)
        elif source := next((name for name in (variable, synonym) if name and self._value(name)), None):
            value = self._value(source)
            try:
                url, ending = _split_v1(parse_url(_ollama_url(value) if sdk == "ollama" else value, source))
            except UserError as error:
                if source == variable:  # a placeholder for an SDK that the command never uses must not stop it
                    self.warnings.append(f"{error}. It is left as it is, and calls that use it are not watched.")
            else:
                self._mount(variable, Route(sdk, url), ending)
        elif variable in self._in_env_file or synonym in self._in_env_file:
            # Loaders keep a variable that is set, so ours would send the calls and their key to the default host.
            if variable in self._in_env_file:
                self.warnings.append(f"{variable} is in .env, so its calls are not watched. Export it to watch them.")
        else:
            provider = self._providers[sdk]
            self._mount(variable, Route(sdk, URL(provider.url)), provider.base_path)

    def _mount(self, variable: str, route: Route, path: str) -> None:
        """Even --upstream gets a mount: at the root, the /openai/ that starts Azure's paths would name a route."""
        name, copies = route.provider, 1
        while (other := self._mounted.get(name) or self._named.get(name)) and _root(other) != _root(route):
            copies += 1
            name = f"{route.provider}-{copies}"
        self._mounted[name] = replace(route, provider=name, mounted=True)
        self.paths[variable] = f"/{name}{path}"

    def _upstream_for(self, sdk: str) -> Route | None:
        return self._upstream if self._only_sdk_of_upstream() in (sdk, None) else None

    def _only_sdk_of_upstream(self) -> str | None:
        """A well-known provider must not be sent another's calls and key. Any other server may speak every API."""
        upstream = self._upstream
        if not upstream or upstream.provider == "ollama" or upstream.provider not in {*self._providers, *self._sdks}:
            return None
        native = upstream.provider in self._sdks and _split_v1(upstream.url)[0].path == "/"
        return upstream.provider if native else "openai"

    def _openai_path(self, route: Route) -> str:
        """What the OpenAI SDK needs after a bare host. A URL with a path is taken to be the whole base URL."""
        if route.url.path != "/" or route.provider == "perplexity":  # its API is at the root
            return ""
        return self._providers.get(route.provider, Provider("")).base_path or _V1

    def _proxy_exemption(self, proxy_url: str) -> dict[str, str]:
        """Clients differ in which spelling they read, so both get the same list."""
        if not any(value and name.lower() in _PROXY_VARIABLES for name, value in self._environment.items()):
            return {}
        exempt = self._value("no_proxy") or self._value("NO_PROXY")
        if exempt != "*":
            exempt = f"{exempt},{URL(proxy_url).host}".lstrip(",")
        return {"no_proxy": exempt, "NO_PROXY": exempt}

    def _value(self, variable: str) -> str:
        return self._environment.get(variable, "").strip()


def _split_v1(url: URL) -> tuple[URL, str]:
    path = url.raw_path.rstrip("/")
    return url.with_path(path.removesuffix(_V1), encoded=True), _V1 if path.endswith(_V1) else ""


def _root(route: Route) -> URL:
    return _split_v1(route.url)[0]


def _ollama_url(value: str) -> str:
    """As Ollama reads it: with no scheme, the host and the port are optional too."""
    if "://" in value:
        return value
    address, slash, path = value.partition("/")
    host = "127.0.0.1" if re.fullmatch(r"(:\d+)?", address) else ""
    port = "" if re.search(r":\d+$", address) else ":11434"
    return f"http://{host}{address}{port}{slash}{path}"
