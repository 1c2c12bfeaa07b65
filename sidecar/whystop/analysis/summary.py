"""Many generations as a table by model and reason, with what to do about those that need it."""

from collections.abc import Callable

from whystop.analysis.endings import REASON_HEADING, reason_rows, remedies, remedies_text
from whystop.analysis.tally import Ending, Groups, Tally
from whystop.analysis.wording import columns, headline, markdown_table, stop_name
from whystop.record import Generation
from whystop.stops.vocabulary import Stop
from whystop.telemetry.terminal import fit

MAX_MODELS = 40
_OTHER_MODELS = "(other models)"
_MODEL_WIDTH = 40


class Summary:
    """Counts choices, so a call with several adds to several rows."""

    def __init__(self) -> None:
        self.calls = 0
        self._models = Groups[str](MAX_MODELS)

    def add(self, generation: Generation) -> None:
        self.calls += 1
        self._models.add(generation.model or "-", generation)

    def count(self, matches: Callable[[Stop], bool]) -> int:
        return sum(ending.choices for ending in self._endings() if matches(ending.stop))

    def render(self, *, colour: bool) -> str:
        """The text has no final line break."""
        if not self.calls:
            return "No calls."
        table = columns(self._rows(colour=colour), right=(2, 3))
        return "\n\n".join(filter(None, (self._headline(), table, remedies_text(self._endings(), colour=colour))))

    def markdown(self) -> str:
        if not self.calls:
            return "No calls."
        table = markdown_table([[cell.strip() for cell in row] for row in self._rows(colour=False)])
        advice = "\n".join(
            f"- `{stop_name(stop, colour=False)}` ({count:,}): {text}"
            for stop, text, count in remedies(self._endings())
        )
        return "\n\n".join(filter(None, (f"**{self._headline()}**", table, advice)))

    def _headline(self) -> str:
        total = self._models.total()
        return headline(total.calls, total.choices, total.abnormal)

    def _rows(self, *, colour: bool) -> list[tuple[str, ...]]:
        rows: list[tuple[str, ...]] = [("model", *REASON_HEADING)]
        for model, tally in self._busiest_first():
            rows += [(fit(model, _MODEL_WIDTH).rstrip(), *row) for row in reason_rows(tally, colour=colour)]
        return rows

    def _busiest_first(self) -> list[tuple[str, Tally]]:
        named = sorted(self._models.named.items(), key=lambda model: (-model[1].choices, model[0]))
        return [*named, (_OTHER_MODELS, self._models.rest)]

    def _endings(self) -> list[Ending]:
        return list(self._models.total().endings())
