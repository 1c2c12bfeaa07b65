"""The page that GitHub Actions shows for a step."""

import os
from collections.abc import Iterable

from whystop.analysis.summary import Summary
from whystop.analysis.suspects import Suspects
from whystop.text import printable


def add_to_step_summary(summary: Summary, suspects: Suspects, notes: Iterable[str]) -> list[str]:
    """Does nothing outside GitHub Actions. Returns a warning if the page cannot be written."""
    path = os.environ.get("GITHUB_STEP_SUMMARY")
    if not path:
        return []
    # An indented block is never markup, whatever the notes quote.
    quoted = "\n".join(f"    {printable(note)}" for note in notes)
    try:
        with open(path, "a", encoding="utf-8", errors="replace") as page:
            page.write("\n" + "\n\n".join(filter(None, (quoted, summary.markdown(), suspects.markdown()))) + "\n")
    except OSError as error:
        return [f"cannot write to GITHUB_STEP_SUMMARY: {error.strerror}."]
    return []
