"""The `whystop` command. Each subcommand imports its machinery when it runs, so that help answers at once."""

import sys

import click

from whystop.cli import demo, explain, mock, report, run, serve
from whystop.config.errors import UserError
from whystop.text import printable
from whystop.version import __version__


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(__version__, prog_name="whystop")
def whystop() -> None:
    """Find out why each LLM call stopped.

    \b
    Example:
      whystop demo
    """


for command in (serve.serve, demo.demo, mock.mock, run.run, explain.explain, report.report):
    whystop.add_command(command)


def main() -> None:
    # Wherever rich is installed, structlog loads its 3 MB, which we never use.
    sys.modules.setdefault("rich", None)  # type: ignore[arg-type]  # None makes its import fail
    try:
        sys.exit(whystop.main(prog_name="whystop", standalone_mode=False))
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
        sys.exit(error.exit_code)
    except click.ClickException as error:
        _fail(error.format_message(), error.exit_code)
    except UserError as error:
        _fail(str(error), 2)
    except click.Abort:
        sys.exit(130)


def _fail(message: str, status: int) -> None:
    click.echo(f"whystop: {printable(message)}", err=True)
    sys.exit(status)
