"""Outside programs, and waiting."""

import shutil
import socket
import time

import pytest


def require(program):
    return shutil.which(program) or pytest.skip(f"{program} is not installed")


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def eventually(check, patience=30):
    """The first true value of `check()`."""
    deadline = time.monotonic() + patience
    while not (result := check()):
        assert time.monotonic() < deadline, f"still {result!r} after {patience} s"
        time.sleep(0.02)
    return result
