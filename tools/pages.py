"""Rewrites the generated tables in docs/reasons.md from the code: python -m tools.pages"""

import re
from collections.abc import Iterable
from pathlib import Path

from whystop.stops.guidance import ERROR_REMEDIES, MEANINGS, REMEDIES
from whystop.stops.table import STOP_VALUES
from whystop.stops.vocabulary import Reason

PAGE = Path(__file__).parents[1] / "docs" / "reasons.md"
_GENERATED = re.compile(r"(<!-- generated: (\w+) -->\n).*?(<!-- end -->)", re.DOTALL)


def _table(header: tuple[str, ...], rows: Iterable[tuple[str, ...]]) -> str:
    return "".join(f"| {' | '.join(row)} |\n" for row in (header, ("---",) * len(header), *rows))


def _code(*texts: object) -> str:
    return ", ".join(f"`{text}`" for text in texts if text)


def _values_of(reason: Reason) -> list[str]:
    return sorted(value for value, listed in STOP_VALUES.items() if listed is reason)


def _tables() -> dict[str, str]:
    guidance = ((_code(reason), _code(detail), _code(to.advice), to.text) for (reason, detail), to in REMEDIES.items())
    kinds = ((_code(kind), _code(to.advice), to.text) for kind, to in ERROR_REMEDIES.items())
    values = ((_code(reason), _code(*_values_of(reason))) for reason in Reason if _values_of(reason))
    return {
        "reasons": _table(("Reason", "Meaning"), ((_code(reason), MEANINGS[reason]) for reason in Reason)),
        "guidance": _table(("Reason", "Detail", "Advice", "What to do"), guidance),
        "stop_values": _table(("Reason", "Raw values"), values),
        "kinds": _table(("Kind", "Advice", "What to do"), kinds),
    }


def with_current_tables(page: str) -> str:
    tables = _tables()
    return _GENERATED.sub(lambda found: found[1] + tables[found[2]] + found[3], page)


if __name__ == "__main__":
    PAGE.write_text(with_current_tables(PAGE.read_text(encoding="utf-8")), encoding="utf-8")
