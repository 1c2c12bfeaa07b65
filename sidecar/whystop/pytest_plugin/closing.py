"""Sums up a session's calls. Under xdist the workers send theirs, and the controller speaks."""

from typing import Any

import pytest

from whystop.analysis.summary import Summary
from whystop.analysis.suspects import Suspects
from whystop.pytest_plugin.judge import Judge, packed, unpacked
from whystop.record import Generation
from whystop.run.gate import Gate
from whystop.run.step_summary import add_to_step_summary
from whystop.run.watcher import Watcher

_NO_TEST = "(outside any test)"
_NO_CALL = "no LLM call came through. If the model is on a host that whystop does not know, add --whystop-watch=HOST."


class Closing:
    def __init__(self, watcher: Watcher, judge: Judge, gate: Gate) -> None:
        self._watcher = watcher
        self._judge = judge
        self._gate = gate
        self._summary = Summary()
        self._suspects = Suspects(lambda stop: stop.abnormal or gate.matches(stop))
        self._strays: list[Generation] = []
        self._notes: list[str] = []
        self._tests_ran = False

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        self._tests_ran = True
        self._add(unpacked(getattr(report, "whystop_calls", "[]")), report.nodeid)

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: Any) -> None:
        strays, warnings = getattr(node, "workeroutput", {}).get("whystop", ("[]", []))  # a crashed worker has none
        self._strays += unpacked(strays)
        self._notes += warnings

    @pytest.hookimpl(trylast=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        self._strays += self._judge.strays()
        self._notes += self._watcher.warnings
        if (to_the_controller := getattr(session.config, "workeroutput", None)) is not None:
            to_the_controller["whystop"] = packed(self._strays), self._notes
            return
        self._add(self._strays, _NO_TEST)
        failures = self._gate.shortfall(self._summary) if self._tests_ran else []
        if any(self._gate.matches(stop) for call in self._strays for stop in call.stops):
            failures.append("--whystop-fail-on saw a call that was made outside any test.")
        if failures and session.exitstatus == pytest.ExitCode.OK:
            session.exitstatus = pytest.ExitCode.TESTS_FAILED
        self._notes = [*dict.fromkeys(self._notes), *(f"failed: {failure}" for failure in failures)]
        if self._tests_ran:
            self._notes += add_to_step_summary(self._summary, self._suspects, self._notes)

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        if self._tests_ran or self._summary.calls:
            colour = terminalreporter.hasmarkup
            terminalreporter.section("whystop")
            summary = self._summary.render(colour=colour) if self._summary.calls else _NO_CALL
            parts = summary, self._suspects.render(colour=colour), "\n".join(self._notes)
            terminalreporter.write_line("\n\n".join(filter(None, parts)))

    def _add(self, calls: list[Generation], place: str) -> None:
        for call in calls:
            self._summary.add(call)
            self._suspects.add(call, place)
