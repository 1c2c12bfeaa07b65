"""Whose process is at the other end of a loopback connection."""

import asyncio
import os
import socket
import sys
from contextlib import suppress

_ESTABLISHED = "01"  # a socket that has been closed is listed as root's


def is_from_our_user(transport: asyncio.BaseTransport) -> bool:
    """Such a process could read the password from the command's environment. False except on Linux."""
    ends = transport.get_extra_info("peername"), transport.get_extra_info("sockname")
    with suppress(OSError), open("/proc/net/tcp") as table:
        wanted = [_as_listed(*end) for end in ends if end]
        for _, local, remote, state, _, _, _, user, *_ in map(str.split, table):
            if [local, remote] == wanted and state == _ESTABLISHED:
                return int(user) == os.geteuid()
    return False


def _as_listed(host: str, port: int) -> str:
    return f"{int.from_bytes(socket.inet_aton(host), sys.byteorder):08X}:{port:04X}"
