import tracemalloc

import pytest
from msgspec.structs import replace

from whystop.admin import activity as module
from whystop.admin.activity import MAX_LATEST, STEP_SECONDS, STEPS, Activity
from whystop.record import Generation, Origin
from whystop.stops.vocabulary import Reason, Stop

NOW = 1_800_000_000
NORMAL = Stop(Reason.END_TURN, "stop")


@pytest.fixture
def activity(monkeypatch):
    monkeypatch.setattr(module, "time", lambda: NOW)
    return Activity()


def generation(*stops, **fields):
    blank = Generation(**dict.fromkeys(Generation.__struct_fields__))
    origin = Origin("openai", "openai_chat", labels={"team": "search"})
    known = {"origin": origin, "stop": stops[0], "stops": stops, "model": "m", "status": 200, "ended_at": NOW}
    return replace(blank, **known | fields)


def test_every_choice_counts_and_the_worst_is_listed(activity):
    activity.add(generation(Stop(Reason.MAX_TOKENS, "length"), NORMAL, NORMAL))
    snapshot = activity.snapshot()
    assert snapshot["steps"][-1] == snapshot["models"][0]["counts"] == {"max_tokens": 1, "end_turn": 2}
    assert [(row["raw_reason"], row["providers"]) for row in snapshot["mappings"]] == [
        ("length", {"openai": 1}),
        ("stop", {"openai": 2}),
    ]
    assert [call["reason"] for call in snapshot["latest"]] == ["max_tokens"]


def test_old_stops_leave_the_chart_and_stay_in_the_tables(activity):
    for age in (STEPS, STEPS - 1, 0, 1):  # the clock can step back
        activity.add(generation(NORMAL, ended_at=NOW - age * STEP_SECONDS))
    snapshot = activity.snapshot()
    assert [index for index, step in enumerate(snapshot["steps"]) if step] == [0, STEPS - 2, STEPS - 1]
    assert snapshot["models"][0]["counts"] == {"end_turn": 4}


def test_a_flood_of_new_values_takes_no_more_memory_and_loses_no_count(activity):
    def flood(numbers):
        for n in numbers:
            stop = Stop(Reason.UNKNOWN, f"raw-{n}", "unmapped")
            activity.add(generation(stop, model=f"model-{n}", ended_at=NOW + n, request_id=f"id-{n}"))

    flood(range(1000))
    tracemalloc.start()
    flood(range(1000, 21_000))
    kept = tracemalloc.take_snapshot().filter_traces([tracemalloc.Filter(True, f) for f in (__file__, "*/sidecar/*")])
    tracemalloc.stop()
    assert sum(trace.size for trace in kept.traces) < 400_000
    snapshot = activity.snapshot()
    assert sum(row["counts"]["unknown"] for row in snapshot["models"]) == 21_000
    assert sum(row["providers"]["openai"] for row in snapshot["mappings"] if row["reason"] == "unknown") == 21_000
    assert snapshot["models"][-1]["model"] == snapshot["mappings"][-1]["raw_reason"] == "overflow"
    assert [call["request_id"] for call in snapshot["latest"]] == [f"id-{20_999 - n}" for n in range(MAX_LATEST)]


def test_misspelt_models_do_not_crowd_out_a_real_one(activity):
    for n in range(1000):
        activity.add(generation(Stop(Reason.ERROR, None, "http", error_type="404"), model=f"typo-{n}", status=404))
    activity.add(generation(NORMAL, model="real"))
    assert activity.snapshot()["models"][-1]["model"] == "real"
