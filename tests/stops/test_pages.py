from tools.pages import PAGE, with_current_tables
from whystop.stops.table import STOP_VALUES
from whystop.stops.vocabulary import Advice, Detail, ErrorKind


def test_the_page_is_current_and_names_every_value():
    text = PAGE.read_text(encoding="utf-8")
    assert text == with_current_tables(text), "run: python -m tools.pages"
    assert [value for value in (*STOP_VALUES, *Advice, *Detail, *ErrorKind) if f"`{value}`" not in text] == []
