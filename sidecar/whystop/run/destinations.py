"""Where each of the command's requests goes: where it was going, unless the user named another place."""

import re
from collections.abc import Mapping
from dataclasses import replace
from functools import lru_cache

from aiohttp import web
from yarl import URL

from whystop.config.errors import UserError
from whystop.config.routes import Route, parse_url, provider_of
from whystop.config.settings import Settings
from whystop.proxy.dialing import Dialer
from whystop.proxy.opening import Opening
from whystop.proxy.routing import Destination, RefusedError, Router
from whystop.proxy.upstream import Upstream
from whystop.run.injection import Injector
from whystop.run.proxy_variables import proxies_in, users_proxy_for
from whystop.run.redirection import Redirection
from whystop.run.trust import upstream_trust
from whystop.run.watch_list import Host, WatchList

_ABSOLUTE_FORM = re.compile(r"((?:http|ws)s?://[^/?#]+)/?(.*)", re.IGNORECASE | re.DOTALL)
_REMEMBERED_HOSTS = 1024


class Destinations:
    def __init__(
        self,
        settings: Settings,
        watch_list: WatchList,
        redirection: Redirection,
        injector: Injector,
        environment: Mapping[str, str],
    ) -> None:
        self.trust = upstream_trust(settings.options.ca_file, environment)
        self._watch_list = watch_list
        self._redirection = redirection
        self._injector = injector
        self._proxies = proxies_in(environment)
        self.lends_credentials = any("@" in proxy for proxy in self._proxies.values())  # those of the user's own proxy
        self._dialer = Dialer(self.trust, settings.options.connect_timeout)
        self._router = Router(redirection.routes)
        self._upstreams = {route: self._upstream(route.url) for route in redirection.routes}
        self.direct = lru_cache(_REMEMBERED_HOSTS)(self._direct)
        self.is_redirected = lru_cache(_REMEMBERED_HOSTS)(self._is_redirected)

    def proxy_for(self, url: URL) -> URL | None:
        return users_proxy_for(url, self._proxies)

    async def dial(self, url: URL) -> Opening:
        """For a tunnel. Raises ConnectError."""
        return await self._dialer.open_raw(url, self.proxy_for(url.with_scheme("http") if url.port == 80 else url))

    def by_route(self, method: str, target: str) -> tuple[Destination, Upstream]:
        """For a request that was sent to one of our base URLs."""
        destination = self._router.resolve(method, target)
        return self._injected(method, destination) or (destination, self._upstreams[destination.route])

    def by_origin(self, origin: URL, request: web.BaseRequest, target: str) -> tuple[Destination, Upstream]:
        """For a request that was meant for `origin`."""
        if self.is_redirected(origin):
            return self.by_route(request.method, self._redirection.path_for(origin, target))
        route, upstream = self.direct(origin)
        destination = Destination(route, target, request.headers.get("Host"), transparent=True)
        return self._injected(request.method, destination) or (destination, upstream)

    def _injected(self, method: str, destination: Destination) -> tuple[Destination, Upstream] | None:
        diverted = self._injector.divert(method, destination)
        return diverted and (diverted[0], self._upstream(diverted[1]))

    def _is_redirected(self, origin: URL) -> bool:
        return self._watch_list.has(Host.of(origin)) and self._redirection.catches(origin)

    def _direct(self, origin: URL) -> tuple[Route, Upstream]:
        host = Host.of(origin)
        configured = next((route for route in self._redirection.given if Host.of(route.url) == host), None)
        route = replace(
            configured or Route(provider_of(origin), origin),
            url=origin,
            unnamed=not self._watch_list.has(host),
            ignored=self._watch_list.excludes(host),
        )
        return route, self._upstream(origin)

    def _upstream(self, url: URL) -> Upstream:
        return Upstream(url, self.proxy_for(url), self._dialer)


def split_absolute(target: str) -> tuple[URL, str]:
    """The origin and the rest of a target as a proxy is sent it. Raises RefusedError."""
    if match := _ABSOLUTE_FORM.fullmatch(target):
        return origin_of(match[1]), "/" + match[2]
    raise RefusedError(400, "bad_target", "whystop is a proxy for http:// and https:// URLs only.")


@lru_cache(_REMEMBERED_HOSTS)
def origin_of(text: str) -> URL:
    """Raises RefusedError."""
    try:
        return parse_url(re.sub("^ws", "http", text.lower()), "the target").origin()
    except UserError:
        raise RefusedError(400, "bad_target", "The request does not name a valid host.") from None
