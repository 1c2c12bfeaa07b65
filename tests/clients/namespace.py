"""A network that has loopback alone, so that a third party's client can reach nothing real. Linux only."""

import fcntl
import os
import socket
import struct
import subprocess
import sys

_SET_INTERFACE_FLAGS, _UP = 0x8914, 1


def enter():
    """Starts this program again inside new namespaces, and returns there."""
    if os.environ.get("CLIENTS_NAMESPACE") != str(os.getpid()):
        as_root = [] if os.geteuid() == 0 else ["--map-root-user"]
        command = ["unshare", "--net", "--mount", *as_root, sys.executable, *sys.orig_argv[1:]]
        os.execvpe("unshare", command, {**os.environ, "CLIENTS_NAMESPACE": str(os.getpid())})
    with socket.socket() as handle:
        fcntl.ioctl(handle, _SET_INTERFACE_FLAGS, struct.pack("16sH22x", b"lo", _UP))


def resolve_to_loopback(names, folder):
    (hosts := folder / "hosts").write_text("".join(f"127.0.0.1 {name}\n" for name in ("localhost", *names)))
    subprocess.run(["mount", "--bind", hosts, "/etc/hosts"], check=True)
