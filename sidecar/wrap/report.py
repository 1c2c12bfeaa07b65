"""The file of records that --report asks for."""

import os
import stat
import sys
import threading
from pathlib import Path

from sidecar.errors import UserError
from sidecar.record import Generation
from sidecar.telemetry.backlog import Backlog
from sidecar.telemetry.diagnostics import write_all
from sidecar.telemetry.logs import json_line, log_fields


class Report:
    """Opened early, to fail early, and emptied only once the command runs."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self.problem: str | None = None
        try:
            self._descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o666)
        except OSError as error:
            raise UserError(f"cannot write the report {path}: {error.strerror}") from None
        self._backlog = Backlog[Generation]("report lines", self._write, capacity=sys.maxsize)
        self.add = self._backlog.put

    def empty(self) -> None:
        if stat.S_ISREG(os.fstat(self._descriptor).st_mode):
            os.ftruncate(self._descriptor, 0)

    def close(self) -> None:
        self._backlog.close()
        self._backlog.wait(threading.TIMEOUT_MAX)

    def _write(self, generations: list[Generation]) -> None:
        try:
            write_all(
                self._descriptor, b"".join(json_line(log_fields(generation)) + b"\n" for generation in generations)
            )
        except OSError as error:
            self.problem = f"the report {self._path} is incomplete: {error.strerror}"
