"""The proxy variables: the user's own, which we follow, and those that lead the command to us."""

from collections.abc import Mapping
from contextlib import suppress

from yarl import URL

from whystop.config.address import is_loopback
from whystop.config.errors import UserError
from whystop.proxy.dialing import proxy_for
from whystop.run.watch_list import Host, WatchList

_ANY_HOST = "whystop.invalid"


def proxies_in(environment: Mapping[str, str]) -> dict[str, str]:
    """In the form of `urllib.request.getproxies_environment`. Lower case wins, also when it is empty."""
    names = {kind: f"{kind}_proxy" for kind in ("http", "https", "all", "no")}
    values = {kind: environment.get(name, environment.get(name.upper(), "")).strip() for kind, name in names.items()}
    return {kind: value for kind, value in values.items() if value}


def users_proxy_for(url: URL, proxies: Mapping[str, str]) -> URL | None:
    """Many clients keep loopback from a proxy whatever NO_PROXY says, and so must we."""
    host = url.host or ""
    return None if is_loopback(host) or host in ("0.0.0.0", "::") else proxy_for(url, proxies)


def through(proxy_url: str, environment: Mapping[str, str], watch_list: WatchList) -> dict[str, str]:
    """Makes us the command's proxy. We apply the user's NO_PROXY too, so the command can do without parts of it."""
    proxies = proxies_in(environment)
    for scheme in ("http", "https"):
        try:
            proxy_for(URL(f"{scheme}://{_ANY_HOST}"), proxies)
        except UserError as error:
            raise UserError(f"{error}. whystop cannot pass traffic to a SOCKS proxy: name an HTTP one too") from None
    entries = [entry.strip() for entry in proxies.get("no", "").split(",")]
    for host in watch_list.excluded:
        is_direct = not any(users_proxy_for(_sample(host, scheme), proxies) for scheme in ("http", "https"))
        if is_direct and "[" not in str(host):  # httpx fails on an IPv6 address with a port
            entries.append(str(host).removeprefix("*"))
    direct = ",".join(entry for entry in entries if entry and not _hides_a_host(entry, watch_list))
    values = {"http_proxy": proxy_url, "https_proxy": proxy_url}
    if direct or "no" in proxies:
        values["no_proxy"] = direct
    return {**_in_both_cases(values), "NODE_USE_ENV_PROXY": "1"}


def around(own_url: str, environment: Mapping[str, str]) -> dict[str, str]:
    """Keeps the user's proxy, if there is one, from being sent the calls to our base URLs."""
    proxies = proxies_in(environment)
    if not proxies.keys() - {"no"}:
        return {}
    direct = proxies.get("no", "")
    return _in_both_cases({"no_proxy": direct if direct == "*" else f"{direct},{URL(own_url).host}".lstrip(",")})


def _hides_a_host(entry: str, watch_list: WatchList) -> bool:
    with suppress(UserError):
        if watch_list.has(Host.parse(entry.lstrip("*."), "NO_PROXY")._replace(plain=True)):
            return True
    proxies = {"all": f"http://{_ANY_HOST}", "no": entry}
    return any(proxy_for(_sample(host, "https"), proxies) is None for host in watch_list.hosts)


def _sample(host: Host, scheme: str) -> URL:
    return URL.build(scheme=scheme, host=host.name.replace("*", "any"), port=host.port)


def _in_both_cases(values: dict[str, str]) -> dict[str, str]:
    """Clients differ in which spelling they read."""
    return values | {name.upper(): value for name, value in values.items()}
