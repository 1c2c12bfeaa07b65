"""What wakes someone, how soon, and what must not."""

import random

import pytest

from dashboards.rules import PAGING_INTERVAL
from tests.dashboards.promtool import HOUR, MINUTE, Pod, every, fired_by, firing_at, gives, paged_by, verify

A = Pod()
START = 10 * MINUTE + 1  # of the trouble: just after a scrape and a round of the rules, which is the worst moment
DEADLINE = START + 3 * MINUTE
END = START + 15 * MINUTE
PROVIDER_FAILS = "WhystopErrorsHigh provider"

scrape_intervals = pytest.mark.parametrize("scrape", [15, 30])
busy_or_not = pytest.mark.parametrize("gap", [1, 12], ids=["60 calls a minute", "5 calls a minute"])


def stalled_calls(count_at):
    return A.gauge("whystop_stalled_calls", lambda now: max(0, count_at(now)) or None, provider="p", model="m")


@scrape_intervals
@busy_or_not
def test_an_outage_pages_within_three_minutes_and_clears(tmp_path, scrape, gap):
    over = START + 10 * MINUTE
    history = A.answers(every(gap, 0, START) + every(gap, over, HOUR)) + A.errors("server", every(gap, START, over))
    still_firing = [firing_at(time, PROVIDER_FAILS) for time in every(30, DEADLINE, over)]
    verify(tmp_path, history, fired_by(START), *still_firing, firing_at(over + 11 * MINUTE), scrape=scrape)


@pytest.mark.parametrize(("scrape", "tries"), [(15, 1), (15, 3), (30, 3), (60, 3)])  # an SDK tries three times
@busy_or_not
@pytest.mark.parametrize("start", [START, START + 40, 1], ids=["in one minute", "across two", "at the first call"])
def test_a_blip_of_45_seconds_fires_nothing(tmp_path, scrape, gap, tries, start):
    answers = A.answers(every(gap, 1, start) + every(gap, start + 45, END))
    failures = A.errors("overloaded", every(gap, start, start + 45) * tries)
    cut_streams = A.stops("cut_off", [start] * (20 // gap), "connection")
    verify(tmp_path, answers + failures + cut_streams, fired_by(END), scrape=scrape, rounds=PAGING_INTERVAL)


@scrape_intervals
@pytest.mark.parametrize("timeout", [10, 60])
def test_a_hang_pages_when_callers_give_up(tmp_path, scrape, timeout):
    given_up = A.stops("cancelled", every(1, START + timeout, START + timeout + 419), "client_waiting")
    history = A.answers(every(1, 0, START)) + given_up
    verify(tmp_path, history, fired_by(START), paged_by(DEADLINE, "WhystopNoAnswers"), scrape=scrape)


@scrape_intervals
@busy_or_not
def test_a_hang_pages_while_its_calls_are_still_open(tmp_path, scrape, gap):
    history = A.answers(every(gap, 0, START)) + stalled_calls(lambda now: (now - START - MINUTE) // gap)
    verify(tmp_path, history, fired_by(START), fired_by(DEADLINE, "WhystopNoAnswers"), scrape=scrape)


@pytest.mark.parametrize(
    "answers",
    [A.answers(every(1, 0, END)), A.answers(every(10, 0, START), quick=False), A.answers([1, 2]), []],
    ids=["beside answers", "of a slow model", "of a model hardly seen", "of a model not seen before"],
)
def test_long_calls_are_no_hang(tmp_path, answers):
    verify(tmp_path, answers + stalled_calls(lambda now: 10 if now > MINUTE else 0), fired_by(END))


def test_streams_that_all_break_off_page(tmp_path):
    history = A.answers(every(1, 0, START)) + A.stops("cut_off", every(1, START, END), "connection")
    verify(tmp_path, history, paged_by(DEADLINE, "WhystopNoAnswers"))


@pytest.mark.parametrize("minutes_apart", [1, 5])
def test_a_quiet_model_that_fails_29_of_29_calls_pages_by_the_eighth(tmp_path, minutes_apart):
    calls = [1 + index * minutes_apart * MINUTE for index in range(29)]
    checks = [firing_at(time, PROVIDER_FAILS) for time in calls[7:]]
    verify(tmp_path, A.errors("server", calls), fired_by(calls[3]), *checks, scrape=30)


def test_a_quiet_model_pages_when_it_stops_working(tmp_path):
    history = A.answers(every(5 * MINUTE, 0, HOUR)) + A.errors("auth", every(5 * MINUTE, HOUR, 2 * HOUR))
    verify(tmp_path, history, firing_at(HOUR + 35 * MINUTE, "WhystopErrorsHigh caller"), scrape=30)


def test_two_percent_errors_at_five_calls_a_minute_fire_nothing(tmp_path):
    chance = random.Random(2)
    calls = every(12, 0, 3 * HOUR)
    failed = {time for time in calls if chance.random() < 0.02}
    history = A.answers([time for time in calls if time not in failed]) + A.errors("server", failed)
    # There are unlucky stretches, on which one short window would page.
    unlucky = gives("count(max_over_time(model:whystop_failed:ratio10m[1d]) > 0.05)", 3 * HOUR, {"{}": 1})
    verify(tmp_path, history, unlucky, fired_by(3 * HOUR), scrape=30)


@pytest.mark.parametrize(("one_in", "gap", "minutes"), [(2, 1, 7), (10, 1, 8), (4, 30, 45)])
def test_a_share_of_errors_that_lasts_pages(tmp_path, one_in, gap, minutes):
    deadline = START + minutes * MINUTE
    calls = every(gap, START, deadline + 10 * MINUTE)
    history = A.answers(every(gap, 0, START) + [time for index, time in enumerate(calls) if index % one_in])
    history += A.errors("server", calls[::one_in])
    verify(tmp_path, history, *(firing_at(deadline + later, PROVIDER_FAILS) for later in every(30, 0, 10 * MINUTE)))


@pytest.mark.parametrize(
    ("kind", "alert"),
    [
        ("auth", "WhystopErrorsHigh caller"),
        ("request", "WhystopErrorsHigh caller"),
        ("rate_limit", "WhystopErrorsHigh caller"),
        ("quota", "WhystopQuotaSpent quota"),
        ("overloaded", PROVIDER_FAILS),
        ("other", PROVIDER_FAILS),
        ("timeout", "WhystopErrorsHigh network"),
        ("network", "WhystopErrorsHigh network"),
        ("sidecar", "WhystopErrorsHigh whystop"),
    ],
)
def test_a_page_says_whose_side_it_is(tmp_path, kind, alert):
    history = A.answers(every(1, 0, START)) + A.errors(kind, every(1, START, END))
    verify(tmp_path, history, fired_by(DEADLINE, alert), fired_by(END, alert))


def test_prompts_that_are_too_long_count_once_and_as_the_callers(tmp_path):
    calls = every(1, 0, END)
    history = A.stops("context_limit", calls, "prompt")
    history += A.counter("whystop_errors_total", calls, provider="p", model="m", error_kind="none")
    whole = gives("sum(side:whystop_failed:ratio10m)", START, {"{}": 1})
    verify(tmp_path, history, whole, fired_by(START, "WhystopErrorsHigh caller"))


def test_an_outage_with_several_causes_pages_as_soon(tmp_path):
    calls = every(1, START, END)
    history = A.answers(every(1, 0, START)) + A.errors("server", calls[0::3]) + A.errors("timeout", calls[1::3])
    history += A.stops("cancelled", calls[2::3], "client_waiting")
    verify(tmp_path, history, paged_by(DEADLINE, PROVIDER_FAILS, "WhystopErrorsHigh network", "WhystopNoAnswers"))


@scrape_intervals
@busy_or_not
def test_an_outage_of_embeddings_pages_as_soon_and_clears(tmp_path, scrape, gap):
    over = START + 10 * MINUTE
    history = A.embeddings(every(gap, 0, START) + every(gap, over, HOUR), every(gap, START, over))
    history += A.answers(every(1, 0, HOUR))
    named = gives("count by (model) (ALERTS)", DEADLINE, {'{model="e"}': 1})
    checks = fired_by(START), firing_at(DEADLINE, PROVIDER_FAILS), named, firing_at(over + 11 * MINUTE)
    verify(tmp_path, history, *checks, scrape=scrape)


@pytest.mark.parametrize(
    ("failed_at", "alerts"),
    [(every(10, START, END), [PROVIDER_FAILS]), (every(50, START, END), []), (every(0.3, START, START + 45), [])],
    ids=["one in ten", "one in fifty", "a blip"],
)
def test_embeddings_are_held_to_the_same_share(tmp_path, failed_at, alerts):
    verify(tmp_path, A.embeddings(every(1, 0, END), failed_at), fired_by(END, *alerts))


@pytest.mark.parametrize(
    "history",
    [
        A.embeddings(every(0.2, 0, END)) + A.embeddings([], every(20, 0, END), "none"),
        A.embeddings(every(0.2, 0, END), every(20, 0, END), "m") + A.answers(every(30, 0, END)),
    ],
    ids=["only the answers name the model", "the model also chats"],
)
def test_one_failed_embedding_in_a_hundred_pages_nobody(tmp_path, history):
    verify(tmp_path, history, fired_by(END))


def test_a_models_embeddings_do_not_hide_its_hang(tmp_path):
    history = A.answers(every(1, 0, START)) + stalled_calls(lambda now: now - START - MINUTE)
    history += A.embeddings(every(1, 0, END), every(50, 0, END), "m")
    verify(tmp_path, history, fired_by(DEADLINE, "WhystopNoAnswers"))


def test_one_services_outage_is_not_lost_among_anothers_answers(tmp_path):
    search, chat = (Pod(name, labels={"service": name}) for name in ("search", "chat"))
    history = search.answers(every(12, 0, START)) + search.errors("auth", every(12, START, END))
    history += chat.answers(every(0.1, 0, END))
    verify(tmp_path, history, gives("count by (service) (ALERTS)", DEADLINE, {'{service="search"}': 1}))
