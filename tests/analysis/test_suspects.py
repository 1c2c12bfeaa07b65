import click

from tests.analysis.calls import NORMAL, THROTTLED, TRUNCATED, call
from whystop.analysis.suspects import MAX_LISTED, Suspects


def suspects_of(*calls, **options):
    suspects = Suspects(time_of=lambda generation: "08:00:00", **options)
    for each in calls:
        suspects.add(each)
    return suspects


def test_calls_are_listed_by_number_time_session_and_id():
    suspects = suspects_of(
        call(NORMAL), call(TRUNCATED, session_id="s-1", request_id="req-2"), call(THROTTLED, response_id="resp-3")
    )
    assert suspects.render(colour=False).splitlines() == [
        "Calls to look at:",
        "  call  time      ending                   model  session  id",
        "  #2    08:00:00  max_tokens               m      s-1      req-2",
        "  #3    08:00:00  error, http, rate_limit  m               resp-3",
    ]
    assert suspects.render(colour=True) != suspects.render(colour=False) == click.unstyle(suspects.render(colour=True))
    assert suspects.markdown().splitlines()[2:5] == [
        "| call | time | ending | model | session | id |",
        "| --- | --- | --- | --- | --- | --- |",
        "| `#2` | `08:00:00` | `max_tokens` | `m` | `s-1` | `req-2` |",
    ]


def test_a_flood_does_not_hide_the_only_truncation():
    title, _, *rows = suspects_of(*[call(THROTTLED)] * 500, call(TRUNCATED)).render(colour=False).splitlines()
    assert title == f"Calls to look at ({MAX_LISTED} of 501):"
    assert [row.split()[0] for row in rows] == [*(f"#{n}" for n in range(1, MAX_LISTED)), "#501"]


def test_any_choice_can_match_and_is_the_one_named():
    suspects = suspects_of(call(THROTTLED), call(THROTTLED, TRUNCATED), matches=lambda stop: stop.truncated)
    assert suspects.render(colour=False).splitlines()[2:] == ["  #2    08:00:00  max_tokens  m"]


def test_nothing_to_look_at():
    suspects = suspects_of(call(NORMAL))
    assert (suspects.render(colour=False), suspects.markdown()) == ("", "")


def test_wire_text_stays_text():
    suspects = suspects_of(call(TRUNCATED, model="`<b>|[x](y)", session_id="a\n# b\x1b[2J"))
    assert suspects.markdown().splitlines()[-1].endswith(r"| `\x60<b>\x7c[x](y)` | `a\n# b\x1b[2J` |")
    assert suspects.render(colour=False).endswith(r"a\n# b\x1b[2J")
