"""The hosts whose traffic passed unread, kept to explain a missing call."""

from collections import Counter
from enum import Enum

from whystop.run.watch_list import Host
from whystop.text import printable

_MOST_KEPT = 1000
_MOST_SHOWN = 10


class Why(Enum):
    NOT_HTTP = "a client did not offer HTTP/1.1, as with gRPC. Use the SDK's REST transport, if it has one"
    CHROMIUM = "a client was Chromium, which would not trust this run's certificate"
    OTHER_NAME = "a client asked it for another host's certificate"
    UNVERIFIED = "whystop could not verify it. If its certificate comes from your own authority, give that to --ca-file"
    CLIENT_CERTIFICATE = "it asks for a client certificate, which only the client can give"
    REJECTED = (
        "a client rejected this run's certificate and lost that connection, or was cancelled while it connected. "
        "Have it trust the file that $SSL_CERT_FILE names, or use --base-urls or --no-watch"
    )


class Unread:
    def __init__(self) -> None:
        self._watched: dict[tuple[Host, Why], None] = {}
        self._tunnelled: Counter[str] = Counter()
        self._has_password: dict[str, bool] = {}

    def note_watched(self, host: Host, why: Why) -> None:
        self._watched[host, why] = None

    def note_tunnel(self, host: Host) -> None:
        if (name := str(host)) in self._tunnelled or len(self._tunnelled) < _MOST_KEPT:
            self._tunnelled[name] += 1

    def note_password(self, host: Host, *, given: bool) -> None:
        """Some clients, such as git, give it only when they are asked."""
        if (name := str(host)) in self._has_password or len(self._has_password) < _MOST_KEPT:
            self._has_password[name] = given or self._has_password.get(name, False)

    @property
    def warnings(self) -> list[str]:
        warnings = [f"{printable(str(host))} went unread: {why.value}." for host, why in self._watched]
        if refused := [host for host, given in self._has_password.items() if not given]:
            cure = "Give those hosts to --no-watch, or use --base-urls"
            warnings.append(f"a client left out the proxy's password, so it did not reach {_some(refused)}. {cure}.")
        return warnings

    @property
    def tunnelled(self) -> str:
        """The hosts that are not on the watch list, the busiest first. Empty if there were none."""
        return _some([host for host, _ in self._tunnelled.most_common()])


def _some(hosts: list[str]) -> str:
    shown = ", ".join(map(printable, hosts[:_MOST_SHOWN]))
    return f"{shown} and more" if len(hosts) > _MOST_SHOWN else shown
