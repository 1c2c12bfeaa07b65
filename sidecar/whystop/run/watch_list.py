"""The hosts whose traffic is read."""

import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import NamedTuple, Self
from urllib.parse import urlsplit

from yarl import URL

from whystop.config.errors import UserError
from whystop.config.routes import OLLAMA_PORT, Route, host_fits, parse_url, provider_hosts, sdk_variables


class Host(NamedTuple):
    name: str  # a * stands for one label, or for part of one
    port: int | None = None  # None is any
    plain: bool = False  # it is known to speak no TLS, so it needs no certificate

    @classmethod
    def parse(cls, text: str, flag: str) -> Self:
        """Takes a pasted URL too."""
        text = text.strip()
        with suppress(ValueError):
            parts = urlsplit(text if "://" in text else f"//{text}")
            name = (parts.hostname or "").removesuffix(".").encode("idna").decode()
            if re.fullmatch(r"([\w*-]+\.)*[\w-]+|[0-9a-f:]*:[0-9a-f:]+", name):
                return cls(name, parts.port)
        raise UserError(f"{flag} takes a host, such as llm.example.com, '*.example.com' or localhost:8000")

    @classmethod
    def of(cls, url: URL) -> Self:
        return cls((url.raw_host or "").removesuffix("."), url.port, url.scheme == "http")

    def covers(self, other: "Host") -> bool:
        return self.port in (None, other.port) and (self.name == other.name or host_fits(other.name, self.name))

    def __str__(self) -> str:
        if self.port in (None, 80 if self.plain else 443):
            return self.name
        return f"[{self.name}]:{self.port}" if ":" in self.name else f"{self.name}:{self.port}"


LOCAL_OLLAMA = tuple(Host(name, OLLAMA_PORT, plain=True) for name in ("127.0.0.1", "localhost", "::1"))


class WatchList:
    def __init__(
        self, routes: Iterable[Route], environment: Mapping[str, str], watch: Iterable[str], no_watch: Iterable[str]
    ) -> None:
        self.added = _hosts_in(watch, "--watch")
        self.excluded = _hosts_in(no_watch, "--no-watch")
        urls = [*(route.url for route in routes), *_base_urls_in(environment)]
        hosts = [*map(Host, provider_hosts()), *LOCAL_OLLAMA, *map(Host.of, urls), *self.added]
        self.hosts = [host for host in dict.fromkeys(hosts) if not self.excludes(host)]

    def excludes(self, host: Host) -> bool:
        return any(excluded.covers(host) for excluded in self.excluded)

    def has(self, host: Host) -> bool:
        """A host that is asked for with TLS has to be listed with TLS."""
        listed = any(each.covers(host) and (host.plain or not each.plain) for each in self.hosts)
        return listed and not self.excludes(host)


def _hosts_in(values: Iterable[str], flag: str) -> list[Host]:
    """Each value is one host, or several with commas between."""
    return [Host.parse(text, flag) for value in values for text in value.split(",")]


def base_url_in(variable: str, environment: Mapping[str, str]) -> URL:
    """Raises UserError if the variable holds no URL."""
    value = environment[variable].strip()
    return parse_url(_ollama_url(value) if variable == "OLLAMA_HOST" else value, variable)


def _base_urls_in(environment: Mapping[str, str]) -> list[URL]:
    """An application's own BASE_URL is no model's, so only variables that are named after a provider count."""
    providers = "|".join({*provider_hosts().values(), "ollama", "litellm"}).upper()
    names = [rf"({providers})\w*_(BASE_URL|API_BASE)", "AWS_ENDPOINT_URL_BEDROCK_RUNTIME", *sdk_variables().values()]
    urls = []
    for variable, value in environment.items():
        if value.strip() and re.fullmatch("|".join(names), variable):
            with suppress(UserError):  # such as a placeholder for an SDK that the command never uses
                urls.append(base_url_in(variable, environment))
    return urls


def _ollama_url(value: str) -> str:
    """As Ollama reads it: with no scheme, the host and the port are optional too."""
    if "://" in value:
        return value
    address, slash, path = value.partition("/")
    host = "127.0.0.1" if re.fullmatch(r"(:\d+)?", address) else ""
    port = "" if re.search(r":\d+$", address) else f":{OLLAMA_PORT}"
    return f"http://{host}{address}{port}{slash}{path}"
