"""Runs a command beside a sidecar, says what its calls came to, and decides the exit status."""

import logging
import os
import signal
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import replace

from dotenv import dotenv_values, find_dotenv

from whystop import process
from whystop.analysis.summary import Summary
from whystop.app import sidecar
from whystop.config.settings import Settings
from whystop.run.command import Command
from whystop.run.redirection import Redirection
from whystop.run.report import Report
from whystop.telemetry.diagnostics import Diagnostics, write_all
from whystop.telemetry.terminal import wants_colour
from whystop.text import printable

_STDERR = 2
_NO_CALLS = """\
no LLM call came through, so nothing was checked.
  The command's client must take its base URL from one of these variables, and not from its code or a .env file:
  {variables}"""


def run_gated(arguments: Sequence[str], settings: Settings, fail_on: Collection[str], report_path: str | None) -> int:
    redirection = Redirection(settings, dict(os.environ), _variables_in_env_file())
    settings = replace(settings, routes=redirection.routes)
    summary = Summary()
    report: Report | None = None

    async def main(diagnostics: Diagnostics) -> int:
        nonlocal report
        # Only now is no standard descriptor free for it.
        report = None if report_path is None else Report(report_path)
        async with sidecar(settings, listeners=[summary.add, *([report.add] if report else [])], log=False) as urls:
            for warning in redirection.warnings:
                _say(warning)
            if os.isatty(_STDERR):
                _say(f"live page at {urls.admin}/")
            command = Command(arguments, redirection.environment(urls.proxy))
            process.raise_file_limit()
            if report:
                report.empty()
            return await command.wait()

    status = process.run(main, keep_file_limit=True)
    if report:
        report.close()

    if status < 0 and -status not in (signal.SIGINT, signal.SIGPIPE):  # shells keep quiet about these two
        _say(f"the command was killed by signal {-status} ({signal.strsignal(-status)}).")
    if summary.calls:
        _say(summary.render(colour=wants_colour(_STDERR)))
    else:
        _say(_NO_CALLS.format(variables=", ".join(redirection.paths)))
    if problem := report.problem if report else None:
        _say(printable(problem))
    counts = {**summary.details, **{reason.value: count for reason, count in summary.reasons.items()}}
    if seen := [f"{name} ({counts[name]:,})" for name in fail_on if name in counts]:
        _say(f"failed: --fail-on saw {', '.join(seen)}.")
    return 128 - status if status < 0 else status or int(bool(seen or problem))


def _variables_in_env_file() -> set[str]:
    logging.getLogger("dotenv").addHandler(logging.NullHandler())  # the file's faults are the command's to report
    with suppress(OSError):  # the file is unreadable, or the working directory is gone
        if os.path.isfile(path := find_dotenv(usecwd=True)):  # a pipe can be read only once
            with open(path, encoding="utf-8-sig", errors="replace") as file:
                return {name for name, value in dotenv_values(stream=file, interpolate=False).items() if value}
    return set()


def _say(text: str) -> None:
    with suppress(OSError):  # a closed stderr must not change the status
        write_all(_STDERR, f"whystop: {text}\n".encode(errors="replace"))
