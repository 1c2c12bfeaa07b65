"""The pytest plugin. Every pytest start-up loads this module, so it imports the rest only when an option asks for it.

`Sidecar` watches this process as `whystop run` does. `Judge` fails the tests whose calls ended badly, and `Closing`
sums up, also for xdist's workers.
"""

from collections.abc import Sequence
from typing import Any

import pytest


def pytest_addoption(parser: pytest.Parser) -> None:
    option = parser.getgroup("whystop", "why LLM calls stopped").addoption
    option("--whystop", action="store_true", help="Watch the tests' LLM calls and report why they stopped.")
    option(
        "--whystop-fail-on",
        metavar="NAME,...",
        action="append",
        help="Watch, and fail a test whose call stops like this: abnormal, truncated, or any reason or detail.",
    )
    option(
        "--whystop-min-calls",
        metavar="N",
        type=int,
        help="Watch, and fail the run if fewer calls come through. With --whystop-fail-on it is 1 unless given.",
    )
    option("--whystop-watch", metavar="HOST,...", action="append", help="Also read the calls to these hosts.")
    option("--whystop-no-watch", metavar="HOST,...", action="append", help="Never read these hosts' traffic.")
    option("--whystop-upstream", metavar="URL", help="Send the calls to this server, such as whystop's mock.")
    option("--whystop-config", metavar="FILE", help="whystop's configuration file.")


@pytest.hookimpl(tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> None:
    """Clients read the proxy variables when they are made, which a conftest file may do as it loads."""
    options = early_config.known_args_namespace
    if options.whystop or options.whystop_fail_on or options.whystop_min_calls is not None:
        from whystop.pytest_plugin.start import start

        start(early_config)


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "whystop(allow=[NAME, ...]): this test's LLM calls may stop in these ways.")


@pytest.fixture
def whystop_calls(request: pytest.FixtureRequest) -> Sequence[dict[str, Any]]:
    """The records of this test's LLM calls so far, with the fields of whystop's log."""
    judge = request.config.pluginmanager.get_plugin("whystop-judge")
    if judge is None:
        pytest.fail("whystop_calls needs the option --whystop or --whystop-fail-on.", pytrace=False)
    calls: Sequence[dict[str, Any]] = judge.calls
    return calls
