import os
from typing import TYPE_CHECKING, Any

import click

from whystop.cli import options
from whystop.cli.mock import DEFAULT_ADDRESS, DEFAULT_PACE
from whystop.config.address import Address

if TYPE_CHECKING:
    from whystop.telemetry.diagnostics import Diagnostics

_PROVIDERS = ("openai", "anthropic", "gemini", "bedrock", "cohere", "ollama")
_WELCOME = """\
whystop demo: made-up calls to a mock provider, through a real sidecar. Ctrl-C stops it.
  Live page  {admin}/
  Metrics    {admin}/metrics
  Your turn  curl {proxy}/openai/v1/chat/completions -d '{{"model": "mock-truncated"}}'
"""


@click.command()
@options.listeners
@options.setting("--mock-listen", "HOST:PORT", "The mock's address.", default=DEFAULT_ADDRESS, show_default=True)
@options.log_format
def demo(mock_listen: str, **given: Any) -> None:
    """Watch every kind of ending, with no key.

    Starts the mock provider and a sidecar, and sends varied traffic through them until interrupted.

    \b
    Example:
      whystop demo
    """
    import asyncio

    from whystop import process
    from whystop.app import sidecar
    from whystop.config.settings import load_settings
    from whystop.mock.server import make_app, running
    from whystop.mock.traffic import send_traffic

    mock_address = Address.parse(mock_listen, "--mock-listen")

    async def main(diagnostics: "Diagnostics") -> None:
        stop = process.stop_on_signal()
        async with running(make_app(DEFAULT_PACE), mock_address, "--mock-listen") as mock_url:
            own = {"routes": dict.fromkeys(_PROVIDERS, mock_url), "label_headers": {"team": "x-team"}}
            async with sidecar(load_settings({**given, **own, "shutdown_grace": 1})) as urls:
                diagnostics.say(_WELCOME.format(admin=urls.admin, proxy=urls.proxy))
                traffic = asyncio.create_task(send_traffic({name: f"{urls.proxy}/{name}" for name in _PROVIDERS}))
                await stop.wait()
                traffic.cancel()
                await asyncio.wait([traffic])

    os.environ["no_proxy"] = "*"  # the mock is on this machine
    process.run(main)
