import os
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import click

from whystop.cli import options, streams

if TYPE_CHECKING:
    from whystop.dialects.base import Dialect
    from whystop.observe.books import Tables
    from whystop.saved.findings import Call

MAX_MESSAGES = 100  # for one file


@click.command()
@click.argument("files", metavar="FILE...", nargs=-1, required=True)
@click.option("--json", "as_json", is_flag=True, help="Print one record a line, with the log's field names.")
@click.option("--dialect", metavar="NAME", help="Read as this API, such as openai_chat.  [default: from the content]")
@options.config
def explain(files: tuple[str, ...], as_json: bool, dialect: str | None, config: Path | None) -> int:
    """Say why saved responses stopped, and what to do.

    Each FILE is a JSON body, a captured stream, the output of curl -i, a HAR file, a VCR cassette, a pasted
    exception, a batch result file or JSON lines of responses; - is standard input.
    The exit status is 1 if something could not be read.

    \b
    Example:
      whystop explain response.json
      whystop explain --json batch_output.jsonl | jq 'select(.reason == "max_tokens") | .custom_id'
    """
    from whystop.config.settings import load_settings
    from whystop.saved.report import Report, record_of
    from whystop.saved.response import dialect_named
    from whystop.telemetry.terminal import wants_colour

    try:
        forced = dialect_named(dialect)
    except ValueError as error:
        raise click.UsageError(f"--dialect: {error}") from None
    streams.require_output()
    # Records that scroll by on the terminal are progress enough.
    show_progress = os.isatty(2) and not (as_json and sys.stdout.isatty())
    reader = _Files(forced, load_settings({}, config).tables if config else {}, show_progress)
    if as_json:
        from whystop.telemetry.logs import json_line

        streams.write(json_line(record_of(name, call)) + b"\n" for name, call in reader.calls(files))
    else:
        report = Report()
        for name, call in reader.calls(files):
            report.add(name, call)
        if text := report.render(colour=wants_colour(sys.stdout.fileno())):
            streams.write_text(text)
    return 1 if reader.had_problems else 0


class _Files:
    """Gives the calls in files, and tells the user of whatever else is in them."""

    def __init__(self, dialect: "Dialect | None", tables: "Tables", show_progress: bool) -> None:
        self.had_problems = False
        self._dialect = dialect
        self._tables = tables
        self._show_progress = show_progress

    def calls(self, files: tuple[str, ...]) -> Iterator[tuple[str, "Call"]]:
        from whystop.saved.files import read_file
        from whystop.saved.findings import Call

        for file in files:
            name = streams.name_of(file)
            problems = 0
            try:
                chunks = streams.chunks_of(file, show_progress=self._show_progress)
                for finding in read_file(chunks, self._dialect, self._tables):
                    if isinstance(finding, Call):
                        yield name, finding
                    elif (problems := problems + 1) <= MAX_MESSAGES:
                        self._complain(name + finding.place, finding.cause)
            except OSError as error:
                self._complain(name, f"cannot read it: {error.strerror}")
            if problems > MAX_MESSAGES:
                self._complain(name, f"{problems - MAX_MESSAGES:,} more places could not be read")

    def _complain(self, place: str, cause: str) -> None:
        self.had_problems = True
        streams.complain(f"{place}: {cause}", over_progress=self._show_progress)
