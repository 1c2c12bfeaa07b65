"""What makes a run fail, apart from its command."""

from collections.abc import Callable, Iterable

from whystop.analysis.summary import Summary
from whystop.config.errors import require_one_of
from whystop.stops.vocabulary import Detail, Reason, Stop

_TESTS: dict[str, Callable[[Stop], bool]] = {
    "abnormal": lambda stop: stop.abnormal,
    "truncated": lambda stop: stop.truncated,
    # The provider called it a normal end, but it is the same fault.
    Reason.MAX_TOKENS: lambda stop: stop.reason is Reason.MAX_TOKENS or stop.detail is Detail.AT_LIMIT,
}
NAMES = tuple(dict.fromkeys(map(str, ("abnormal", "truncated", *Reason, *Detail))))


class Gate:
    def __init__(self, fail_on: Iterable[str] = (), min_calls: int | None = None) -> None:
        """Each of `fail_on` is one of NAMES, or several with commas between. Raises UserError."""
        self._names = list(dict.fromkeys(name.strip() for names in fail_on for name in names.split(",")))
        for name in self._names:
            require_one_of(name, NAMES, "--fail-on: unknown name")
        # A gate that saw nothing has checked nothing.
        self._min_calls = int(bool(self._names)) if min_calls is None else min_calls

    def failures(self, summary: Summary) -> list[str]:
        counts = {name: summary.count(_test_for(name)) for name in self._names}
        failures = []
        if seen := [f"{name} ({count:,})" for name, count in counts.items() if count]:
            failures.append(f"--fail-on saw {', '.join(seen)}.")
        if summary.calls < self._min_calls:
            calls = f"{summary.calls:,} call{'s' * (summary.calls != 1)}"
            failures.append(f"{calls} came through, and --min-calls is {self._min_calls:,}.")
        return failures


def _test_for(name: str) -> Callable[[Stop], bool]:
    return _TESTS.get(name) or (lambda stop: name in (stop.reason, stop.detail))
