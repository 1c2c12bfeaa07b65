"""Many generations as a table by model and reason, with what to do about those that need it."""

from collections import Counter
from dataclasses import dataclass, field
from textwrap import fill

from whystop.record import Generation
from whystop.stops.vocabulary import ABNORMAL, SEVERITY, Reason, guidance
from whystop.telemetry.terminal import fit, paint
from whystop.text import printable

MAX_MODELS = 40
_MAX_RAW_VALUES = 3  # shown in one row
_OTHER_MODELS = "(other models)"
_MODEL_WIDTH = 40
_RAW_WIDTH = 32
_TEXT_WIDTH = 100


@dataclass(slots=True)
class _Row:
    count: int = 0
    raw_values: list[str] = field(default_factory=list)  # one more than is shown, to know that there are more


class Summary:
    """Counts choices, so a call with several adds to several rows."""

    def __init__(self) -> None:
        self.calls = 0
        self._models: dict[str, dict[Reason, _Row]] = {}
        self._stops: Counter[tuple[Reason, str | None]] = Counter()

    @property
    def reasons(self) -> Counter[Reason]:
        reasons: Counter[Reason] = Counter()
        for (reason, _), count in self._stops.items():
            reasons[reason] += count
        return reasons

    @property
    def details(self) -> Counter[str]:
        details: Counter[str] = Counter()
        for (_, detail), count in self._stops.items():
            if detail:
                details[detail] += count
        return details

    def add(self, generation: Generation) -> None:
        self.calls += 1
        model = generation.model or "-"
        rows = self._models.get(model)
        if rows is None:
            rows = self._models.setdefault(model if len(self._models) < MAX_MODELS else _OTHER_MODELS, {})
        for stop in generation.stops:
            self._stops[stop.reason, stop.detail] += 1
            row = rows.get(stop.reason) or rows.setdefault(stop.reason, _Row())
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
        abnormal = sum(count for (reason, _), count in self._stops.items() if reason in ABNORMAL)
        calls = f"{self.calls:,} call{'s' * (self.calls != 1)}"
        if choices != self.calls:
            calls += f" with {choices:,} choices"
        return (
            f"{calls}, {abnormal:,} abnormal ({_share(abnormal, choices)})" if abnormal else f"{calls}, none abnormal"
        )

    def _table(self, colour: bool) -> str:
        model_width = min(_MODEL_WIDTH, max(len(printable(model)) for model in ("model", *self._models)))
        count_width = max(len("count"), len(f"{self._stops.total():,}"))

        def line(model: str, reason: str, count: str, share: str, raw: str) -> str:
            return f"{fit(model, model_width)}  {reason}  {count:>{count_width}}  {share:>6}  {raw}".rstrip()

        lines = [line("model", f"  {'reason':<14}", "count", "share", "raw value")]
        totals = {model: sum(row.count for row in rows.values()) for model, rows in self._models.items()}
        for model in sorted(totals, key=lambda model: (model == _OTHER_MODELS, -totals[model], model)):
            for reason, row in sorted(self._models[model].items(), key=lambda item: -SEVERITY[item[0]]):
                raw = [fit(value, _RAW_WIDTH).rstrip() for value in row.raw_values]
                raw[_MAX_RAW_VALUES:] = ["…"] * (len(raw) > _MAX_RAW_VALUES)
                label = f"{'!' if reason in ABNORMAL else ' '} {reason:<14}"
                label = paint(label, reason) if colour else label
                lines.append(line(model, label, f"{row.count:,}", _share(row.count, totals[model]), ", ".join(raw)))
        return "\n".join(lines)

    def _guidance(self, colour: bool) -> str:
        lines = []
        for (reason, detail), count in sorted(self._stops.items(), key=lambda item: (-SEVERITY[item[0][0]], -item[1])):
            if needs_attention(reason, detail):
                lines.append(f"{stop_name(reason, detail, colour=colour)} ({count:,})")
                lines.append(fill(guidance(reason, detail), _TEXT_WIDTH, initial_indent="  ", subsequent_indent="  "))
        return "\n".join(lines)


def needs_attention(reason: Reason, detail: str | None) -> bool:
    """A normal stop has a detail only when something about it is suspect."""
    return reason in ABNORMAL or detail is not None


def stop_name(reason: Reason, detail: str | None, *, colour: bool) -> str:
    name = f"{reason}, {detail}" if detail else reason
    return paint(name, reason) if colour else name


def _share(part: int, whole: int) -> str:
    """Rounding never makes a few look like none, nor most look like all."""
    text = f"{part / whole:.1%}"
    return "100%" if part == whole else {"0.0%": "<0.1%", "100.0%": ">99.9%"}.get(text, text)
