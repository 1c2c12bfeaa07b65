from pathlib import Path
from typing import Any

import click

from whystop.cli import options


@click.command(context_settings={"allow_interspersed_args": False}, options_metavar="[OPTIONS] --")
@click.option(
    "--fail-on",
    metavar="NAME,...",
    multiple=True,
    help="Exit with status 1 if a call stops like this: abnormal, truncated, or any reason or detail.",
)
@click.option(
    "--min-calls",
    metavar="N",
    type=click.IntRange(min=0),
    help="Exit with status 1 if fewer calls come through. With --fail-on it is 1 unless given.",
)
@click.option(
    "--inject",
    metavar="ENDING@N,...",
    multiple=True,
    help="Have the mock answer call N, or calls N-M, with this ending. The other calls go through.",
)
@click.option("--report", metavar="FILE", help="Keep every record in this file, as JSON lines. - is stdout.")
@click.option("--watch", metavar="HOST,...", multiple=True, help="Also read the calls to these hosts.")
@click.option("--no-watch", metavar="HOST,...", multiple=True, help="Never read these hosts' traffic.")
@click.option("--base-urls", is_flag=True, help="Set base URL variables, for a client that cannot use a proxy.")
@options.upstreams
@options.config
@options.labels
@click.argument("command", nargs=-1, required=True, type=click.UNPROCESSED)
def run(
    command: tuple[str, ...],
    fail_on: tuple[str, ...],
    min_calls: int | None,
    inject: tuple[str, ...],
    report: str | None,
    watch: tuple[str, ...],
    no_watch: tuple[str, ...],
    base_urls: bool,
    config: Path | None,
    **given: Any,
) -> int:
    """Run a command and report why its LLM calls stopped.

    whystop becomes the command's HTTP(S) proxy. It reads the calls to the providers' hosts, with a certificate that
    only this command trusts, and tunnels the rest. The summary goes to stderr. If the command fails, its status is
    ours.

    \b
    Examples:
      whystop run -- python app.py
      whystop run --fail-on abnormal --report calls.jsonl -- pytest
      whystop run --inject truncated@3 -- python agent.py
      whystop run --watch llm.example.com -- node app.js
    """
    from whystop.config.settings import load_settings
    from whystop.run.gate import Gate
    from whystop.run.main import run_command
    from whystop.run.watcher import OWN_SETTINGS, Watcher

    gate = Gate(fail_on, min_calls)
    settings = load_settings({**given, **OWN_SETTINGS}, config)
    watcher = Watcher(settings, watch=watch, no_watch=no_watch, base_urls=base_urls, inject=inject)
    return run_command(command, watcher, gate, report)
