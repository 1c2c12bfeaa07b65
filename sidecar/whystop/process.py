"""What a long-running command needs of its process: an event loop, file descriptors and signals."""

import asyncio
import ctypes
import gc
import os
import resource
import signal
import sys
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from typing import TypeVar

import uvloop

from whystop.proxy import background
from whystop.telemetry.diagnostics import Diagnostics

T = TypeVar("T")

_MOST_FILES = 1_048_576
_TRIM_SECONDS = 5.0
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3  # the parameters of mallopt
_LARGEST_BLOCK = 16 * 1024 * 1024  # on the heap; a larger one is mapped by itself


def run(main: Callable[[Diagnostics], Awaitable[T]], *, keep_file_limit: bool = False) -> T:
    _fill_closed_streams()
    if not keep_file_limit:
        raise_file_limit()
    # The relay waits this long for the interpreter after each system call while another thread is busy.
    sys.setswitchinterval(0.0005)
    # Spare the collector the imported modules, and run it less often: calls leave next to no cycles.
    gc.freeze()
    gc.set_threshold(20_000, 20, 20)

    async def start() -> T:
        _give_memory_back_at_intervals()
        return await main(diagnostics)

    with Diagnostics() as diagnostics:
        return uvloop.run(start())


def stop_on_signal() -> asyncio.Event:
    """Set by the first SIGTERM or SIGINT, or when our terminal closes. A second signal exits at once."""
    stop = asyncio.Event()
    had_terminal = _has_terminal()

    def on_hang_up() -> None:
        """Any other SIGHUP asks for a new certificate, which the next connection gets without being asked."""
        if had_terminal and not _has_terminal():
            stop.set()

    def on_signal(number: int) -> None:
        if stop.is_set():
            os._exit(128 + number)
        stop.set()

    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, on_signal, number)
    asyncio.get_running_loop().add_signal_handler(signal.SIGHUP, on_hang_up)
    return stop


def _has_terminal() -> bool:
    return any(map(os.isatty, range(3)))


def _give_memory_back_at_intervals() -> None:
    """Left alone, glibc keeps much of what a burst of large calls has freed.

    Yet it can return the top of the heap after each large call, and fetching that again adds up to half to the next.
    """
    libc = ctypes.CDLL(None)
    if trim := getattr(libc, "malloc_trim", None):
        libc.mallopt(_M_MMAP_THRESHOLD, _LARGEST_BLOCK)
        libc.mallopt(_M_TRIM_THRESHOLD, 2 * _LARGEST_BLOCK)
        background.repeat(partial(trim, ctypes.c_size_t(0)), _TRIM_SECONDS, "giving memory back")


def _fill_closed_streams() -> None:
    """Otherwise a client's socket could become descriptor 1 and be sent our log. Writing to these fails."""
    while (descriptor := os.open(os.devnull, os.O_RDONLY)) <= 2:
        os.set_inheritable(descriptor, True)
    os.close(descriptor)


def raise_file_limit() -> None:
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    # macOS reports no hard limit, and refuses more than its own maximum.
    for wanted in (_MOST_FILES, 10_240) if hard == resource.RLIM_INFINITY else (hard,):
        with suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, wanted), hard))
            return
