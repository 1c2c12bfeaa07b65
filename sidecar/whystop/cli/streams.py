"""Input and output for the commands that read files."""

import errno
import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import nullcontext
from functools import partial
from itertools import chain

import click

from whystop.text import printable

CHUNK = 256 * 1024


def name_of(file: str) -> str:
    return "stdin" if file == "-" else click.format_filename(file)


def chunks_of(file: str, *, show_progress: bool) -> Iterator[bytes]:
    if file == "-" and not sys.stdin:
        raise OSError(errno.EBADF, "it is closed")
    with nullcontext(sys.stdin.buffer) if file == "-" else open(file, "rb") as source:
        size = os.fstat(source.fileno()).st_size  # 0 for a pipe
        first = source.read(CHUNK)
        if len(first) < CHUNK:
            yield first
            return
        chunks = chain([first], iter(partial(source.read, CHUNK), b""))
        length, label = -(-size // CHUNK) or None, printable(name_of(file))
        with click.progressbar(chunks, length, label, not show_progress, file=sys.stderr, width=0) as bar:
            yield from bar


def complain(message: str, *, over_progress: bool) -> None:
    erase_bar = "\r\x1b[K" if over_progress else ""
    click.echo(f"{erase_bar}whystop: {printable(message)}", err=True)


def require_output() -> None:
    if not sys.stdout:
        raise click.ClickException("cannot write the output: standard output is closed")


def write(lines: Iterable[bytes]) -> None:
    try:
        # A buffer of our own, as PYTHONUNBUFFERED would cost a system call for each record.
        with open(sys.stdout.fileno(), "wb", closefd=False) as output:
            output.writelines(lines)
    except BrokenPipeError:
        raise  # the reader has seen enough, and click ends quietly
    except OSError as error:
        raise click.ClickException(f"cannot write the output: {error.strerror}") from None


def write_text(text: str) -> None:
    write([f"{text}\n".encode(sys.stdout.encoding, "backslashreplace")])
