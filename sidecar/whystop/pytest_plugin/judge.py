"""Gives each test its calls, and fails it if one of them ended badly."""

import json
from collections.abc import Callable, Generator, Sequence
from typing import Any

import msgspec
import pytest
from msgspec.structs import replace

from whystop.analysis.wording import stop_name
from whystop.config.errors import UserError
from whystop.pytest_plugin.sidecar import Sidecar
from whystop.record import Generation
from whystop.run.gate import Gate, NamedStops
from whystop.stops.guidance import guidance
from whystop.stops.vocabulary import Stop, severity_of
from whystop.telemetry.logs import json_line, log_fields
from whystop.text import printable

_MOST_DESCRIBED = 10
_TOLD_FIELDS = ("model", "raw_reason", "error_type", "max_tokens", "input_tokens", "output_tokens", "session_id")


def packed(calls: list[Generation]) -> str:
    """As text, which xdist can send. Other plugins save whole reports, and a base path may hold a token."""
    return msgspec.json.encode([replace(call, origin=replace(call.origin, base_path="")) for call in calls]).decode()


def unpacked(text: str) -> list[Generation]:
    return msgspec.json.decode(text, type=list[Generation])


class _Calls(Sequence[dict[str, Any]]):
    """Catches up whenever it is read."""

    def __init__(self, read: Callable[[], list[Generation]]) -> None:
        self._read = read

    def __getitem__(self, index: Any) -> Any:
        return self._records()[index]

    def __iter__(self) -> Any:
        return iter(self._records())

    def __len__(self) -> int:
        return len(self._read())

    def __eq__(self, other: object) -> bool:
        return self._records() == other

    def __repr__(self) -> str:
        return repr(self._records())

    def _records(self) -> list[dict[str, Any]]:
        return [json.loads(json_line(log_fields(call))) for call in self._read()]


class Judge:
    def __init__(self, sidecar: Sidecar, gate: Gate) -> None:
        self.calls = _Calls(self._caught_up)
        self._sidecar = sidecar
        self._gate = gate
        self._of_the_test: list[Generation] = []
        self._judged = 0  # of those
        self._strays: list[Generation] = []

    def strays(self) -> list[Generation]:
        """The calls that were made outside any test, such as on import."""
        self._strays += self._sidecar.take()
        return self._strays

    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> None:
        for item in items:
            _allowance_of(item)  # a mistake shows before any call is paid for

    def pytest_runtest_logstart(self) -> None:
        self.strays()
        self._of_the_test, self._judged = [], 0

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport(self, item: pytest.Item) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        if self._sidecar.is_out_of_reach:  # the first process finds these calls, outside any test
            return report
        if report.when == "setup" and report.passed:  # its fixtures' calls count as the test's
            return report
        calls = self._caught_up()[self._judged :]
        if not calls:
            return report
        numbered = list(enumerate(calls, self._judged + 1))
        self._judged += len(calls)
        report.whystop_calls = packed(calls)  # type: ignore[attr-defined]
        allowance = _allowance_of(item)

        def offends(stop: Stop) -> bool:
            return self._gate.matches(stop) and not allowance.matches(stop)

        if report.failed:
            _add_to_failure(report, _described(numbered, lambda stop: stop.abnormal or offends(stop)))
        elif report.passed and (offences := _described(numbered, offends)):
            report.outcome, report.longrepr = "failed", offences
            vars(report).pop("wasxfail", None)
        return report

    def _caught_up(self) -> list[Generation]:
        if self._sidecar.is_out_of_reach:
            pytest.fail("whystop_calls cannot be read in a forked process.", pytrace=False)
        self._of_the_test += self._sidecar.take()
        return self._of_the_test


def _allowance_of(item: pytest.Item) -> NamedStops:
    names: list[str] = []
    try:
        for marker in item.iter_markers("whystop"):
            if marker.args or marker.kwargs.keys() != {"allow"}:
                raise UserError('write the marker as whystop(allow=["max_tokens"])')
            allow = marker.kwargs["allow"]
            names += map(str, allow if isinstance(allow, list | tuple | set | frozenset) else [allow])
        return NamedStops(names, "allow")
    except UserError as error:
        raise pytest.UsageError(f"whystop: {item.nodeid}: {error}") from None


def _add_to_failure(report: pytest.TestReport, text: str) -> None:
    """In the failure itself, since JUnit leaves a report's other sections out."""
    if text and (add_section := getattr(report.longrepr, "addsection", None)):
        add_section("whystop", text)
    elif text:
        report.longrepr = f"{report.longreprtext}\n{text}"


def _described(calls: list[tuple[int, Generation]], matches: Callable[[Stop], bool]) -> str:
    found = [(number, call, stops) for number, call in calls if (stops := [*filter(matches, call.stops)])]
    lines = []
    for number, call, stops in found[:_MOST_DESCRIBED]:
        stop, fields = max(stops, key=severity_of), call.fields()
        facts = {name: fields.get(name) for name in _TOLD_FIELDS} | {"raw_reason": stop.raw_reason}
        facts["id"] = call.request_id or call.response_id
        lines += [
            f"LLM call {number} of this test stopped with {stop_name(stop, colour=False)}.",
            f"  {guidance(stop, stream=call.stream)}",
            "  " + printable(" ".join(f"{name}={value}" for name, value in facts.items() if value is not None)),
        ]
    if len(found) > _MOST_DESCRIBED:
        lines.append(f"{len(found) - _MOST_DESCRIBED:,} more calls are not shown.")
    return "\n".join(lines)
