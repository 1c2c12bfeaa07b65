"""Outside programs, and waiting."""

import os
import pty
import shutil
import subprocess
import time
from contextlib import suppress

import pytest


def require(program):
    return shutil.which(program) or pytest.skip(f"{program} is not installed")


def output_of(program, *arguments, **options):
    """What it printed, once it has succeeded."""
    command = [require(program), *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=170, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def shown_on_a_terminal(command, **options):
    """The same, with a terminal as its stdout and stderr."""
    screen, terminal = pty.openpty()
    with subprocess.Popen(command, stdout=terminal, stderr=terminal, **options) as process:
        os.close(terminal)
        shown = b""
        with open(screen, "rb", buffering=0) as reader, suppress(OSError):  # Linux ends a terminal with EIO
            while piece := reader.read(4096):
                shown += piece
    assert process.returncode == 0, shown
    return shown


def eventually(check, patience=30):
    """The first true value of `check()`."""
    deadline = time.monotonic() + patience
    while not (result := check()):
        assert time.monotonic() < deadline, f"still {result!r} after {patience} s"
        time.sleep(0.02)
    return result
