"""Base URL variables that lead to the sidecar. One is set only where the user has said where its calls belong."""

from collections.abc import Mapping
from dataclasses import replace

from yarl import URL

from whystop.config.errors import UserError
from whystop.config.routes import (
    OLLAMA_PORT,
    V1,
    VERTEX_ENDING,
    Route,
    base_path,
    built_in_providers,
    known_provider,
    only_sdk_of,
    provider_of,
    sdk_variables,
)
from whystop.run.watch_list import LOCAL_OLLAMA, Host, WatchList, base_url_in

_OLD_OPENAI_VARIABLE = "OPENAI_API_BASE"  # LangChain, LlamaIndex and LiteLLM read it
# Merely finding these changes what some clients do, so an --upstream that takes every SDK does not add them.
_SDKS_WITHOUT_DEFAULT = ("azure", "vertex")


class Redirection:
    """Follows --route and --upstream. With `base_urls`, also the variables' own values and --watch."""

    def __init__(
        self, given: tuple[Route, ...], environment: Mapping[str, str], watch_list: WatchList, *, base_urls: bool
    ) -> None:
        self.given = given
        self.paths: dict[str, str] = {}  # on the sidecar, by variable
        self.warnings: list[str] = []
        self._environment = environment
        self._watch_list = watch_list
        self._base_urls = base_urls
        self._named = {route.name: route for route in given if route.mounted}
        self._upstream = next((route for route in given if not route.mounted), None)
        self._mounted: dict[str, Route] = {}

        self._providers, variables = built_in_providers(), sdk_variables()
        asked_for = {name: self._asked_for(name) for name in (*self._providers, *variables)}
        self._redirected = {name: self._mount_whole(name, route) for name, route in asked_for.items() if route}
        for sdk, variable in variables.items():
            self._set(sdk, variable, _OLD_OPENAI_VARIABLE if sdk == "openai" else None)
        # LangChain's Azure clients refuse to start when they find the old variable.
        if self._is_set(_OLD_OPENAI_VARIABLE) or variables["azure"] not in self.paths:
            self._set("openai", _OLD_OPENAI_VARIABLE, variables["openai"])

    @property
    def routes(self) -> tuple[Route, ...]:
        return (*{**self._named, **self._mounted}.values(), *filter(None, [self._upstream]))

    def catches(self, origin: URL) -> bool:
        """A route to the provider itself catches none of its other hosts, which are other regions or accounts."""
        provider = _provider_at(origin)
        route = self._asked_for(provider) if provider else None
        return route is not None and known_provider(route.url) != provider

    def path_for(self, origin: URL, target: str) -> str:
        """Where on the sidecar a request to an origin that we catch belongs."""
        name = _provider_at(origin) or ""
        root, ending = self._redirected[name]
        usual = self._providers[name].base_path if name in self._providers else ""
        return root + ending + target.removeprefix(usual) if usual and target.startswith(f"{usual}/") else root + target

    def _asked_for(self, provider: str) -> Route | None:
        takes_it = self._upstream and only_sdk_of(self._upstream) in (provider, None)
        return self._named.get(provider) or (self._upstream if takes_it else None)

    def _set(self, sdk: str, variable: str, synonym: str | None) -> None:
        source = next((name for name in (variable, synonym) if name and self._is_set(name)), None)
        if route := self._asked_for(sdk):
            if source or sdk not in _SDKS_WITHOUT_DEFAULT or sdk in (route.name, only_sdk_of(route)):
                self.paths[variable] = "".join(self._redirected[sdk])
        elif self._base_urls and source:
            self._keep_destination(sdk, variable, source)
        elif self._base_urls and (url := self._watched_url(sdk)):
            self.paths[variable] = "".join(self._mount_whole(sdk, Route(sdk, url)))

    def _keep_destination(self, sdk: str, variable: str, source: str) -> None:
        try:
            url = base_url_in(source, self._environment)
        except UserError as error:
            if source == variable:  # a placeholder for an SDK that the command never uses must not stop it
                self.warnings.append(f"{error}. It is left as it is, and calls that use it are not watched.")
            return
        if not self._watch_list.excludes(Host.of(url)):
            root, ending = _split_v1(url)
            if sdk == "vertex" and known_provider(url) == "vertex":
                ending = ending or VERTEX_ENDING
            self.paths[variable] = self._mount(sdk, Route(sdk, root)) + ending

    def _watched_url(self, sdk: str) -> URL | None:
        for host in self._watch_list.added:
            if "*" not in host.name and not self._watch_list.excludes(host):
                url = URL.build(scheme="http" if host.port == OLLAMA_PORT else "https", host=host.name, port=host.port)
                if provider_of(url) == sdk:
                    return url
        return None

    def _mount_whole(self, name: str, route: Route) -> tuple[str, str]:
        """The mount, and what that provider's SDK needs after it. The user need not know which SDKs add /v1."""
        root, ending = _split_v1(route.url)
        is_like_openai = name in self._providers and self._providers[name].base_path
        ending = (ending or base_path("openai", route)) if is_like_openai else base_path(name, route)
        return self._mount(name, replace(route, url=root)), ending

    def _mount(self, sdk: str, route: Route) -> str:
        """Even --upstream gets a mount: at the root, the /openai/ that starts Azure's paths would name a route."""
        name, copies = sdk, 1
        while (other := self._mounted.get(name) or self._named.get(name)) and _split_v1(other.url)[0] != route.url:
            copies += 1
            name = f"{sdk}-{copies}"
        self._mounted[name] = replace(route, sdk=name, mounted=True)
        return f"/{name}"

    def _is_set(self, variable: str) -> bool:
        return bool(self._environment.get(variable, "").strip())


def _provider_at(origin: URL) -> str | None:
    return "ollama" if Host.of(origin) in LOCAL_OLLAMA else known_provider(origin)


def _split_v1(url: URL) -> tuple[URL, str]:
    path = url.raw_path.rstrip("/")
    return url.with_path(path.removesuffix(V1), encoded=True), V1 if path.endswith(V1) else ""
