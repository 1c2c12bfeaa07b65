"""A bounded queue with its own thread, for outputs that can block."""

import logging
import threading
from collections import deque
from collections.abc import Callable
from typing import Generic, TypeVar

T = TypeVar("T")

_log = logging.getLogger(__name__)


class Backlog(Generic[T]):
    """Hands items to `deliver` in batches. `on_drop` counts what does not fit, or is left in a batch that raises."""

    def __init__(
        self,
        name: str,
        deliver: Callable[[list[T]], None],
        on_drop: Callable[[int], None] = lambda count: None,
        *,
        capacity: int = 10_000,
        batch: int = 512,
        linger: float = 0.02,  # seconds to gather a batch, since each wake-up takes the interpreter from the relay
        trouble: Callable[[], str | None] = lambda: None,  # why delivery fails, where an exception would not say
    ) -> None:
        self._deliver = deliver
        self._trouble = trouble
        self._on_drop = on_drop
        self._capacity = capacity
        self._batch = batch
        self._linger = linger
        self._items: deque[T] = deque()
        self._closing = False
        self._has_items = threading.Event()
        self._hurry = threading.Event()
        self._thread = threading.Thread(target=self._work, name=name, daemon=True)
        self._thread.start()

    def put(self, item: T) -> None:
        waiting = len(self._items)
        if waiting >= self._capacity:
            self._on_drop(1)
            return
        self._items.append(item)
        if not self._has_items.is_set():
            self._has_items.set()
        elif waiting == self._batch:
            self._hurry.set()

    def close(self) -> None:
        """Deliver what is left without lingering, then stop."""
        self._closing = True
        self._has_items.set()
        self._hurry.set()

    def wait(self, timeout: float) -> None:
        self._thread.join(max(0.0, timeout))

    def report_if_stuck(self) -> None:
        """After `close` and `wait`."""
        if self._thread.is_alive():
            self._report("it took too long")

    def _work(self) -> None:
        while not self._closing or self._items:
            if not self._closing:
                self._has_items.wait()
                self._hurry.wait(self._linger)
                self._hurry.clear()
                self._has_items.clear()
            for _ in range(0, len(self._items), self._batch):
                self._deliver_batch([self._items.popleft() for _ in range(min(self._batch, len(self._items)))])

    def _deliver_batch(self, batch: list[T]) -> None:
        try:
            self._deliver(batch)
        except Exception as error:
            self._on_drop(len(batch))
            self._report(type(error).__name__)

    def _report(self, cause: str) -> None:
        _log.warning("cannot deliver %s (%s), so some are dropped", self._thread.name, self._trouble() or cause)
