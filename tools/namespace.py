"""A network that has loopback alone, so that a third party's program can reach nothing real. Linux only.

To run any command in one: python -m tools.namespace COMMAND
"""

import fcntl
import os
import socket
import struct
import subprocess
import sys
from collections.abc import Iterable
from pathlib import Path

_SET_INTERFACE_FLAGS, _UP = 0x8914, 1


def enter() -> None:
    """Starts this program again inside new namespaces, and returns there."""
    if os.environ.get("ENTERED_NAMESPACE") != str(os.getpid()):
        as_root = [] if os.geteuid() == 0 else ["--map-root-user"]
        command = ["unshare", "--net", "--mount", *as_root, sys.executable, *sys.orig_argv[1:]]
        os.execvpe("unshare", command, {**os.environ, "ENTERED_NAMESPACE": str(os.getpid())})
    with socket.socket() as handle:
        fcntl.ioctl(handle, _SET_INTERFACE_FLAGS, struct.pack("16sH22x", b"lo", _UP))


def resolve_to_loopback(names: Iterable[str], folder: Path) -> None:
    (hosts := folder / "hosts").write_text("".join(f"127.0.0.1 {name}\n" for name in ("localhost", *names)))
    subprocess.run(["mount", "--bind", hosts, "/etc/hosts"], check=True)


if __name__ == "__main__":
    enter()
    os.execvp(sys.argv[1], sys.argv[1:])
