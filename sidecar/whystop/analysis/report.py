"""What `whystop report` says of many logged calls, for a person and as JSON."""

from collections.abc import Sequence
from datetime import UTC, datetime
from math import inf
from typing import Any

from whystop.analysis.endings import REASON_HEADING, paragraph, reason_rows, remedies_text
from whystop.analysis.lengths import ENOUGH_ANSWERS, Percentiles
from whystop.analysis.suspects import Suspects
from whystop.analysis.tally import Groups, Tally
from whystop.analysis.wording import columns, counted, dollars, headline, share
from whystop.record import Generation
from whystop.telemetry.terminal import fit

MAX_GROUPS = 10_000
MAX_ROWS = 40

_VALUE_WIDTH = 44
_FIGURES = ("calls", "truncated", "abnormal", "cost", "abnormal cost", "p50", "p99", "max")
_KEY = "p50, p99 and max are output tokens."
_CANNOT_TELL = (
    "A truncated answer shows only that it needed more, so a limit is suggested once"
    f" {ENOUGH_ANSWERS} whole answers are longer than every truncated one."
)

_Values = tuple[object, ...]


class Report:
    def __init__(self, fields: Sequence[str]) -> None:
        self._fields = fields
        self._groups = Groups[_Values](MAX_GROUPS)
        self._suspects = Suspects(time_of=lambda generation: _utc(generation.ended_at))
        self._first, self._last = inf, 0.0

    def add(self, generation: Generation, values: _Values, file: str, line: int) -> None:
        self._groups.add(values, generation)
        if generation.stop.abnormal:
            self._suspects.add(generation, f"{file}:{line}")
        if at := generation.ended_at:
            if at < self._first:
                self._first = at
            if at > self._last:
                self._last = at

    @property
    def absent_fields(self) -> list[str]:
        """Those that no call had a value for."""
        keys = self._groups.named
        return [name for n, name in enumerate(self._fields) if keys and all(key[n] is None for key in keys)]

    def render(self, *, colour: bool) -> str:
        """The text has no final line break."""
        total = self._groups.total()
        if not total.calls:
            return "No calls."
        parts = (
            self._opening(total),
            self._table(),
            self._notes(),
            columns([REASON_HEADING, *reason_rows(total, colour=colour)], right=(1, 2)),
            remedies_text(total.endings(), colour=colour),
            self._suspects.render(colour=colour),
        )
        return "\n\n".join(filter(None, parts))

    def as_json(self) -> dict[str, Any]:
        groups = [
            {"by": dict(zip(self._fields, values, strict=True)), **_figures(tally)}
            for values, tally in self._groups.worst_first()
        ]
        if self._groups.rest.calls:
            groups.append({"by": None, **_figures(self._groups.rest)})
        first, last = (datetime.fromtimestamp(at, UTC) if self._last else None for at in (self._first, self._last))
        return {**_figures(self._groups.total()), "first": first, "last": last, "groups": groups}

    def _opening(self, total: Tally) -> str:
        lines = [headline(total.calls, total.choices, total.abnormal)]
        if total.truncated:
            lines[0] += f", {total.truncated:,} truncated ({share(total.truncated, total.choices)})"
        if self._last:
            lines.append(f"From {_utc(self._first)} to {_utc(self._last)} UTC.")
        if total.priced_calls:
            lines.append(
                f"Estimated cost {dollars(total.cost)}, of which {dollars(total.abnormal_cost)} went on abnormal calls."
            )
            if unpriced := total.calls - total.priced_calls:
                lines.append(f"That leaves out {counted(unpriced, 'call')} with no price or no token count.")
            if partly := total.partly_priced_calls:
                lines.append(f"It covers only the input of {counted(partly, 'call')} that broke off.")
        return "\n".join(lines)

    def _table(self) -> str:
        width = len(self._fields)
        rows = [(*map(_cell, self._fields), *_FIGURES, "suggested limit")]
        rows += [(*map(_cell, values), *_row(tally)) for values, tally in self._groups.worst_first()[:MAX_ROWS]]
        if self._groups.rest.calls:
            rows.append((*["(others)"] * width, *_row(self._groups.rest)))
        return columns(rows, right=range(width, width + len(_FIGURES)))

    def _notes(self) -> str:
        notes = [_KEY]
        if not all(tally.lengths.limit().suggested for _, tally in self._groups.worst_first()[:MAX_ROWS]):
            notes.append(_CANNOT_TELL)
        if (groups := len(self._groups.named)) > MAX_ROWS:
            notes.append(f"These are the worst {MAX_ROWS} of {groups:,} groups, and --json lists them all.")
        if self._groups.rest.calls:
            notes.append(f"(others) is every group after the first {MAX_GROUPS:,}.")
        return paragraph(" ".join(notes))


def _row(tally: Tally) -> tuple[str, ...]:
    percentiles = tally.lengths.percentiles()
    return (
        f"{tally.calls:,}",
        share(tally.truncated, tally.choices),
        share(tally.abnormal, tally.choices),
        *(dollars(cost) if tally.priced_calls else "-" for cost in (tally.cost, tally.abnormal_cost)),
        *([f"{tokens:,}" for tokens in percentiles] if percentiles else "---"),
        str(tally.lengths.limit()),
    )


def _figures(tally: Tally) -> dict[str, Any]:
    percentiles, limit = tally.lengths.percentiles(), tally.lengths.limit()
    return {
        "calls": tally.calls,
        "choices": tally.choices,
        "abnormal": tally.abnormal,
        "abnormal_share": tally.abnormal / tally.choices if tally.choices else None,
        "truncated": tally.truncated,
        "truncated_share": tally.truncated / tally.choices if tally.choices else None,
        "reasons": tally.reasons(),
        "priced_calls": tally.priced_calls,
        "cost_usd": round(tally.cost, 9) if tally.priced_calls else None,
        "abnormal_cost_usd": round(tally.abnormal_cost, 9) if tally.priced_calls else None,
        "output_tokens": percentiles._asdict() if percentiles else dict.fromkeys(Percentiles._fields),
        "suggested_limit": limit.suggested,
        "limit_at_least": limit.at_least,
    }


def _cell(value: object) -> str:
    text = str(value).lower() if isinstance(value, bool) else "-" if value is None else str(value)
    return fit(text, _VALUE_WIDTH).rstrip()


def _utc(at: float) -> str:
    return datetime.fromtimestamp(at, UTC).strftime("%Y-%m-%d %H:%M:%S") if at else ""
