from pathlib import Path
from typing import Any

import click

from whystop.cli import options

# The sidecar is the command's alone, whatever a file that is shared with `serve` says.
_OWN_SETTINGS = {
    "listen": "127.0.0.1:0",
    "admin_listen": "127.0.0.1:0",
    "tls_cert": "",
    "tls_key": "",
    "shutdown_grace": 2,
    "final_scrape": 0,
}
# These can hide a truncation behind a normal reason.
_DETAILS = ("at_limit", "bad_arguments", "no_output")


def _reasons(context: click.Context, option: click.Parameter, values: tuple[str, ...]) -> list[str]:
    from whystop.stops.vocabulary import Reason

    choice = click.Choice([*map(str, Reason), *_DETAILS])
    given = {choice.convert(word.strip(), option, context) for value in values for word in value.split(",")}
    return [name for name in choice.choices if name in given]


@click.command(context_settings={"allow_interspersed_args": False}, options_metavar="[OPTIONS] --")
@click.option(
    "--fail-on",
    metavar="REASON,...",
    multiple=True,
    callback=_reasons,
    help=f"Exit with status 1 if a call stops for one of these reasons. Also takes the details {', '.join(_DETAILS)}.",
)
@click.option("--report", metavar="FILE", help="Keep every record in this file, as JSON lines. - is stdout.")
@options.upstreams
@options.config
@options.labels
@click.argument("command", nargs=-1, required=True, type=click.UNPROCESSED)
def run(command: tuple[str, ...], fail_on: list[str], report: str | None, config: Path | None, **given: Any) -> int:
    """Run a command and report why its LLM calls stopped.

    Starts a sidecar on free ports and sets OPENAI_BASE_URL, ANTHROPIC_BASE_URL and the other SDKs' variables for the
    command. A value that is already set becomes that route's upstream. The summary goes to stderr. If the command
    fails, its status is ours.

    \b
    Examples:
      whystop run -- python app.py
      whystop run --fail-on max_tokens,cut_off --report calls.jsonl -- pytest
    """
    from whystop.config.settings import load_settings
    from whystop.run.gate import run_gated

    return run_gated(command, load_settings({**given, **_OWN_SETTINGS}, config), fail_on, report)
