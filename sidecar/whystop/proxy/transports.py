"""Pausing and closing a connection without losing its last bytes."""

import asyncio
import fcntl
import os
import socket
import struct
import sys
from collections.abc import Iterator
from contextlib import suppress

_UNSENT_IOCTL = 0x894B  # SIOCOUTQNSD
_LONGEST_POLL = 0.1


def pause_at_the_socket(transport: asyncio.BaseTransport) -> None:
    """A paused TLS layer would read on into a buffer of its own, and drop that when the peer closes."""
    if set_limits := getattr(transport, "set_read_buffer_limits", None):
        set_limits(1, 0)


def has_unsent_bytes(transport: asyncio.Transport) -> bool:
    """The kernel's queue counts: a reset would discard it, and it is the only sign of the buffer beneath TLS."""
    if transport.get_write_buffer_size():
        return True
    if sys.platform == "linux" and not transport.is_closing() and (sock := transport.get_extra_info("socket")):
        with suppress(OSError):
            return any(fcntl.ioctl(sock.fileno(), _UNSENT_IOCTL, bytes(4)))
    return False


async def until_sent(transport: asyncio.Transport, patience: float) -> None:
    """Aborts the connection if its peer has not taken everything within `patience` seconds."""
    pause = 0.001
    for_sure = False  # the kernel's queue can be empty for a moment while more waits above it
    while not transport.is_closing():
        if has_unsent_bytes(transport):
            for_sure = False
        elif for_sure:
            return
        else:
            for_sure = True
        if (patience := patience - pause) < 0:
            transport.abort()
        await asyncio.sleep(pause)
        pause = min(2 * pause, _LONGEST_POLL)


def reset(transport: asyncio.Transport) -> None:
    if sock := transport.get_extra_info("socket"):
        sock.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    transport.abort()


def was_reset(transport: asyncio.Transport) -> bool:
    """A transport that is not being read does not notice."""
    sock = None if transport.is_closing() else transport.get_extra_info("socket")
    return bool(sock and sock.getsockopt(socket.SOL_SOCKET, socket.SO_ERROR))


def unread_bytes(transport: asyncio.BaseTransport) -> Iterator[bytes]:
    """What a plain connection received before a write to it failed. Call it from connection_lost."""
    if transport.get_extra_info("sslcontext") is None and (sock := transport.get_extra_info("socket")):
        with suppress(OSError):
            while data := os.read(sock.fileno(), 256 * 1024):
                yield data
