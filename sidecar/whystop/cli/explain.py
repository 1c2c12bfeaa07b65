import errno
import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import nullcontext
from functools import partial
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING

import click

from whystop.cli import options
from whystop.text import printable

if TYPE_CHECKING:
    from whystop.dialects.base import Dialect
    from whystop.observe.books import Tables
    from whystop.saved.findings import Call

CHUNK = 256 * 1024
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
    if not sys.stdout:
        raise click.ClickException("cannot write the output: standard output is closed")
    # Records that scroll by on the terminal are progress enough.
    show_progress = os.isatty(2) and not (as_json and sys.stdout.isatty())
    reader = _Files(forced, load_settings({}, config).tables if config else {}, show_progress)
    if as_json:
        from whystop.telemetry.logs import json_line

        _write(json_line(record_of(name, call)) + b"\n" for name, call in reader.calls(files))
    else:
        report = Report()
        for name, call in reader.calls(files):
            report.add(name, call)
        if text := report.render(colour=wants_colour(sys.stdout.fileno())):
            _write([f"{text}\n".encode(sys.stdout.encoding, "backslashreplace")])
    return 1 if reader.had_problems else 0


def _write(lines: Iterable[bytes]) -> None:
    try:
        # A buffer of our own, as PYTHONUNBUFFERED would cost a system call for each record.
        with open(sys.stdout.fileno(), "wb", closefd=False) as output:
            output.writelines(lines)
    except BrokenPipeError:
        raise  # the reader has seen enough, and click ends quietly
    except OSError as error:
        raise click.ClickException(f"cannot write the output: {error.strerror}") from None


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
            name = "stdin" if file == "-" else click.format_filename(file)
            problems = 0
            try:
                for finding in read_file(self._chunks(file, name), self._dialect, self._tables):
                    if isinstance(finding, Call):
                        yield name, finding
                    elif (problems := problems + 1) <= MAX_MESSAGES:
                        self._complain(name + finding.place, finding.cause)
            except OSError as error:
                self._complain(name, f"cannot read it: {error.strerror}")
            if problems > MAX_MESSAGES:
                self._complain(name, f"{problems - MAX_MESSAGES:,} more places could not be read")

    def _chunks(self, file: str, name: str) -> Iterator[bytes]:
        if file == "-" and not sys.stdin:
            raise OSError(errno.EBADF, "it is closed")
        with nullcontext(sys.stdin.buffer) if file == "-" else open(file, "rb") as source:
            size = os.fstat(source.fileno()).st_size  # 0 for a pipe
            first = source.read(CHUNK)
            if len(first) < CHUNK:
                yield first
                return
            chunks = chain([first], iter(partial(source.read, CHUNK), b""))
            length, hidden = -(-size // CHUNK) or None, not self._show_progress
            with click.progressbar(chunks, length, printable(name), hidden, file=sys.stderr, width=0) as bar:
                yield from bar

    def _complain(self, place: str, cause: str) -> None:
        self.had_problems = True
        erase_bar = "\r\x1b[K" if self._show_progress else ""
        click.echo(f"{erase_bar}whystop: {printable(f'{place}: {cause}')}", err=True)
