"""A watcher on a thread of the pytest process."""

import asyncio
import json
import os
import threading
from collections.abc import Mapping
from concurrent.futures import Future

import uvloop

from whystop.record import Generation
from whystop.run.watcher import Watcher

_REPLACED = "_WHYSTOP_REPLACED"  # the values that our variables had before


class Sidecar:
    """Starts at once, and puts its variables in the environment. Raises UserError."""

    def __init__(self, watcher: Watcher) -> None:
        self._watcher = watcher
        self._process = os.getpid()
        self._records: list[Generation] = []
        watcher.listeners.append(self._records.append)
        self._loop = Future[asyncio.AbstractEventLoop]()
        self._stopping = Future[None]()
        self._thread = threading.Thread(target=lambda: uvloop.run(self._watch()), name="whystop", daemon=True)
        self._thread.start()
        self._loop.result()
        self._replaced = {name: os.environ.get(name) for name in (*watcher.variables, _REPLACED)}
        os.environ.update(watcher.variables, **{_REPLACED: json.dumps(self._replaced)})

    @property
    def is_out_of_reach(self) -> bool:
        """A forked process, as pytest-forked makes, has no copy of the thread and would wait for it for ever."""
        return os.getpid() != self._process

    def take(self) -> list[Generation]:
        """The records since the last time. A client can have its answer a moment before we have its record."""
        return asyncio.run_coroutine_threadsafe(self._take(), self._loop.result()).result()

    def stop(self) -> None:
        _restore(self._replaced)  # first, or exporters would flush through a proxy that has closed
        self._stopping.set_result(None)
        self._thread.join()

    async def _watch(self) -> None:
        try:
            await self._watcher.__aenter__()
        except Exception as error:
            self._loop.set_exception(error)
            return
        self._loop.set_result(asyncio.get_running_loop())
        await asyncio.wrap_future(self._stopping)
        await self._watcher.__aexit__()

    async def _take(self) -> list[Generation]:
        await self._watcher.settle()
        taken = self._records.copy()
        self._records.clear()
        return taken


def leave_the_controller() -> None:
    """An xdist worker inherits the controller's variables, and each call would be counted by both."""
    if "PYTEST_XDIST_WORKER" in os.environ:
        _restore(json.loads(os.environ.get(_REPLACED, "{}")))


def _restore(values: Mapping[str, str | None]) -> None:
    for name, value in values.items():
        if value is None:
            os.environ.pop(name, None)
        else:
            os.environ[name] = value
