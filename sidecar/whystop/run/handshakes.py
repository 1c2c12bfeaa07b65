"""What the two sides of a TLS handshake give away before anything is decided."""

import ssl
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from whystop.proxy.opening import Opening

_HANDSHAKE, _ENCRYPTED = 22, 23  # kinds of record
_CLIENT_HELLO, _CERTIFICATE = b"\x01", b"\x0b"  # kinds of message
_SERVER_NAME, _PROTOCOLS = 0, 16  # kinds of extension
_APPLICATION_SETTINGS = (17513, 17613)  # an extension, old and new, that only Chromium sends
_VERSION_AND_RANDOM = 34  # bytes
_LONGEST_HELLO = 64 * 1024


class ClientHello(NamedTuple):
    server_name: str | None
    protocols: tuple[bytes, ...]
    ciphers: tuple[int, ...]  # these tell one TLS library from another
    from_chromium: bool


class _Fields:
    """Raises ValueError if the bytes end too soon."""

    def __init__(self, data: bytes) -> None:
        self._data = data
        self._position = 0

    def __bool__(self) -> bool:
        return self._position < len(self._data)

    def take(self, size: int) -> bytes:
        start, self._position = self._position, self._position + size
        if self._position > len(self._data):
            raise ValueError
        return self._data[start : self._position]

    def number(self, size: int) -> int:
        return int.from_bytes(self.take(size))

    def counted(self, size: int) -> bytes:
        """The bytes that follow a length of `size` bytes."""
        return self.take(self.number(size))


def _whole_records(data: bytes) -> Iterator[tuple[int, bytes]]:
    fields = _Fields(data)
    with suppress(ValueError):
        while fields:
            kind, _version = fields.number(1), fields.take(2)
            yield kind, fields.counted(2)


async def read_hello(client: Opening) -> ClientHello | None:
    """None if the client starts with anything else. What it sent stays in `received`."""
    while client.received[0] == _HANDSHAKE and len(client.received) < _LONGEST_HELLO:
        message = b"".join(payload for _, payload in _whole_records(client.received))
        if len(message) >= 4 + int.from_bytes(message[1:4]):
            return parse_hello(message)
        await client.read_more()
    return None


def parse_hello(message: bytes) -> ClientHello | None:
    try:
        return _hello(_Fields(_Fields(message[1:]).counted(3))) if message.startswith(_CLIENT_HELLO) else None
    except ValueError:
        return None


def _hello(fields: _Fields) -> ClientHello:
    fields.take(_VERSION_AND_RANDOM)
    _session, suites, _compression = fields.counted(1), _Fields(fields.counted(2)), fields.counted(1)
    extensions = _Fields(fields.counted(2) if fields else b"")
    server_name, protocols, ciphers, from_chromium = None, [], [], False
    while extensions:
        kind, value = extensions.number(2), _Fields(extensions.counted(2))
        from_chromium |= kind in _APPLICATION_SETTINGS
        if kind == _SERVER_NAME:
            _length_and_kind, name = value.take(3), value.counted(2)
            server_name = name.decode("ascii").lower().removesuffix(".")
        elif kind == _PROTOCOLS:
            offered = _Fields(value.counted(2))
            while offered:
                protocols.append(offered.counted(1))
    while suites:
        if (cipher := suites.number(2)) & 0x0F0F != 0x0A0A:  # RFC 8701's values are drawn anew for each hello
            ciphers.append(cipher)
    return ClientHello(server_name, tuple(protocols), tuple(ciphers), from_chromium)


async def asks_for_certificate(server: Opening, name: str, trust: ssl.SSLContext) -> bool:
    """Spends the connection on a verified handshake. Raises OSError, which includes ssl.SSLError.

    The ssl module does not say whether a client certificate was asked for, but our reply does: it then starts with an
    empty Certificate message. Under TLS 1.3, that is one more encrypted record before Finished.
    """
    incoming, outgoing = ssl.MemoryBIO(), ssl.MemoryBIO()
    tls = trust.wrap_bio(incoming, outgoing, server_hostname=name)
    finished = False
    while not finished:
        with suppress(ssl.SSLWantReadError):
            tls.do_handshake()
            finished = True
        reply = outgoing.read()
        if not server.transport.is_closing():
            server.transport.write(reply)
        records = list(_whole_records(reply))
        if records and records[0][0] == _HANDSHAKE and records[0][1].startswith(_CERTIFICATE):
            return True
        if not finished:
            await server.read_more()
            incoming.write(server.received)
            server.received = b""
    return sum(kind == _ENCRYPTED for kind, _ in records) > 1
