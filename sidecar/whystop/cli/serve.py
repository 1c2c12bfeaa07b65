from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from whystop.cli import options
from whystop.cli.options import setting
from whystop.version import __version__

if TYPE_CHECKING:
    from whystop.app import Running
    from whystop.config.settings import Settings
    from whystop.telemetry.diagnostics import Diagnostics


@click.command()
@options.upstreams
@options.listeners
@options.config
@options.labels
@options.log_format
@setting("--tls-cert", "FILE", "Serve the proxy over TLS with this PEM certificate.")
@setting("--tls-key", "FILE", "The key of that certificate.")
@setting("--connect-timeout", "SECONDS", "For connecting to an upstream.", type=float)
@setting("--idle-timeout", "SECONDS", "End a call on which nothing moves for this long.", type=float)
@setting("--shutdown-grace", "SECONDS", "Time for calls to finish after SIGTERM.", type=float)
@setting("--final-scrape", "SECONDS", "Then wait this long for one last scrape.", type=float)
@click.option("--check", is_flag=True, help="Check the settings and exit, without opening a port.")
def serve(config: Path | None, check: bool, **given: Any) -> None:
    """Relay LLM traffic and record why each call stopped.

    With no --upstream or --route, built-in routes serve the well-known providers at /openai, /anthropic, /gemini and
    so on. Each option is also read from a variable, such as WHYSTOP_ADMIN_LISTEN.

    \b
    Examples:
      whystop serve
      whystop serve --upstream http://127.0.0.1:8080
      whystop serve --route azure=https://NAME.openai.azure.com --label-header team=x-team
    """
    from whystop import process
    from whystop.app import sidecar
    from whystop.config.settings import load_settings
    from whystop.proxy.port import check_settings

    settings = load_settings(given, config)
    if check:
        check_settings(settings)
        click.echo("whystop: the settings are valid.", err=True)
        return

    async def main(diagnostics: "Diagnostics") -> None:
        stop = process.stop_on_signal()
        async with sidecar(settings) as urls:
            diagnostics.say(_welcome(settings, urls))
            await stop.wait()
            diagnostics.say("whystop: finishing the calls in flight. Signal again to exit at once.")

    process.run(main)


def _welcome(settings: "Settings", urls: "Running") -> str:
    from whystop.config.routes import base_urls

    rows = [
        (f"export {variable}={url}" if variable else url, route.display_url)
        for route, variable, url in base_urls(settings.routes, urls.proxy)
    ]
    width = max(len(left) for left, _ in rows)
    return "\n".join(
        [
            f"whystop {__version__} is listening on {urls.proxy}. Give your application one of these base URLs:",
            *(f"  {left:<{width}}  # {upstream}" for left, upstream in rows),
            f"Live page: {urls.admin}/   Metrics: {urls.admin}/metrics",
        ]
    )
