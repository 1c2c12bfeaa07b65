import tracemalloc

import pytest

from tests.analysis.calls import NORMAL, NOW, THROTTLED, TRUNCATED, call
from whystop.admin import activity as module
from whystop.admin.activity import FIRST_MODELS, STEP_SECONDS, Activity
from whystop.admin.recent import MAX_LATEST, MAX_OLDER, PAGE
from whystop.admin.timeline import WINDOW_SECONDS
from whystop.stops.vocabulary import Detail, Reason, Stop

STEPS = WINDOW_SECONDS // STEP_SECONDS
REJECTED = Stop(Reason.CONTEXT_LIMIT, None, Detail.PROMPT)


@pytest.fixture(autouse=True)
def fixed_clock(monkeypatch):
    monkeypatch.setattr(module, "time", lambda: NOW)


def activity_of(*calls):
    activity = Activity()
    for each in calls:
        activity.add(each)
    return activity


def listed(activity, **query):
    return [each["number"] for each in activity.snapshot(query)["listing"]["calls"]]


def test_every_choice_counts():
    snapshot = activity_of(call(TRUNCATED, NORMAL, NORMAL)).snapshot({})
    assert (
        snapshot["steps"][-1] == snapshot["models"][0]["trend"][-1] == {"max_tokens": 1, "end_turn": 2, "abnormal": 1}
    )
    assert (snapshot["totals"]["calls"], snapshot["totals"]["truncated_share"]) == (1, "33.3%")
    assert [(row["raw_reason"], row["providers"]) for row in snapshot["mappings"]] == [
        ("length", {"openai": 1}),
        ("stop", {"openai": 2}),
    ]


def test_a_rejected_prompt_is_abnormal_and_not_truncated():
    totals = activity_of(call(REJECTED), call(Stop(Reason.END_TURN, "stop", Detail.AT_LIMIT))).snapshot({})["totals"]
    assert (totals["abnormal"], totals["truncated"]) == (2, 1)


def test_old_stops_leave_the_chart_and_stay_in_the_tables():
    ages = (STEPS, STEPS - 1, 0, 1)  # the clock can step back
    snapshot = activity_of(*[call(NORMAL, ended_at=NOW - age * STEP_SECONDS) for age in ages]).snapshot({})
    assert [index for index, step in enumerate(snapshot["steps"]) if step] == [0, STEPS - 2, STEPS - 1]
    assert snapshot["models"][0]["calls"] == 4


def test_the_most_truncated_model_comes_first_however_quiet_it_is():
    busy = [call(NORMAL, model=f"busy-{n}") for n in range(FIRST_MODELS) for _ in range(5)]
    costly = call(THROTTLED, model="failing", estimated_cost_usd=2.5)
    activity = activity_of(*busy, costly, call(NORMAL, model="cut"), call(TRUNCATED, model="cut"))

    def models(**query):
        return [row["model"] for row in activity.snapshot(query)["models"]]

    assert models()[:2] == ["cut", "failing"]
    assert models(sort="abnormal")[0] == models(sort="cost")[0] == "failing"
    assert (len(models()), len(models(models="all"))) == (FIRST_MODELS, FIRST_MODELS + 2)


def test_a_flood_of_429s_does_not_push_out_the_only_truncation():
    activity = activity_of(call(NORMAL), call(TRUNCATED), *[call(THROTTLED)] * (3 * MAX_LATEST))
    assert listed(activity, reason="max_tokens") == [2]
    assert listed(activity, reason="end_turn") == []
    assert activity.snapshot({})["listing"]["kept"] == MAX_LATEST + MAX_OLDER + 1


def test_pages_give_every_kept_call_once_and_in_order():
    activity = activity_of(*[call(stop) for stop in (TRUNCATED, THROTTLED) * 30], *[call(NORMAL)] * MAX_LATEST)
    numbers = listed(activity)
    assert len(numbers) == PAGE
    while earlier := listed(activity, before=str(numbers[0])):
        numbers = earlier + numbers
    assert numbers == list(range(1, MAX_LATEST + 61))


@pytest.mark.parametrize(
    ("query", "numbers"),
    [
        ({"model": "gpt-5"}, [1, 3]),
        ({"model": "none"}, [4]),
        ({"reason": "max_tokens"}, [2, 3]),
        ({"reason": "truncated"}, [2, 3]),
        ({"reason": "abnormal"}, [2, 3, 4]),
        ({"reason": "rate_limit"}, [3]),
        ({"reason": "prompt"}, [4]),
        ({"label": "team=a"}, [1]),
        ({"label": "a"}, [1, 2]),
        ({"session": " s1 "}, [1, 3]),
        ({"id": "req-1"}, [1]),
        ({"id": "cmpl"}, [2]),
        ({"id": "#4"}, [4]),
        ({"id": "#x"}, []),
        ({"id": "None"}, []),
        ({"session": "s1", "reason": "abnormal"}, [3]),
        ({"before": "junk", "model": ""}, [1, 2, 3, 4]),
    ],
    ids=str,
)
def test_filters(query, numbers):
    activity = activity_of(
        call(NORMAL, model="gpt-5", labels={"team": "a"}, session_id="s1", request_id="req-1"),
        call(TRUNCATED, model="gpt-5-mini", labels={"team": None, "tier": "a"}, session_id="s11", response_id="cmpl-2"),
        call(THROTTLED, TRUNCATED, model="gpt-5", labels={"team": "ab"}, session_id="s1"),
        call(REJECTED, model=None),
    )
    assert listed(activity, **query) == numbers


def test_steps_keep_their_numbers_when_the_first_are_no_longer_listed():
    ours = call(NORMAL, session_id="s")
    activity = activity_of(ours, ours, *[call(NORMAL, session_id="other")] * MAX_LATEST, ours)
    assert [each["step"] for each in activity.snapshot({"session": "s"})["listing"]["calls"]] == [3]


def test_the_stop_string_stays_off_the_page():
    activity = activity_of(call(Stop(Reason.STOP_SEQUENCE, "stop", stop_sequence="secret")))
    assert "secret" not in str(activity.snapshot({}))


def test_a_flood_of_new_values_takes_no_more_memory_and_loses_no_count():
    activity = Activity()

    def memory_after(numbers):
        for n in numbers:
            stop = Stop(Reason.UNKNOWN, f"raw-{n}", Detail.UNMAPPED)
            activity.add(call(stop, model=f"model-{n}", ended_at=NOW + n, session_id=f"s{n}", output_tokens=n))
        ours = [tracemalloc.Filter(True, pattern) for pattern in (__file__, "*/sidecar/*", "*/analysis/calls.py")]
        return sum(trace.size for trace in tracemalloc.take_snapshot().filter_traces(ours).traces)

    tracemalloc.start()
    full, later = memory_after(range(5000)), memory_after(range(5000, 25_000))
    tracemalloc.stop()
    assert later - full < 100_000
    snapshot = activity.snapshot({})
    assert snapshot["totals"]["abnormal"] == sum(row["providers"]["openai"] for row in snapshot["mappings"]) == 25_000
    assert snapshot["models"][0]["model"] == snapshot["mappings"][-1]["raw_reason"] == "overflow"
    assert listed(activity, model="model-24999") == [25_000]


def test_misspelt_models_do_not_crowd_out_a_real_one():
    typos = [call(THROTTLED, model=f"typo-{n}", status=404) for n in range(1000)]
    assert "real" in activity_of(*typos, call(NORMAL, model="real")).snapshot({})["model_names"]
