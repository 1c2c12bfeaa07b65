from tests.endurance.faults import run


def test_a_short_fault_run_keeps_the_books():
    endings = run(seed=1, calls=400)
    assert {reason for reason, _ in endings} >= {"end_turn", "cut_off", "cancelled", "error"}
