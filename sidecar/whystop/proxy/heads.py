"""Header blocks. We pass on the bytes that were parsed, so spelling, order and repeats all survive.

Names are looked up in lower case throughout the proxy, which multidict does five times as fast.
"""

from base64 import b64encode
from collections.abc import Iterable

from multidict import MultiMapping
from yarl import URL

_HOP_BY_HOP = frozenset(
    {
        b"connection",
        b"keep-alive",
        b"proxy-authenticate",
        b"proxy-authorization",
        b"proxy-connection",
        b"te",
        b"trailer",
        b"transfer-encoding",
        b"upgrade",
    }
)
_NOT_FOR_UPSTREAM = _HOP_BY_HOP | {b"host", b"expect"}

CLOSE = b"Connection: close\r\n"
UPGRADE = b"Connection: Upgrade\r\nUpgrade: websocket\r\n"


def chunked(headers: MultiMapping[str]) -> bytes:
    """The header for a body that we frame. Any other transfer coding is still on its bytes."""
    codings = headers.get("transfer-encoding", "").lower().removesuffix("chunked").rstrip(", ")
    return b"Transfer-Encoding: %b\r\n" % f"{codings}, chunked".lstrip(", ").encode(errors="replace")


def framed(data: bytes, *, last: bool) -> bytes:
    """In chunked transfer coding, where an empty chunk ends the body."""
    chunk = b"%x\r\n%b\r\n" % (len(data), data) if data else b""
    return chunk + b"0\r\n\r\n" if last else chunk


def end_to_end(raw: Iterable[tuple[bytes, bytes]], headers: MultiMapping[str], *, request: bool) -> bytes:
    dropped = _NOT_FOR_UPSTREAM if request else _HOP_BY_HOP
    if "connection" in headers and (connection := ",".join(headers.getall("connection"))) != "keep-alive":
        named = connection.lower().encode(errors="replace").replace(b",", b" ").split()
        dropped = dropped.union(named) - {b"content-length"}  # without it the body would pass for another message
    lines = [b": ".join(header) for header in raw if header[0].lower() not in dropped]
    return b"\r\n".join([*lines, b""])


def basic_auth(name: bytes, url: URL | None) -> bytes:
    """The header for the credentials in a URL, if it has any."""
    if url is None or not (url.user or url.password):
        return b""
    return b"%b: Basic %b\r\n" % (name, b64encode(f"{url.user or ''}:{url.password or ''}".encode()))
