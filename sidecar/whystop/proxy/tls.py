"""TLS over any transport.

The event loop's own TLS keeps large buffers for each connection, reads on while it is paused, and drops what has
arrived when a write fails. This one holds nothing back: it decrypts what it is given and encrypts what it is asked to.
"""

import asyncio
import ssl
from contextlib import suppress
from typing import Any, cast

from whystop.proxy import transports

_LARGEST_RECORD = 16 * 1024
# OpenSSL's memory buffers keep the size of the most that they ever held, so data goes through them in slices.
_SLICE = 3 * 1024
_DOWNLOAD = 64 * 1024  # a read this large is no stream of events, and gets large slices, which cost less CPU


class TlsTransport(asyncio.Transport, asyncio.Protocol):
    """The protocol of the transport below, and the transport of the protocol above.

    That protocol hears `connection_made` after the handshake, or only `connection_lost` if the handshake fails.
    """

    __slots__ = (
        "_below",
        "_error",
        "_handshaking",
        "_has_received",
        "_incoming",
        "_outgoing",
        "_protocol",
        "_tls",
        "_unwritten",
    )

    def __init__(self, protocol: asyncio.Protocol, context: ssl.SSLContext, server_name: str | None) -> None:
        """We are the client of `server_name`, or with None the server."""
        super().__init__()
        self._protocol = protocol
        self._incoming, self._outgoing = ssl.MemoryBIO(), ssl.MemoryBIO()
        self._tls = context.wrap_bio(self._incoming, self._outgoing, server_name is None, server_name)
        self._handshaking = True
        self._has_received = False
        self._unwritten = b""  # while a TLS 1.2 server renegotiates
        self._error: ssl.SSLError | None = None

    # As a protocol

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._below = cast(asyncio.Transport, transport)
        try:
            self._decrypt(b"", [])
        except ssl.SSLError as error:
            self._fail(error)
        self._flush()

    def data_received(self, data: bytes) -> None:
        pieces: list[bytes] = []
        try:
            step = _SLICE if len(data) < _DOWNLOAD else _DOWNLOAD
            for start in range(0, len(data), step):
                self._decrypt(data[start : start + step], pieces)
        except ssl.SSLZeroReturnError:
            self._deliver(pieces)
            self._protocol.eof_received()
            self.close()
        except ssl.SSLError as error:
            self._deliver(pieces)
            self._fail(error)
        else:
            self._deliver(pieces)

    def _decrypt(self, data: bytes, pieces: list[bytes]) -> None:
        self._incoming.write(data)
        try:
            if self._handshaking:
                self._tls.do_handshake()
                self._handshaking = False
                self._protocol.connection_made(self)
            while self._incoming.pending:
                piece = self._tls.read(_LARGEST_RECORD)
                if not piece:
                    raise ssl.SSLZeroReturnError
                pieces.append(piece)
        except ssl.SSLWantReadError:
            pass  # the rest of a record is still to come

    def _deliver(self, pieces: list[bytes]) -> None:
        if self._outgoing.pending:
            self._flush()
        if self._unwritten:
            self.write(b"")
        if pieces:
            if not self._has_received:
                self._has_received = True
                self._free_write_buffer()
            self._protocol.data_received(b"".join(pieces))

    def _free_write_buffer(self) -> None:
        """OpenSSL takes 16 KB when it reads the session tickets that precede an answer. Only a write gives it back."""
        with suppress(ssl.SSLError):
            self._tls.write(b"")

    def _flush(self) -> None:
        if not self._below.is_closing():
            self._below.write(self._outgoing.read())

    def _fail(self, error: ssl.SSLError) -> None:
        self._error = error.with_traceback(None)
        self._flush()  # the alert that tells the peer why
        self._below.abort()

    def eof_received(self) -> None:
        self._protocol.eof_received()

    def connection_lost(self, exc: Exception | None) -> None:
        if exc and not self._handshaking:
            for data in transports.unread_bytes(self._below):
                self.data_received(data)
        protocol, self._protocol = self._protocol, asyncio.Protocol()  # it refers to us, and neither needs the other
        protocol.connection_lost(self._error or exc)

    def pause_writing(self) -> None:
        self._protocol.pause_writing()

    def resume_writing(self) -> None:
        self._protocol.resume_writing()

    # As a transport

    def write(self, data: "bytes | bytearray | memoryview[Any]") -> None:
        if self._below.is_closing():
            return
        rest = memoryview(self._unwritten + data if self._unwritten else data)
        records = []
        try:
            while rest:
                rest = rest[self._tls.write(rest[:_SLICE]) :]
                records.append(self._outgoing.read())
        except ssl.SSLWantReadError:
            records.append(self._outgoing.read())
        except ssl.SSLError as error:
            self._fail(error)
            return
        self._unwritten = bytes(rest)
        self._below.write(b"".join(records))

    def close(self) -> None:
        if not self._below.is_closing():
            with suppress(ssl.SSLError):  # we say goodbye, and do not wait for the peer's
                self._tls.unwrap()
            self._flush()
            self._below.close()

    def abort(self) -> None:
        self._below.abort()

    def is_closing(self) -> bool:
        return self._below.is_closing()

    def pause_reading(self) -> None:
        self._below.pause_reading()

    def resume_reading(self) -> None:
        self._below.resume_reading()

    def get_write_buffer_size(self) -> int:
        return self._below.get_write_buffer_size() + len(self._unwritten)

    def get_extra_info(self, name: str, default: Any = None) -> Any:
        if name == "ssl_object":
            return self._tls
        return self._tls.context if name == "sslcontext" else self._below.get_extra_info(name, default)

    def get_protocol(self) -> asyncio.BaseProtocol:
        return self._protocol

    def set_protocol(self, protocol: asyncio.BaseProtocol) -> None:
        self._protocol = cast(asyncio.Protocol, protocol)
