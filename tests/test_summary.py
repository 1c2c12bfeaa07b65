import click

from whystop.analysis.summary import MAX_MODELS, Summary
from whystop.record import Origin, generation_of
from whystop.stops.facts import Facts
from whystop.stops.vocabulary import Reason, Stop, guidance

NORMAL = Stop(Reason.END_TURN, "stop")
TRUNCATED = Stop(Reason.MAX_TOKENS, "length")


def summary_of(*calls):
    """Each call is a model and the stops of its choices."""
    summary = Summary()
    for model, *stops in calls:
        facts = Facts()
        facts.model = model
        summary.add(generation_of(Origin("openai", "openai_chat"), facts, tuple(stops)))
    return summary


def test_table_lists_busy_models_and_severe_reasons_first():
    failed = Stop(Reason.ERROR, None, "http", error_type="rate_limit_exceeded")
    summary = summary_of((None, failed), *[("gpt-5", NORMAL)] * 3, ("gpt-5", TRUNCATED))
    assert summary.render(colour=False).splitlines() == [
        "5 calls, 2 abnormal (40.0%)",
        "",
        "model    reason          count   share  raw value",
        "gpt-5  ! max_tokens          1   25.0%  length",
        "gpt-5    end_turn            3   75.0%  stop",
        "-      ! error               1    100%  rate_limit_exceeded",
        "",
        "error, http (1)",
        f"  {guidance(Reason.ERROR, 'http')}",
        "max_tokens (1)",
        f"  {guidance(Reason.MAX_TOKENS, None)}",
    ]


def test_each_choice_counts():
    summary = summary_of(("m", NORMAL, TRUNCATED, TRUNCATED))
    assert (summary.calls, summary.reasons) == (1, {Reason.END_TURN: 1, Reason.MAX_TOKENS: 2})
    assert summary.render(colour=False).startswith("1 call with 3 choices, 2 abnormal")


def test_a_normal_stop_gets_guidance_only_for_a_detail():
    assert summary_of(("m", NORMAL)).render(colour=False).endswith("100%  stop")
    text = summary_of(("m", Stop(Reason.END_TURN, "stop", "at_limit"))).render(colour=False)
    assert "none abnormal" in text
    assert guidance(Reason.END_TURN, "at_limit") in text


def test_many_models_and_values_share_rows_and_lose_no_count():
    summary = summary_of(*[(f"model-{n}", Stop(Reason.UNKNOWN, f"v{n}", "unmapped")) for n in range(1000)])
    rows = summary.render(colour=False).split("\n\n")[1].splitlines()[1:]
    assert len(rows) == MAX_MODELS + 1
    assert " ".join(rows[-1].split()) == "(other models) ! unknown 960 100% v40, v41, v42, …"
    assert summary.reasons == {Reason.UNKNOWN: 1000}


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
