"""What a transport's socket can tell, and closing a connection without losing its last bytes."""

import asyncio
import fcntl
import os
import socket
import struct
import sys
from collections.abc import Iterator
from contextlib import suppress

if sys.platform == "darwin":
    _KEEPALIVE_OPTION = socket.TCP_KEEPALIVE
else:
    _KEEPALIVE_OPTION = socket.TCP_KEEPIDLE

_KEEPALIVE_SECONDS = 60  # a long call can be silent for longer than a NAT remembers a connection
_UNSENT_IOCTL = 0x894B  # SIOCOUTQNSD
_LONGEST_POLL = 0.1


def keep_alive(sock: socket.socket) -> None:
    sock.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
    sock.setsockopt(socket.IPPROTO_TCP, _KEEPALIVE_OPTION, _KEEPALIVE_SECONDS)


def has_unsent_bytes(transport: asyncio.Transport) -> bool:
    """The kernel's queue counts, as a reset would discard it."""
    if transport.get_write_buffer_size():
        return True
    if sys.platform == "linux" and not transport.is_closing() and (sock := transport.get_extra_info("socket")):
        with suppress(OSError):
            return any(fcntl.ioctl(sock.fileno(), _UNSENT_IOCTL, bytes(4)))
    return False


async def until_sent(transport: asyncio.Transport, patience: float) -> None:
    """Aborts the connection if its peer has not taken everything within `patience` seconds."""
    pause = 0.001
    while has_unsent_bytes(transport):
        if patience < 0:
            transport.abort()
            return
        await asyncio.sleep(pause)
        patience -= pause
        pause = min(2 * pause, _LONGEST_POLL)


async def close_when_sent(transport: asyncio.Transport, patience: float) -> None:
    try:
        await until_sent(transport, patience)
    finally:
        transport.close()


def reset(transport: asyncio.Transport) -> None:
    if not transport.is_closing() and (sock := transport.get_extra_info("socket")):
        sock.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    transport.abort()


def was_reset(transport: asyncio.Transport) -> bool:
    """A transport that is not being read does not notice."""
    sock = None if transport.is_closing() else transport.get_extra_info("socket")
    return bool(sock and sock.getsockopt(socket.SOL_SOCKET, socket.SO_ERROR))


def unread_bytes(transport: asyncio.BaseTransport) -> Iterator[bytes]:
    """What a socket received before a write to it failed. Call it from connection_lost. TLS does so for itself."""
    if transport.get_extra_info("sslcontext") is None and (sock := transport.get_extra_info("socket")):
        with suppress(OSError):
            while data := os.read(sock.fileno(), 256 * 1024):
                yield data


def set_reading(transport: asyncio.Transport, wanted: bool) -> None:
    if wanted:
        transport.resume_reading()
    else:
        transport.pause_reading()
