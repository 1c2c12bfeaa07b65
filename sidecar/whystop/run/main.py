"""Runs a command beside a watcher, says what its calls came to, and decides the exit status."""

import asyncio
import os
import signal
from collections.abc import Sequence
from contextlib import suppress

from whystop import process
from whystop.analysis.suspects import Suspects
from whystop.run.command import Command
from whystop.run.gate import Gate
from whystop.run.report import Report
from whystop.run.step_summary import add_to_step_summary
from whystop.run.watcher import Watcher
from whystop.telemetry.diagnostics import Diagnostics, write_all
from whystop.telemetry.terminal import wants_colour
from whystop.text import printable

_STDERR = 2
_PRICE_PATIENCE = 6.0  # seconds for a slow machine to look the last prices up, on top of what a shutdown gives


def run_command(arguments: Sequence[str], watcher: Watcher, gate: Gate, report_path: str | None) -> int:
    report: Report | None = None
    suspects = Suspects(lambda stop: stop.abnormal or gate.matches(stop))
    watcher.listeners.append(suspects.add)

    async def main(diagnostics: Diagnostics) -> int:
        nonlocal report
        if report_path is not None:
            report = Report(report_path)  # only now is no standard descriptor free for it
            watcher.listeners.append(report.add)
        async with watcher:
            if os.isatty(_STDERR):
                _say(f"live page at {watcher.live_page}")
            command = Command(arguments, {**os.environ, **watcher.variables})
            process.raise_file_limit()
            if report:
                report.empty()
            status = await command.wait()
            with suppress(TimeoutError):
                await asyncio.wait_for(watcher.settle(), _PRICE_PATIENCE)
            return status

    status = process.run(main, keep_file_limit=True)
    if report:
        report.close()

    if status < 0 and -status not in (signal.SIGINT, signal.SIGPIPE):  # shells keep quiet about these two
        _say(f"the command was killed by signal {-status} ({signal.strsignal(-status)}).")
    colour = wants_colour(_STDERR)
    _say("\n\n".join(filter(None, (watcher.render(colour=colour), suspects.render(colour=colour)))))
    failures = [printable(report.problem)] if report and report.problem else []
    failures += [f"failed: {failure}" for failure in (*gate.failures(watcher.summary), *watcher.injector.failures)]
    notes = [*watcher.warnings, *failures]
    for line in (*notes, *add_to_step_summary(watcher.summary, suspects, notes)):
        _say(line)
    return 128 - status if status < 0 else status or int(bool(failures))


def _say(text: str) -> None:
    with suppress(OSError):  # a closed stderr must not change the status
        write_all(_STDERR, f"whystop: {text}\n".encode(errors="replace"))
