"""Serves the live page, as one document, and the figures that it polls."""

from base64 import b64encode
from collections import Counter
from collections.abc import Callable
from hashlib import sha256
from importlib.resources import files

import msgspec
from aiohttp import web

from whystop.admin.activity import Activity
from whystop.config.routes import Route, base_urls
from whystop.version import __version__

_HEADERS = {"Cache-Control": "no-store", "X-Content-Type-Options": "nosniff", "Referrer-Policy": "no-referrer"}
# With trusted types and no policy to make any, the browser refuses to parse a string as markup.
_POLICY = (
    "default-src 'none'; script-src {script}; style-src {style}; connect-src 'self'; img-src data:; base-uri 'none'; "
    "form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"
)
_PARTS = {"style": ("page.css",), "script": ("dom.js", "overview.js", "calls.js", "page.js")}  # each joined into one


class LivePage:
    def __init__(self, activity: Activity) -> None:
        self.draining = False
        self.count_in_flight: Callable[[], int] = lambda: 0
        self._activity = activity
        self._refusals = Counter[str]()
        self._base_urls: list[dict[str, str | None]] = []
        self._html, digests = _read("index.html"), {}
        for tag, names in _PARTS.items():
            text = "\n".join(map(_read, names))
            self._html = self._html.replace(f"</{tag}>", f"{text}</{tag}>", 1)
            digests[tag] = f"'sha256-{b64encode(sha256(text.encode()).digest()).decode()}'"
        self._headers = {**_HEADERS, "Content-Security-Policy": _POLICY.format_map(digests)}

    def offer(self, routes: tuple[Route, ...], proxy_url: str) -> None:
        """Of an upstream only the host is shown: the rest of its URL can hold a credential."""
        self._base_urls = [
            {"variable": variable, "url": url, "upstream": route.url.host_port_subcomponent}
            for route, variable, url in base_urls(routes, proxy_url)
        ]

    def refusal(self, cause: str) -> None:
        self._refusals[cause] += 1

    async def document(self, request: web.BaseRequest) -> web.Response:
        return web.Response(text=self._html, content_type="text/html", headers=self._headers)

    async def figures(self, request: web.BaseRequest) -> web.Response:
        figures = {
            "version": __version__,
            "base_urls": self._base_urls,
            "draining": self.draining,
            "in_flight": self.count_in_flight(),
            "refusals": self._refusals,
            **self._activity.snapshot(request.query),
        }
        return web.Response(body=msgspec.json.encode(figures), content_type="application/json", headers=_HEADERS)


def _read(name: str) -> str:
    return (files("whystop.admin") / "page" / name).read_text(encoding="utf-8")
