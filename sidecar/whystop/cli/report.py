import json
import os
import re
import sys
import time
from datetime import UTC, datetime
from typing import TYPE_CHECKING

import click

from whystop.cli import streams

if TYPE_CHECKING:
    from whystop.analysis.report import Report

MAX_MESSAGES = 5  # about bad lines, for one file

_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 604800}
_SPAN = re.compile(r"(\d+(?:\.\d+)?)([smhdw])")


def _fields(context: click.Context, option: click.Parameter, values: tuple[str, ...]) -> list[str]:
    fields = list(dict.fromkeys(word.strip() for value in values for word in value.split(",")))
    for name in fields:
        if name == "choices" or not re.fullmatch(r"\w+", name, re.ASCII):
            raise click.BadParameter(f"calls cannot be grouped by '{name}'")
    return fields


def _moment(context: click.Context, option: click.Parameter, text: str | None) -> float | None:
    if text is None:
        return None
    if text and not _SPAN.sub("", text):
        return time.time() - sum(float(number) * _SECONDS[unit] for number, unit in _SPAN.findall(text))
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        raise click.BadParameter("give an age such as 30m, 12h or 7d, or a time such as 2027-01-02T14:30") from None
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()


@click.command()
@click.argument("logs", metavar="LOG...", nargs=-1, required=True)
@click.option(
    "--by",
    "fields",
    metavar="FIELD",
    multiple=True,
    default=["model"],
    callback=_fields,
    help="Group by this field of the log, such as provider, session_id or a label. Repeatable.  [default: model]",
)
@click.option(
    "--since",
    metavar="WHEN",
    callback=_moment,
    help="Leave out older calls: an age such as 2h, or a time such as 2027-01-02T14:30, by default in UTC.",
)
@click.option("--json", "as_json", is_flag=True, help="Print the figures as one JSON object.")
def report(logs: tuple[str, ...], fields: list[str], since: float | None, as_json: bool) -> int:
    """Sum up whystop's own logs, and suggest output limits.

    Each LOG is the output of `whystop serve` or a file from `whystop run --report`; - is standard input. It can be
    gzipped, prefixed or mixed with other lines. The exit status is 1 if something could not be read.

    \b
    Examples:
      whystop report calls.jsonl
      kubectl logs deploy/app -c whystop | whystop report --since 2h --by team -
    """
    import msgspec

    from whystop.analysis.report import Report
    from whystop.telemetry.terminal import wants_colour

    streams.require_output()
    result = Report(fields)
    reader = _Logs(result, fields, since)
    for log in logs:
        reader.read(log)
    for name in result.absent_fields:
        reader.say(f"--by: no call has a value for '{name}'. Use a field's name as the log spells it.")
    if as_json:
        figures = msgspec.to_builtins({**result.as_json(), "left_out": reader.lines})
        streams.write_text(json.dumps(figures, indent=2))
    else:
        streams.write_text(result.render(colour=wants_colour(sys.stdout.fileno())))
        if left_out := reader.left_out():
            reader.say(left_out)
    return int(reader.had_problems)


class _Logs:
    """Adds the calls in logs to a report, and tells the user of whatever else is in them."""

    def __init__(self, result: "Report", fields: list[str], since: float | None) -> None:
        from whystop.saved.log_lines import LineReader

        self.had_problems = False
        self.lines = {"bad": 0, "other": 0, "earlier": 0}  # those left out
        self._result = result
        self._line_reader = LineReader(fields)
        self._since = since
        self._show_progress = os.isatty(2)

    def read(self, log: str) -> None:
        from whystop.saved.log_files import BadFileError

        name = streams.name_of(log)
        try:
            self._read_lines(log, name)
        except BadFileError as error:
            self._complain(f"{name}: {error}")
        except OSError as error:
            self._complain(f"{name}: cannot read it: {error.strerror}")

    def left_out(self) -> str | None:
        from whystop.analysis.wording import counted

        parts = [
            self.lines["bad"] and counted(self.lines["bad"], "bad line"),
            self.lines["other"] and f"{counted(self.lines['other'], 'line')} with no record",
            self.lines["earlier"] and f"{counted(self.lines['earlier'], 'call')} from before --since",
        ]
        return f"left out {', '.join(part for part in parts if part)}." if any(parts) else None

    def say(self, message: str) -> None:
        streams.complain(message, over_progress=self._show_progress)

    def _read_lines(self, log: str, name: str) -> None:
        from whystop.saved.log_files import lines_of
        from whystop.saved.log_lines import BadLineError

        read, add, since = self._line_reader.read, self._result.add, self._since
        ours = bad = other = 0
        for number, line in enumerate(lines_of(streams.chunks_of(log, show_progress=self._show_progress)), 1):
            try:
                records = read(line)
            except BadLineError as error:
                self.lines["bad"] += 1
                if (bad := bad + 1) <= MAX_MESSAGES:
                    self._complain(f"{name}:{number}: {error}")
                continue
            if not records and line.strip():
                self.lines["other"] += 1
                other += 1
            for generation, values in records:
                ours += 1
                if since is None or generation.ended_at >= since:
                    add(generation, values, name, number)
                else:
                    self.lines["earlier"] += 1
        if other and not (ours or bad):
            self._complain(
                f"{name}: no line is a whystop record. Logs must be written with --log-format json, "
                "and `whystop explain` reads a provider's responses."
            )

    def _complain(self, message: str) -> None:
        self.had_problems = True
        self.say(message)
