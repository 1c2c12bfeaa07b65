"""What docs/mock.md says that whystop records, read from the page itself."""

import re
from pathlib import Path

_MANUAL = (Path(__file__).parents[2] / "docs" / "mock.md").read_text(encoding="utf-8")


def _table(heading):
    section = _MANUAL.partition(f"## {heading}\n")[2].partition("\n## ")[0]
    header, _, *rows = ([cell.strip() for cell in row.split("|")] for row in re.findall(r"^\|(.*)\|$", section, re.M))
    return {row[0].strip("`"): dict(zip(header, row, strict=True)) for row in rows}


_RECORDS = _table("Endings")
_BY_API = _table("Endings by API")


def endings_of(api, stream):
    return [ending for ending, row in _BY_API.items() if row[api] in ("✓", "S" if stream else "U")]


def promised(api, ending):
    """The reason and the detail, for a short request with no tools that asks for no JSON."""
    usual, _, exceptions = _RECORDS[ending]["whystop records"].partition("; ")
    reason, detail, *_ = [*re.findall(r"`(\w+)`", usual), None]
    return reason, None if exceptions.startswith("no detail") and api in exceptions else detail
