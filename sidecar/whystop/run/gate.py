"""What makes a run fail, apart from its command."""

from collections.abc import Callable, Iterable

from whystop.analysis.summary import Summary
from whystop.analysis.wording import counted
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
    def __init__(self, fail_on: Iterable[str] = (), min_calls: int | None = None, *, prefix: str = "--") -> None:
        """Each of `fail_on` is one of NAMES, or several with commas between. Raises UserError.

        `prefix` begins the options' names.
        """
        self._prefix = prefix
        self._stops = NamedStops(fail_on, f"{prefix}fail-on")
        self.matches = self._stops.matches
        # A gate that saw nothing has checked nothing.
        self._min_calls = int(bool(self._stops.tests)) if min_calls is None else min_calls

    def failures(self, summary: Summary) -> list[str]:
        counts = {name: summary.count(test) for name, test in self._stops.tests.items()}
        seen = ", ".join(f"{name} ({count:,})" for name, count in counts.items() if count)
        return [*([f"{self._prefix}fail-on saw {seen}."] if seen else []), *self.shortfall(summary)]

    def shortfall(self, summary: Summary) -> list[str]:
        if summary.calls >= self._min_calls:
            return []
        calls = counted(summary.calls, "call")
        return [f"{calls} came through, and {self._prefix}min-calls is {self._min_calls:,}."]


class NamedStops:
    def __init__(self, names: Iterable[str], option: str) -> None:
        self.tests = {name.strip(): _test_for(name.strip()) for listed in names for name in listed.split(",")}
        for name in self.tests:
            require_one_of(name, NAMES, f"{option}: unknown name")

    def matches(self, stop: Stop) -> bool:
        return any(test(stop) for test in self.tests.values())


def _test_for(name: str) -> Callable[[Stop], bool]:
    return _TESTS.get(name) or (lambda stop: name in (stop.reason, stop.detail))
