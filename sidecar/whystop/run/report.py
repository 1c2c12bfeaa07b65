"""The file of records that --report asks for."""

import os
import re
import stat
import sys
import threading
from contextlib import suppress

from whystop.config.errors import UserError
from whystop.record import Generation
from whystop.telemetry.backlog import Backlog
from whystop.telemetry.diagnostics import write_all
from whystop.telemetry.logs import json_line, log_fields


class Report:
    """Opened early, to fail early, and emptied only once the command runs."""

    def __init__(self, path: str) -> None:
        self._path = path
        self.problem: str | None = None
        self._inherited = _inherited_descriptor(path)
        try:
            self._descriptor = self._inherited or os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o666)
        except OSError as error:
            raise UserError(f"cannot write the report {path}: {error.strerror}") from None
        self._backlog = Backlog[Generation]("report lines", self._write, capacity=sys.maxsize)
        self.add = self._backlog.put

    def empty(self) -> None:
        try:
            if not self._inherited and stat.S_ISREG(os.fstat(self._descriptor).st_mode):
                os.ftruncate(self._descriptor, 0)
        except OSError as error:
            self.problem = f"the report {self._path} could not be emptied: {error.strerror}"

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


def _inherited_descriptor(path: str) -> int | None:
    """Such a file is the shell's to empty. Sharing its offset also keeps the writers from overwriting each other."""
    if path == "-":
        return 1
    named = re.fullmatch(r"/(?:dev|proc/self)/fd/(\d+)", path)
    with suppress(OSError):  # opening it will say what is wrong
        file = os.stat(path)
        if not stat.S_ISCHR(file.st_mode):  # /dev/null also stands in for a closed stream, read-only
            candidates = (int(named[1]),) if named else (1, 2)
            return next((each for each in candidates if os.path.samestat(file, os.fstat(each))), None)
    return None
