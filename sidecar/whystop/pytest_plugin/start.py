"""Turns the plugin on."""

from pathlib import Path

import pytest

from whystop.config.errors import UserError
from whystop.config.settings import load_settings
from whystop.pytest_plugin.closing import Closing
from whystop.pytest_plugin.judge import Judge
from whystop.pytest_plugin.sidecar import Sidecar, leave_the_controller
from whystop.run.gate import Gate
from whystop.run.watcher import OWN_SETTINGS, Watcher


def start(config: pytest.Config) -> None:
    options = config.known_args_namespace
    leave_the_controller()
    try:
        gate = Gate(options.whystop_fail_on or (), options.whystop_min_calls, prefix="--whystop-")
        file = Path(options.whystop_config) if options.whystop_config else None
        settings = load_settings({"upstream": options.whystop_upstream, **OWN_SETTINGS}, file)
        watcher = Watcher(settings, watch=options.whystop_watch or (), no_watch=options.whystop_no_watch or ())
        sidecar = Sidecar(watcher)
    except UserError as error:
        raise pytest.UsageError(f"whystop: {error}") from None
    config.add_cleanup(sidecar.stop)
    judge = Judge(sidecar, gate)
    config.pluginmanager.register(judge, "whystop-judge")
    config.pluginmanager.register(Closing(watcher, judge, gate), "whystop-closing")
