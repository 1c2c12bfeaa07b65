from typing import TYPE_CHECKING

import click

from whystop.config.address import Address
from whystop.mock.endings import ENDINGS

if TYPE_CHECKING:
    from whystop.telemetry.diagnostics import Diagnostics

DEFAULT_ADDRESS = "127.0.0.1:8485"
DEFAULT_PACE = 0.02


@click.command()
@click.option("--listen", metavar="HOST:PORT", default=DEFAULT_ADDRESS, show_default=True, help="The mock's address.")
@click.option(
    "--pace",
    metavar="SECONDS",
    type=click.FloatRange(0, 3600),
    default=DEFAULT_PACE,
    show_default=True,
    help="The pause between streamed events.",
)
@click.option(
    "--ending",
    metavar="NAME",
    type=click.Choice(list(ENDINGS)),
    default="normal",
    show_default=True,
    help="The ending of calls that ask for none.",
)
def mock(listen: str, pace: float, ending: str) -> None:
    """Run a fake provider that ends any way you ask.

    It speaks every API that whystop reads and needs no key. Choose the ending with the model name, such as
    mock-truncated, mock-refused, mock-filtered, mock-tool-call, mock-error or mock-cut, with the header
    x-mock-ending or with --ending. Answers follow the request's JSON schema and call the tools that it offers.

    \b
    Example:
      whystop mock &
      curl http://127.0.0.1:8485/v1/chat/completions -d '{"model": "mock-truncated"}'
    """
    from whystop import process
    from whystop.mock.server import make_app, running

    address = Address.parse(listen, "--listen")

    async def main(diagnostics: "Diagnostics") -> None:
        stop = process.stop_on_signal()
        async with running(make_app(pace, ending), address, "--listen") as url:
            diagnostics.say(f"whystop's mock provider is listening on {url}. Try the model mock-truncated.")
            await stop.wait()

    process.run(main)
