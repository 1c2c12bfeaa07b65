"""Asks the price list in a child process, so that the memory that the list takes comes back when the child ends."""

import logging
import os
import pickle
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from queue import Empty, SimpleQueue
from subprocess import DEVNULL, PIPE, Popen
from typing import IO, cast

from whystop.telemetry.tariff import DayOfTariffs, Wanted

_IDLE_SECONDS = 5.0  # new models tend to come together, and each start costs as much as a thousand look-ups

_log = logging.getLogger(__name__)


class PriceProcess:
    """`on_answer` is called from a thread, in the order of the questions, and with None if the child failed."""

    def __init__(self, on_answer: Callable[[Wanted, DayOfTariffs | None], None]) -> None:
        self._on_answer = on_answer
        self._questions = SimpleQueue[Wanted | None]()
        self._thread = threading.Thread(target=self._work, name="price look-ups", daemon=True)
        self._thread.start()

    def ask(self, wanted: Wanted) -> None:
        self._questions.put(wanted)

    def close(self, patience: float) -> None:
        """Blocks until the questions so far are answered and the child has ended."""
        self._questions.put(None)
        self._thread.join(patience)

    def _work(self) -> None:
        while wanted := self._questions.get():
            try:
                with suppress(Empty), _child() as child:
                    while True:
                        self._on_answer(wanted, _ask(child, wanted))
                        if (following := self._questions.get(timeout=_IDLE_SECONDS)) is None:
                            return
                        wanted = following
            except Exception as error:
                _log.warning("cannot search the price list (%s), so some calls have no cost", type(error).__name__)
                self._on_answer(wanted, None)


@contextmanager
def _child() -> Iterator[Popen[bytes]]:
    """If we are killed, it ends as its input closes."""
    with Popen(
        [sys.executable, "-P", "-m", "whystop.telemetry.price_list"],
        stdin=PIPE,
        stdout=PIPE,
        stderr=DEVNULL,
        env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},  # it imports what we would, and from nowhere else
        start_new_session=True,  # Ctrl-C must leave it alive, for the calls that are still ending
    ) as child:
        try:
            yield child
        finally:
            child.kill()  # under pytest, a process that a test has forked may hold its input open


def _ask(child: Popen[bytes], wanted: Wanted) -> DayOfTariffs:
    questions, answers = cast(IO[bytes], child.stdin), cast(IO[bytes], child.stdout)
    pickle.dump(wanted, questions)
    questions.flush()
    return cast(DayOfTariffs, pickle.load(answers))
