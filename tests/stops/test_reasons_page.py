from tools.reasons_page import PAGE, with_current_tables
from whystop.stops.table import ERROR_CODES, STOP_VALUES


def test_the_page_is_current():
    page = PAGE.read_text(encoding="utf-8")
    assert page == with_current_tables(page), "run: python -m tools.reasons_page"
    assert [value for value in STOP_VALUES | ERROR_CODES if f"`{value}`" not in page] == []
