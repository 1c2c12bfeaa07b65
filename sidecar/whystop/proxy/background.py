"""Work that no request waits for. A failure in it is reported, and never ends the work that follows."""

import asyncio
import logging
from collections.abc import Callable, Coroutine
from typing import Any

_log = logging.getLogger(__name__)
_tasks: set[asyncio.Task[None]] = set()  # the loop itself keeps no task alive


def spawn(work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
    task = asyncio.create_task(work)
    _tasks.add(task)
    task.add_done_callback(_forget)
    return task


def _forget(task: asyncio.Task[None]) -> None:
    _tasks.discard(task)
    if not task.cancelled() and (error := task.exception()):
        _log.error("a background task failed", exc_info=error)


def repeat(action: Callable[[], None], period: float, what: str) -> asyncio.Task[None]:
    """Calls `action` every `period` seconds until the task is cancelled."""

    async def keep_calling() -> None:
        while True:
            await asyncio.sleep(period)
            try:
                action()
            except Exception:
                _log.exception("a fault in %s, which goes on", what)

    return spawn(keep_calling())
