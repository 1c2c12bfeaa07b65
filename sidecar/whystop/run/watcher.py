"""A sidecar for one program: start it, give the program its variables, and stop it."""

import os
from collections.abc import Iterable
from contextlib import AsyncExitStack
from dataclasses import replace
from typing import Self

from whystop.analysis.summary import Summary
from whystop.app import Port, sidecar
from whystop.config.settings import Settings
from whystop.proxy.relay import Relay
from whystop.run import proxy_variables
from whystop.run.authority import Authority
from whystop.run.destinations import Destinations
from whystop.run.forward_proxy import ForwardProxy
from whystop.run.injection import Injector
from whystop.run.interception import Interceptor
from whystop.run.redirection import Redirection
from whystop.run.trust import trusting
from whystop.run.unread import Unread
from whystop.run.watch_list import WatchList
from whystop.telemetry.hub import Listener

# The sidecar is the program's alone, whatever a file that is shared with `serve` says. Give these to `load_settings`.
OWN_SETTINGS = {
    "listen": "127.0.0.1:0",
    "admin_listen": "127.0.0.1:0",
    "tls_cert": "",
    "tls_key": "",
    "shutdown_grace": 2,
    "final_scrape": 0,
}


class Watcher:
    """Watches for the length of an `async with` block, on any thread. Leaving it delivers the last records.

    It copies the environment when it is made and never changes it, so the program may be this very process.
    Making it and entering it raise UserError.
    """

    variables: dict[str, str]  # to add to the program's environment
    live_page: str

    def __init__(
        self,
        settings: Settings,
        *,
        watch: Iterable[str] = (),
        no_watch: Iterable[str] = (),
        base_urls: bool = False,
        inject: Iterable[str] = (),
    ) -> None:
        self.summary = Summary()
        self.injector = Injector(inject)
        self._environment = dict(os.environ)
        self._base_urls = base_urls
        self.listeners: list[Listener] = [self.summary.add]  # add to these before entering
        self._unread = Unread()
        # With none given, the settings hold the built-in routes, which lead to hosts that the user did not name.
        given = settings.routes if settings.options.routes or settings.options.upstream else ()
        self._watch_list = WatchList(given, self._environment, watch, no_watch)
        self._redirection = Redirection(given, self._environment, self._watch_list, base_urls=base_urls)
        self._settings = replace(settings, routes=self._redirection.routes)
        self._authority = Authority(host.name for host in self._watch_list.hosts if not host.plain)
        self._destinations = Destinations(
            settings, self._watch_list, self._redirection, self.injector, self._environment
        )

    async def __aenter__(self) -> Self:
        async with AsyncExitStack() as stack:
            await stack.enter_async_context(self.injector.mocks())
            running = sidecar(self._settings, listeners=self.listeners, log=False, make_port=self._make_port)
            urls = await stack.enter_async_context(running)
            self.settle = urls.settle
            self.live_page = f"{urls.admin}/"
            self.variables = {variable: urls.proxy + path for variable, path in self._redirection.paths.items()}
            self.variables["WHYSTOP_URL"] = urls.proxy
            if self._base_urls:
                self.variables |= proxy_variables.around(urls.proxy, self._environment)
            else:
                proxy_url = self._port.url_with_password
                self.variables |= proxy_variables.through(proxy_url, self._environment, self._watch_list)
                self.variables |= stack.enter_context(trusting(self._authority.certificate, self._environment))
            self._stop = stack.pop_all()
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._stop.aclose()

    def _make_port(self, settings: Settings, relay: Relay) -> Port:
        interceptor = Interceptor(self._authority, self._destinations, self._unread, settings.options.connect_timeout)
        self._port = ForwardProxy(settings, relay, self._watch_list, self._destinations, interceptor, self._unread)
        return self._port

    @property
    def warnings(self) -> list[str]:
        """What went unwatched so far, and why."""
        return [*self._redirection.warnings, *self._unread.warnings]

    def render(self, *, colour: bool) -> str:
        """The summary or, with no call, what to try. The text has no final line break."""
        if self.summary.calls:
            return self.summary.render(colour=colour)
        return "\n  ".join(["no LLM call came through, so nothing was checked.", *self._what_to_try()])

    def _what_to_try(self) -> list[str]:
        if not self._base_urls:
            tunnelled = self._unread.tunnelled
            return [
                *([f"These hosts were tunnelled unread: {tunnelled}."] if tunnelled else []),
                "If the model is on a host that whystop does not know, add --watch HOST.",
                "If the client ignores HTTPS_PROXY, as Node does before 22.21, add --base-urls --watch HOST.",
            ]
        if variables := ", ".join(self._redirection.paths):
            return ["The client must take its base URL from one of these variables, and not from its code:", variables]
        return ["--base-urls set no variable. Name the provider's host too, as in --watch api.openai.com."]
