"""Rewrites the tables of docs/reasons.md from the code: python -m tools.reasons_page"""

import re
from collections.abc import Iterable, Mapping
from pathlib import Path

from whystop.stops.table import ERROR_CODES, STOP_VALUES
from whystop.stops.vocabulary import GUIDANCE, MEANINGS, Reason

PAGE = Path(__file__).parents[1] / "docs" / "reasons.md"
_GENERATED = re.compile(r"(<!-- generated: (\w+) -->\n).*?(<!-- end -->)", re.DOTALL)


def _table(header: tuple[str, ...], rows: Iterable[tuple[str, ...]]) -> str:
    return "".join(f"| {' | '.join(row)} |\n" for row in (header, ("---",) * len(header), *rows))


def _values(title: str, reasons: Mapping[str, Reason]) -> str:
    listed = {reason: sorted(value for value in reasons if reasons[value] is reason) for reason in Reason}
    rows = ((f"`{reason}`", ", ".join(f"`{value}`" for value in values)) for reason, values in listed.items() if values)
    return _table(("Reason", title), rows)


def with_current_tables(page: str) -> str:
    guidance = ((f"`{reason}`", f"`{detail}`" if detail else "", text) for (reason, detail), text in GUIDANCE.items())
    tables = {
        "reasons": _table(("Reason", "Meaning"), ((f"`{reason}`", MEANINGS[reason]) for reason in Reason)),
        "guidance": _table(("Reason", "Detail", "What to do"), guidance),
        "stop_values": _values("Raw values", STOP_VALUES),
        "error_codes": _values("Error codes", ERROR_CODES),
    }
    return _GENERATED.sub(lambda found: found[1] + tables[found[2]] + found[3], page)


if __name__ == "__main__":
    PAGE.write_text(with_current_tables(PAGE.read_text(encoding="utf-8")), encoding="utf-8")
