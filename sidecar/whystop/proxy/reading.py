"""Gives the observer its copy of the traffic, without letting the reading hold up the relaying."""

import asyncio
import logging
from collections import deque
from collections.abc import Callable, Mapping
from functools import partial
from time import monotonic

from whystop.proxy.watching import Watch
from whystop.stops.facts import Ending

_BUDGET_SECONDS = 0.002  # for the reading of all exchanges together, in one turn of the event loop
_SMALL_PIECE = 16 * 1024  # is read at once, as that costs no more than relaying it
_MOST_UNREAD = 64 * 1024  # of one side; past this the side is held back

_log = logging.getLogger(__name__)


class ReadingQueue:
    """The exchanges that have reading left. They take one step each, in rotation."""

    def __init__(self) -> None:
        self._loop = asyncio.get_running_loop()
        self._waiting: deque[Reading] = deque()
        self._deadline: float | None = None  # None while no work is planned for the next turn

    def __len__(self) -> int:
        return len(self._waiting)

    def has_time(self) -> bool:
        """Whether some of this turn's budget is left."""
        return monotonic() < self._plan_work()

    def add(self, reading: "Reading") -> None:
        self._waiting.append(reading)
        self._plan_work()

    def _plan_work(self) -> float:
        if self._deadline is None:
            self._deadline = monotonic() + _BUDGET_SECONDS
            self._loop.call_soon(self._work)
        return self._deadline

    def _work(self) -> None:
        self._deadline = None
        while self._waiting:
            deadline = self._plan_work()
            reading = self._waiting.popleft()
            try:
                if reading.step():
                    self._waiting.append(reading)
            except Exception:
                _log.exception("a fault in pacing the reading of a call")
            if monotonic() >= deadline:
                return


class Reading:
    """Makes the calls on one Watch in order: at once if there is time, and otherwise in the queue's turns."""

    __slots__ = (
        "_calls",
        "_end",
        "_queue",
        "_unread_answer",
        "_unread_request",
        "_watch",
        "is_behind",
        "on_caught_up",
    )

    def __init__(self, watch: Watch, queue: ReadingQueue) -> None:
        self.is_behind = False
        self.on_caught_up: Callable[[], None] | None = None
        self._watch = watch
        self._queue = queue
        self._calls: list[Callable[[], bool | None]] = []  # that wait for their turn
        self._end: Callable[[], None] | None = None
        self._unread_request = self._unread_answer = 0  # bytes that came since we fell behind

    @property
    def between_turns(self) -> bool:
        return not self.is_behind and self._watch.between_turns

    @property
    def holds_request_back(self) -> bool:
        return self._unread_request > _MOST_UNREAD

    @property
    def holds_answer_back(self) -> bool:
        return self._unread_answer > _MOST_UNREAD

    def request_piece(self, data: bytes) -> None:
        if self._read(self._watch.request_piece, data):
            self._unread_request += len(data)

    def request_end(self) -> None:
        self._call(self._watch.request_end)

    def response_head(self, status: int, headers: Mapping[str, str]) -> None:
        self._call(partial(self._watch.response_head, status, headers))

    def response_piece(self, data: bytes) -> None:
        if self._read(self._watch.response_piece, data):
            self._unread_answer += len(data)

    def end(self, ending: Ending, cause: str | None) -> None:
        if self.is_behind:
            self._end = partial(self._watch.end, ending, cause)
        else:
            self._watch.end(ending, cause)

    async def until_caught_up(self) -> None:
        if self.is_behind:
            caught_up = asyncio.Event()
            self.on_caught_up = caught_up.set
            await caught_up.wait()

    def step(self) -> bool:
        """True if more is left."""
        if self._calls:
            self._calls.pop(0)()
            return True
        if self._watch.resume():
            return True
        self.is_behind = False
        self._unread_request = self._unread_answer = 0
        if self._end:
            self._end()
        if self.on_caught_up:
            self.on_caught_up()
        return False

    def _read(self, feed: Callable[[bytes], bool], data: bytes) -> bool:
        """True if the piece may not have been read yet."""
        if self._calls or (len(data) > _SMALL_PIECE and not self._queue.has_time()):
            self._calls.append(partial(feed, data))
        elif not feed(data):
            return False
        self._fall_behind()
        return True

    def _call(self, call: Callable[[], bool | None]) -> None:
        if self._calls:
            self._calls.append(call)
        elif call():
            self._fall_behind()

    def _fall_behind(self) -> None:
        if not self.is_behind:
            self.is_behind = True
            self._queue.add(self)
