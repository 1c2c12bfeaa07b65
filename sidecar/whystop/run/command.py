"""The user's command, as a child that has what it would have had from the shell."""

import asyncio
import os
import signal
import subprocess
from collections.abc import Mapping, Sequence

import click

_FROM_THE_KEYBOARD = (signal.SIGINT, signal.SIGQUIT)
_PASSED_ON = (*_FROM_THE_KEYBOARD, signal.SIGTERM, signal.SIGHUP, signal.SIGUSR1, signal.SIGUSR2)


class CannotRunError(click.ClickException):
    """With a shell's statuses."""

    def __init__(self, program: str, error: OSError) -> None:
        missing = isinstance(error, FileNotFoundError)
        super().__init__(f"cannot run '{program}': {'command not found' if missing else error.strerror}")
        self.exit_code = 127 if missing else 126  # type: ignore[misc]


class Command:
    """It stays in our process group, so the terminal and job control treat the two of us as one."""

    def __init__(self, arguments: Sequence[str], environment: Mapping[str, str]) -> None:
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)  # while it is ignored, the child's status is thrown away
        for number in _PASSED_ON:
            # One that we were started to ignore, as by nohup, stays ignored for both.
            if signal.getsignal(number) != signal.SIG_IGN:
                asyncio.get_running_loop().add_signal_handler(number, self._pass_on, number)
        # Naming the umask, unchanged, keeps Popen off posix_spawn, which leaves glibc's own two signals ignored.
        os.umask(umask := os.umask(0o077))
        try:
            # Our own descriptors close on exec. Inherited ones, such as make's job server, belong to the command.
            self._process = subprocess.Popen(arguments, env=environment, close_fds=False, umask=umask)
        except OSError as error:
            raise CannotRunError(arguments[0], error) from None

    async def wait(self) -> int:
        """The exit status, or minus the signal that killed it."""
        return await asyncio.to_thread(self._process.wait)

    def _pass_on(self, number: int) -> None:
        if not (number in _FROM_THE_KEYBOARD and _in_foreground()):  # there the terminal has sent it to both
            self._process.send_signal(number)


def _in_foreground() -> bool:
    try:
        with open("/dev/tty", "rb", buffering=0) as terminal:
            return os.tcgetpgrp(terminal.fileno()) == os.getpgrp()
    except OSError:
        return False
