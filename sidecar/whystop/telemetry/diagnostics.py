"""Everything that is not a record goes to stderr through here: without blocking, and without secrets."""

import logging
import os
import select
import traceback
from contextlib import suppress
from pathlib import Path
from time import monotonic

from whystop.telemetry.backlog import Backlog

_REPEAT_SECONDS = 60


class WriteError(OSError):
    def __init__(self, cause: OSError, lines_written: int) -> None:
        super().__init__(cause.errno, cause.strerror)
        self.lines_written = lines_written


def write_all(descriptor: int, data: bytes) -> None:
    """Unbuffered, so that a thread stuck here holds no lock that the interpreter needs to exit. Raises WriteError."""
    view, written = memoryview(data), 0
    while written < len(data):
        try:
            written += os.write(descriptor, view[written:])
        except BlockingIOError:
            select.select([], [descriptor], [])
        except OSError as error:
            _take_back(descriptor, written - (data.rfind(b"\n", 0, written) + 1))
            raise WriteError(error, data.count(b"\n", 0, written)) from None


def _take_back(descriptor: int, size: int) -> None:
    """A full disk takes the start of a line, which would spoil the next line too. Only a file allows this."""
    with suppress(OSError):
        end = os.lseek(descriptor, 0, os.SEEK_CUR)
        if size and end == os.fstat(descriptor).st_size:  # nobody else has written since
            os.ftruncate(descriptor, end - size)
            os.lseek(descriptor, end - size, os.SEEK_SET)


class Diagnostics(logging.Handler):
    """Libraries quote requests in their messages and exceptions, so of theirs we print only the kind and the place."""

    def __init__(self) -> None:
        super().__init__(logging.WARNING)
        self._backlog = Backlog[str]("diagnostics", self._write, capacity=1000, linger=0)
        self._last_said: dict[str, float] = {}

    def __enter__(self) -> "Diagnostics":
        logging.getLogger().addHandler(self)
        logging.captureWarnings(True)
        return self

    def __exit__(self, *_: object) -> None:
        self._backlog.close()
        self._backlog.wait(0.5)

    def say(self, text: str) -> None:
        self._backlog.put(text + "\n")

    def emit(self, record: logging.LogRecord) -> None:
        ours = record.name.startswith("whystop.")
        text = record.getMessage() if ours else f"{record.levelname.lower()} in {record.name}"
        file, line = record.pathname, record.lineno
        if record.exc_info and record.exc_info[0]:
            text += f": {record.exc_info[0].__name__}"
            for frame, number in traceback.walk_tb(record.exc_info[2]):
                file, line = frame.f_code.co_filename, number
        if record.exc_info or not ours:
            text += f" at {Path(file).name}:{line}"
        if monotonic() - self._last_said.get(text, float("-inf")) > _REPEAT_SECONDS:
            self._last_said[text] = monotonic()
            self.say(f"whystop: {text}")

    @staticmethod
    def _write(lines: list[str]) -> None:
        with suppress(OSError):  # there is nowhere left to report it
            write_all(2, "".join(lines).encode(errors="replace"))
