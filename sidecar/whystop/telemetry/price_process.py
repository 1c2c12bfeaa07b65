"""Asks the price list in a child process, so that the memory that the list takes comes back when the child ends."""

import logging
import os
import pickle
import socket
import sys
import threading
from collections.abc import Callable
from contextlib import ExitStack
from queue import Empty, SimpleQueue
from subprocess import DEVNULL, Popen
from typing import cast

from whystop.telemetry.tariff import DayOfTariffs, Wanted

_IDLE_SECONDS = 5.0  # new models tend to come together, and a start costs as much as hundreds of look-ups
_ANSWER_SECONDS = 10.0  # records wait for the answer
_TRIES = 2  # a child may have been killed while it was idle, or by a signal to all of a service's processes

# It takes our path only after its own, as under pytest the user's folders come before the standard library.
_PROGRAM = "import sys; sys.path += sys.argv[1:]; from whystop.telemetry.price_list import main; main()"
_COMMAND = (sys.executable, "-P", "-c", _PROGRAM, *map(str, sys.path))

# A test that forks while we start a child would inherit Popen's pipe, and Popen would wait until that fork has ended.
_starting = threading.Lock()
os.register_at_fork(before=_starting.acquire, after_in_parent=_starting.release, after_in_child=_starting.release)

_log = logging.getLogger(__name__)


class PriceProcess:
    """`on_answer` is called from a thread, in the order of the questions, and with None if the child failed."""

    def __init__(self, on_answer: Callable[[Wanted, DayOfTariffs | None], None]) -> None:
        self._on_answer = on_answer
        self._questions = SimpleQueue[Wanted | None]()
        self._child: _Child | None = None
        self._thread = threading.Thread(target=self._work, name="price look-ups", daemon=True)
        self._thread.start()

    def ask(self, wanted: Wanted) -> None:
        self._questions.put(wanted)

    def close(self, patience: float) -> None:
        """Blocks until the questions so far are answered and the child has ended."""
        self._questions.put(None)
        self._thread.join(patience)

    def _work(self) -> None:
        while wanted := self._next_question():
            self._on_answer(wanted, self._answer(wanted))
        self._end_child()

    def _next_question(self) -> Wanted | None:
        try:
            return self._questions.get(timeout=_IDLE_SECONDS)
        except Empty:
            self._end_child()
            return self._questions.get()

    def _answer(self, wanted: Wanted) -> DayOfTariffs | None:
        for _ in range(_TRIES):
            try:
                self._child = self._child or _Child()
                return self._child.ask(wanted)
            except Exception as error:
                cause = type(error).__name__
                self._end_child()
        _log.warning("cannot search the price list (%s), so some calls have no cost", cause)
        return None

    def _end_child(self) -> None:
        child, self._child = self._child, None
        if child:
            child.end()


class _Child:
    """Its standard input is a socket to us. If we are killed, it ends as that closes."""

    def __init__(self) -> None:
        with _starting, ExitStack() as on_failure:
            self._socket, theirs = socket.socketpair()
            on_failure.enter_context(self._socket)
            with theirs:
                self._process = Popen(
                    _COMMAND,
                    stdin=theirs.fileno(),
                    stdout=DEVNULL,
                    stderr=DEVNULL,
                    start_new_session=True,  # Ctrl-C must leave it to price the calls that are still ending
                )
            on_failure.pop_all()
        self._socket.settimeout(_ANSWER_SECONDS)

    def ask(self, wanted: Wanted) -> DayOfTariffs:
        self._socket.sendall(pickle.dumps(wanted))
        with self._socket.makefile("rb") as answer:
            return cast(DayOfTariffs, pickle.load(answer))

    def end(self) -> None:
        self._socket.close()
        self._process.kill()
        self._process.wait()
