"""Many generations as a table by model and reason, with what to do about those that need it."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from textwrap import fill

from whystop.record import Generation
from whystop.stops.guidance import guidance
from whystop.stops.vocabulary import SEVERITY, Detail, Reason, Stop, severity_of
from whystop.telemetry.terminal import fit, paint
from whystop.text import printable

MAX_MODELS = 40
_MAX_RAW_VALUES = 3  # shown in one row
_OTHER_MODELS = "(other models)"
_MODEL_WIDTH = 40
_REASON_WIDTH = 14
_RAW_WIDTH = 32
_TEXT_WIDTH = 100

_Ending = tuple[Reason, Detail | None]


@dataclass(slots=True)
class _Row:
    count: int = 0
    raw_values: list[str] = field(default_factory=list)  # one more than is shown, to know that there are more


class Summary:
    """Counts choices, so a call with several adds to several rows."""

    def __init__(self) -> None:
        self.calls = 0
        self._models: dict[str, dict[_Ending, _Row]] = {}
        self._stops: Counter[Stop] = Counter()  # each without its text from the wire
        self._unstreamed: set[Stop] = set()

    def count(self, matches: Callable[[Stop], bool]) -> int:
        return sum(count for stop, count in self._stops.items() if matches(stop))

    @property
    def reasons(self) -> Counter[Reason]:
        return Counter(stop.reason for stop in self._stops.elements())

    @property
    def details(self) -> Counter[str]:
        return Counter(stop.detail for stop in self._stops.elements() if stop.detail)

    def add(self, generation: Generation) -> None:
        self.calls += 1
        model = generation.model or "-"
        rows = self._models.get(model)
        if rows is None:
            rows = self._models.setdefault(model if len(self._models) < MAX_MODELS else _OTHER_MODELS, {})
        for stop in generation.stops:
            plain = Stop(stop.reason, None, stop.detail, stop.advice, error_kind=stop.error_kind)
            self._stops[plain] += 1
            if not generation.stream:
                self._unstreamed.add(plain)
            row = rows.get((stop.reason, stop.detail)) or rows.setdefault((stop.reason, stop.detail), _Row())
            row.count += 1
            raw = stop.raw_reason or stop.error_type
            if raw and raw not in row.raw_values and len(row.raw_values) <= _MAX_RAW_VALUES:
                row.raw_values.append(raw)

    def render(self, *, colour: bool) -> str:
        """The text has no final line break."""
        if not self.calls:
            return "No calls."
        return "\n\n".join(filter(None, (self._headline(), self._table(colour), self._guidance(colour))))

    def _headline(self) -> str:
        choices = self._stops.total()
        abnormal = self.count(lambda stop: stop.abnormal)
        calls = f"{self.calls:,} call{'s' * (self.calls != 1)}"
        if choices != self.calls:
            calls += f" with {choices:,} choices"
        return (
            f"{calls}, {abnormal:,} abnormal ({_share(abnormal, choices)})" if abnormal else f"{calls}, none abnormal"
        )

    def _table(self, colour: bool) -> str:
        model_width = min(_MODEL_WIDTH, max(len(printable(model)) for model in ("model", *self._models)))
        count_width = max(len("count"), len(f"{self._stops.total():,}"))

        reason_width = max(len(_name(*ending)) for rows in self._models.values() for ending in rows)
        reason_width = max(reason_width, _REASON_WIDTH)

        def line(model: str, reason: str, count: str, share: str, raw: str) -> str:
            return f"{fit(model, model_width)}  {reason}  {count:>{count_width}}  {share:>6}  {raw}".rstrip()

        lines = [line("model", f"  {'reason':<{reason_width}}", "count", "share", "raw value")]
        totals = {model: sum(row.count for row in rows.values()) for model, rows in self._models.items()}
        for model in sorted(totals, key=lambda model: (model == _OTHER_MODELS, -totals[model], model)):
            rows = {Stop(reason, None, detail): row for (reason, detail), row in self._models[model].items()}
            for stop in sorted(rows, key=severity_of, reverse=True):
                row = rows[stop]
                raw = [fit(value, _RAW_WIDTH).rstrip() for value in row.raw_values]
                if len(raw) > _MAX_RAW_VALUES:
                    raw[-1] = "…"
                label = f"{'!' if stop.abnormal else ' '} {_name(stop.reason, stop.detail):<{reason_width}}"
                label = paint(label, stop) if colour else label
                lines.append(line(model, label, f"{row.count:,}", _share(row.count, totals[model]), ", ".join(raw)))
        return "\n".join(lines)

    def _guidance(self, colour: bool) -> str:
        lines = []
        for stop, count in sorted(self._stops.items(), key=lambda item: (-SEVERITY[item[0].reason], -item[1])):
            if stop.abnormal:
                text = guidance(stop, stream=stop not in self._unstreamed)
                lines.append(f"{stop_name(stop, colour=colour)} ({count:,})")
                lines.append(fill(text, _TEXT_WIDTH, initial_indent="  ", subsequent_indent="  "))
        return "\n".join(lines)


def stop_name(stop: Stop, *, colour: bool) -> str:
    name = _name(stop.reason, stop.detail, stop.error_kind)
    return paint(name, stop) if colour else name


def _name(*words: str | None) -> str:
    return ", ".join(dict.fromkeys(word for word in words if word))


def _share(part: int, whole: int) -> str:
    """Rounding never makes a few look like none, nor most look like all."""
    text = f"{part / whole:.1%}"
    return "100%" if part == whole else {"0.0%": "<0.1%", "100.0%": ">99.9%"}.get(text, text)
