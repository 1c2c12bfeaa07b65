"""Addresses to listen on."""

import ipaddress
import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple, Self

from whystop.config.errors import UserError


class Address(NamedTuple):
    host: str
    port: int

    @classmethod
    def parse(cls, text: str, what: str) -> Self:
        host, colon, port = text.strip().rpartition(":")
        bare_ipv6 = ":" in host and not host.startswith("[")
        if (
            not (colon and host and port.isdecimal() and len(port) < 6 and int(port) < 65536)
            or bare_ipv6
            or "/" in host
        ):
            raise UserError(f"{what} must be HOST:PORT, such as 127.0.0.1:8484, 0.0.0.0:8484 or [::1]:8484")
        return cls(host.strip("[]"), int(port))

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"

    def url(self, scheme: str = "http") -> str:
        """Where a client on this machine finds the listener."""
        host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(self.host, self.host)
        return f"{scheme}://{Address(host, self.port)}"


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


@contextmanager
def binding(address: Address, flag: str) -> Iterator[None]:
    """Turns a failure to listen into a message for the user."""
    try:
        yield
    except (OSError, UnicodeError) as error:
        number = getattr(error, "errno", None) or 0
        cause = os.strerror(number).lower() if number > 0 else "no such host"
        raise UserError(f"cannot listen on {address}: {cause}. Choose another address with {flag}") from None
