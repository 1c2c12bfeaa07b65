import pytest

from tests.endurance.faults import run


@pytest.mark.parametrize("plain", [False, True], ids=["https", "http"])
def test_a_short_fault_run_keeps_the_books(plain):
    endings = run(seed=1, calls=400, plain=plain)
    assert {reason for reason, _ in endings} >= {"end_turn", "cut_off", "cancelled", "error"}
