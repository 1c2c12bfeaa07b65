"""Which upstream a request goes to. Whatever the target looks like, the answer is a configured one or a refusal."""

import ipaddress
import logging
import re
from collections.abc import Iterable
from functools import lru_cache
from urllib.parse import unquote

import msgspec
from yarl import URL

from whystop.config.routes import Route, built_in_providers

_ABSOLUTE_FORM = re.compile(r"https?://([^/?#@]+)([/?].*)?", re.IGNORECASE | re.DOTALL)
_PARENT_SEGMENT = re.compile(r"[/\\]\.\.(?:[/\\;#]|$)")
_MOUNT = re.compile(r"/([^/?]+)")
_API_ROOTS = ("v1", "v2", "v1beta", "api", "chat", "responses", "messages", "model")

_log = logging.getLogger(__name__)


class RefusedError(Exception):
    def __init__(self, status: int, code: str, message: str) -> None:
        self.status = status
        self.code = code
        self.message = message


class Destination(msgspec.Struct, frozen=True):
    route: Route
    target: str
    host: str | None = None  # the client's own Host, where it may be signed
    transparent: bool = False  # the client means to reach the upstream, and would take our error for its answer


class HostGuard:
    """Keeps web pages away from a listener on loopback: one that rebinds its own name to 127.0.0.1 still sends it."""

    def __init__(self, allowed: Iterable[str]) -> None:
        self._allowed = {_name_of(name) for name in allowed}
        self.allows = lru_cache(maxsize=64)(self._allows)

    def _allows(self, host_header: str) -> bool:
        name = _name_of(host_header)
        if name in ("", "localhost") or name.endswith(".localhost") or self._allowed & {name, "*"}:
            return True
        try:
            ipaddress.ip_address(name)
        except ValueError:
            return False
        return True


def _name_of(host: str) -> str:
    return re.sub(r":\d*$", "", host.lower()).strip("[]").removesuffix(".")


HOST_REFUSAL = "whystop does not know this Host name. Allow it with --allow-host, or use 127.0.0.1."


class Router:
    def __init__(self, routes: Iterable[Route]) -> None:
        self._bases = {route: route.url.raw_path.rstrip("/") for route in routes}
        self._mounted = {route.name: route for route in self._bases if route.mounted}
        self._rest = next((route for route in self._bases if not route.mounted), None)
        self._providers = tuple(built_in_providers())
        self._told: set[str] = set()

    def resolve(self, method: str, target: str) -> Destination:
        """The operator hears of each kind of refusal once, since clients often hide an error's text."""
        try:
            return self._resolve(method, target)
        except RefusedError as refusal:
            if refusal.message not in self._told:
                self._told.add(refusal.message)
                _log.warning("a request got a %d: %s", refusal.status, refusal.message)
            raise

    def _resolve(self, method: str, target: str) -> Destination:
        if method == "CONNECT":
            raise RefusedError(403, "connect_refused", "whystop opens no tunnels. Use it as the base URL.")
        if target[:1] != "/":
            return self._resolve_absolute(target)
        route = self._rest
        if self._mounted and (mount := _MOUNT.match(target)) and mount[1] in self._mounted:
            route, target = self._mounted[mount[1]], target[mount.end() :]
        elif self._mounted:
            route = next((mounted for mounted in self._mounted.values() if mounted.claims(target)), route)
        if route is None:
            raise RefusedError(404, "unknown_route", self._no_route_for(target))
        target = route.mend(target)
        if base := self._bases[route]:
            _refuse_escape(target)
        return Destination(route, base + target if base or target[:1] == "/" else "/" + target)

    def _no_route_for(self, target: str) -> str:
        """It repeats only words that we know, as a path can hold a token."""
        first = mount[1] if (mount := _MOUNT.match(target)) else ""
        routes = f"Its routes are {', '.join(f'/{name}/' for name in self._mounted)}." if self._mounted else ""
        if first in self._providers:
            return f"whystop has no route /{first}/. Add it with --route {first}=URL. {routes}".rstrip()
        if first in _API_ROOTS:
            return f"whystop has no route /{first}/. The base URL must start with a route's name. {routes}".rstrip()
        return f"whystop has no route for this path. {routes}".rstrip()

    def _resolve_absolute(self, target: str) -> Destination:
        """A client that signs the host, as AWS SigV4 does, names the real one and uses us as its HTTP proxy."""
        if target == "*" and self._rest:
            return Destination(self._rest, target)
        if match := _ABSOLUTE_FORM.fullmatch(target):
            authority, rest = match[1], "/" + (match[2] or "").removeprefix("/")
            for route, base in self._bases.items():
                if _names(authority, route.url) and (rest.partition("?")[0] + "/").startswith(base + "/"):
                    if base:
                        _refuse_escape(rest)
                    return Destination(route, rest, authority)
        raise RefusedError(403, "unknown_upstream", "whystop relays to its configured upstreams only.")


def _names(authority: str, upstream: URL) -> bool:
    host = upstream.host_subcomponent or ""
    return authority.lower() in (f"{host}:{upstream.port}", host if upstream.is_default_port() else None)


def _refuse_escape(target: str) -> None:
    if _PARENT_SEGMENT.search(unquote(target.partition("?")[0])):
        raise RefusedError(400, "bad_path", "whystop relays no '..' segments to an upstream that has a base path.")
