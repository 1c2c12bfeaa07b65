from tools.pages import PAGES, with_current_tables
from whystop.stops.signatures import CODES
from whystop.stops.table import STOP_VALUES
from whystop.stops.vocabulary import Advice, Detail, ErrorKind


def test_the_pages_are_current_and_name_every_value():
    text = "".join(page.read_text(encoding="utf-8") for page in PAGES)
    assert text == with_current_tables(text), "run: python -m tools.pages"
    assert [value for value in (*STOP_VALUES, *CODES, *Advice, *Detail, *ErrorKind) if f"`{value}`" not in text] == []
