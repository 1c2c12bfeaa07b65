import click

from tests.analysis.calls import NORMAL, THROTTLED, TRUNCATED, call
from whystop.analysis.summary import MAX_MODELS, Summary
from whystop.stops.guidance import guidance
from whystop.stops.vocabulary import Advice, Detail, Reason, Stop


def summary_of(*calls):
    """Each call is a model and the stops of its choices."""
    summary = Summary()
    for model, *stops in calls:
        summary.add(call(*stops, model=model))
    return summary


def test_table_lists_busy_models_and_severe_reasons_first():
    summary = summary_of((None, THROTTLED), *[("gpt-5", NORMAL)] * 3, ("gpt-5", TRUNCATED))
    assert summary.render(colour=False).splitlines() == [
        "5 calls, 2 abnormal (40.0%)",
        "",
        "model    reason          count   share  raw value",
        "gpt-5  ! max_tokens          1   25.0%  length",
        "gpt-5    end_turn            3   75.0%  stop",
        "-      ! error, http         1    100%  429",
        "",
        "error, http, rate_limit (1)",
        f"  {guidance(THROTTLED)}",
        "max_tokens (1)",
        f"  {guidance(TRUNCATED)}",
    ]


def test_each_choice_counts():
    summary = summary_of(("m", NORMAL, TRUNCATED, TRUNCATED))
    assert (summary.calls, summary.count(lambda stop: stop.truncated)) == (1, 2)
    assert summary.render(colour=False).startswith("1 call with 3 choices, 2 abnormal")


def test_a_detail_makes_a_normal_reason_abnormal():
    assert summary_of(("m", NORMAL)).render(colour=False).endswith("100%  stop")
    hidden = Stop(Reason.END_TURN, "stop", Detail.AT_LIMIT, Advice.RAISE_LIMIT)
    text = summary_of(("m", hidden)).render(colour=False)
    assert "1 abnormal" in text
    assert guidance(hidden) in " ".join(text.split())


def test_many_models_and_values_share_rows_and_lose_no_count():
    summary = summary_of(*[(f"model-{n}", Stop(Reason.UNKNOWN, f"v{n}", "unmapped")) for n in range(1000)])
    rows = summary.render(colour=False).split("\n\n")[1].splitlines()[1:]
    assert len(rows) == MAX_MODELS + 1
    assert " ".join(rows[-1].split()) == "(other models) ! unknown, unmapped 960 100% v40, v41, v42, …"
    assert summary.count(lambda stop: stop.reason is Reason.UNKNOWN) == 1000


def test_a_rare_stop_is_not_rounded_away():
    text = summary_of(("m", TRUNCATED), *[("m", NORMAL)] * 5000).render(colour=False)
    assert "1   <0.1%" in text
    assert "5,000  >99.9%" in text


def test_wire_text_stays_text_and_colour_moves_nothing():
    summary = summary_of(("m\x1b[2J", Stop(Reason.UNKNOWN, "a\nb\x07", "unmapped")))
    plain, coloured = summary.render(colour=False), summary.render(colour=True)
    assert r"m\x1b[2J" in plain
    assert r"a\nb\x07" in plain
    assert coloured != plain == click.unstyle(coloured)


def test_no_calls():
    assert Summary().render(colour=False) == "No calls."


def test_markdown_has_the_same_rows_and_guidance():
    assert summary_of(("a|b", TRUNCATED)).markdown().splitlines() == [
        "**1 call, 1 abnormal (100%)**",
        "",
        "| model | reason | count | share | raw value |",
        "| --- | --- | --- | --- | --- |",
        r"| `a\x7cb` | `! max_tokens` | `1` | `100%` | `length` |",
        "",
        f"- `max_tokens` (1): {guidance(TRUNCATED)}",
    ]
