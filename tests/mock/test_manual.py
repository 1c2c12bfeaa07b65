import re
from pathlib import Path

from whystop.mock.endings import ENDINGS

MANUAL = Path(__file__).parents[2] / "docs" / "mock.md"


def test_the_manual_lists_every_ending():
    table = MANUAL.read_text(encoding="utf-8").partition("## Endings\n")[2].partition("\n## ")[0]
    assert re.findall(r"^\| `([\w-]+)` \|", table, re.MULTILINE) == list(ENDINGS)
