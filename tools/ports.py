"""Loopback ports for programs that must be told where to listen, and for addresses that must refuse."""

import atexit
import socket


def reserved_port() -> int:
    """A port that refuses connections until a server binds it by number, with `SO_REUSEADDR` as servers do.

    It stays bound while this process lives. A port that was only found free could be given out again before its server
    starts.
    """
    holder = socket.socket()
    atexit.register(holder.close)
    holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    holder.bind(("", 0))  # BSD shares a port only between a wildcard and an address
    return int(holder.getsockname()[1])
