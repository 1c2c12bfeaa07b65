"""TLS over any transport.

The event loop's own TLS keeps large buffers for each connection, reads on while it is paused, and drops what has
arrived when a write fails. This one holds nothing back: it decrypts what it is given and encrypts what it is asked to.
"""

import asyncio
import ssl
import threading
from contextlib import suppress
from typing import Any, cast

from whystop.proxy import transports

_LARGEST_RECORD = 16 * 1024


class _Buffers(threading.local):
    """OpenSSL's memory buffers keep the size of the most that they ever held, so a thread's connections share one pair.

    Each connection must therefore leave both empty, whatever happens, before it calls anything but OpenSSL.
    """

    def __init__(self) -> None:
        self.incoming, self.outgoing = ssl.MemoryBIO(), ssl.MemoryBIO()


_BUFFERS = _Buffers()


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
        self._incoming, self._outgoing = _BUFFERS.incoming, _BUFFERS.outgoing
        self._tls = context.wrap_bio(self._incoming, self._outgoing, server_name is None, server_name)
        self._handshaking = True
        self._has_received = False
        self._unwritten = b""  # while a TLS 1.2 server renegotiates
        self._error: ssl.SSLError | None = None

    # As a protocol

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._below = cast(asyncio.Transport, transport)
        self.data_received(b"")

    def data_received(self, data: bytes) -> None:
        was_handshaking, pieces = self._handshaking, []
        incoming, error = self._incoming, None
        try:
            incoming.write(data)
            if was_handshaking:
                self._tls.do_handshake()
                self._handshaking = False
            while incoming.pending:
                piece = self._tls.read(_LARGEST_RECORD)
                if not piece:
                    raise ssl.SSLZeroReturnError
                pieces.append(piece)
        except ssl.SSLWantReadError:
            pass  # the rest of a record is still to come
        except ssl.SSLError as failure:
            error = failure.with_traceback(None)
        finally:
            incoming.read()
            if pieces and not self._has_received:
                self._free_write_buffer()
            if self._outgoing.pending:
                self._flush()
        if was_handshaking and not self._handshaking:
            self._protocol.connection_made(self)
        if self._unwritten:
            self.write(b"")
        if pieces:
            self._protocol.data_received(b"".join(pieces))
        if error:
            self._end(error)

    def _free_write_buffer(self) -> None:
        """OpenSSL takes 16 KB when it reads the session tickets that precede an answer. Only a write gives it back."""
        self._has_received = True
        with suppress(ssl.SSLError):
            self._tls.write(b"")

    def _flush(self) -> None:
        records = self._outgoing.read()
        if not self._below.is_closing():
            self._below.write(records)

    def _end(self, error: ssl.SSLError) -> None:
        if isinstance(error, ssl.SSLZeroReturnError):
            self._protocol.eof_received()
            self.close()
        else:
            self._fail(error)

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
        try:
            while rest:
                rest = rest[self._tls.write(rest) :]
        except ssl.SSLWantReadError:
            pass
        except ssl.SSLError as error:
            self._fail(error)
            return
        finally:
            records = self._outgoing.read()
        self._unwritten = bytes(rest)
        self._below.write(records)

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
