import math
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from tests.analysis.calls import NORMAL, TRUNCATED, call
from whystop.analysis.lengths import ENOUGH_ANSWERS, Lengths, Limit
from whystop.stops.vocabulary import Detail, Reason, Stop


def lengths_of(*calls):
    lengths = Lengths()
    for each in calls:
        lengths.add(each)
    return lengths


def whole(tokens, count=ENOUGH_ANSWERS):
    return [call(NORMAL, output_tokens=tokens)] * count


def nearest_ranks(values):
    ordered = sorted(values)
    return tuple(ordered[math.ceil(len(ordered) * percent / 100) - 1] for percent in (50, 99, 100))


@given(st.lists(st.tuples(st.sampled_from([NORMAL, TRUNCATED]), st.integers(0, 200_000)), min_size=1, max_size=300))
def test_percentiles_of_a_few_calls_are_exact(calls):
    lengths = lengths_of(*[call(stop, output_tokens=tokens) for stop, tokens in calls])
    assert lengths.percentiles() == nearest_ranks(tokens for _, tokens in calls)


def test_percentiles_of_many_calls_are_at_most_one_percent_high():
    dice = random.Random(1)
    values = [int(dice.lognormvariate(7, 1.3)) for _ in range(30_000)]
    found = lengths_of(*[call(NORMAL, output_tokens=value) for value in values]).percentiles()
    for estimate, exact in zip(found, nearest_ranks(values), strict=True):
        assert exact <= estimate <= exact * 1.01
    assert found.max == max(values)


def test_groups_add_up_to_what_one_would_have_counted():
    dice = random.Random(2)
    values = [dice.randrange(1, 99_999) for _ in range(6000)]
    total = lengths_of(call(TRUNCATED, output_tokens=values[0]))
    for start in (1, 2, 3):
        total.absorb(lengths_of(*[call(NORMAL, output_tokens=value) for value in values[start::3]]))
    for estimate, exact in zip(total.percentiles(), nearest_ranks(values), strict=True):
        assert exact <= estimate <= exact * 1.01
    assert total.percentiles().max == max(values)
    total.absorb(lengths_of(call(TRUNCATED, output_tokens=100_000)))
    assert total.limit() == Limit(at_least=100_001)


def test_an_unknown_count_is_not_zero():
    assert lengths_of(call(NORMAL)).percentiles() is None
    assert lengths_of(call(NORMAL), call(NORMAL), call(NORMAL, output_tokens=9)).percentiles() == (9, 9, 9)


LOOPED = Stop(Reason.MAX_TOKENS, "length", Detail.REPETITION)
HIDDEN = Stop(Reason.END_TURN, "stop", Detail.AT_LIMIT)


@pytest.mark.parametrize(
    ("calls", "limit"),
    [
        pytest.param(whole(800), Limit(suggested=1024), id="room above the longest"),
        pytest.param(whole(800, ENOUGH_ANSWERS - 1), Limit(), id="too few"),
        pytest.param([*whole(100, 5000), call(TRUNCATED, output_tokens=256)], Limit(at_least=257), id="one cut"),
        pytest.param([*whole(100), call(HIDDEN, output_tokens=256)], Limit(at_least=257), id="a hidden cut"),
        pytest.param([*whole(100), call(TRUNCATED, max_tokens=256)], Limit(at_least=257), id="a cut with no count"),
        pytest.param([*whole(100), call(TRUNCATED)], Limit(), id="a cut with no count and no limit"),
        pytest.param([*whole(800, 3), call(TRUNCATED, output_tokens=256)], Limit(at_least=800), id="a few beyond"),
        pytest.param([*whole(800), call(TRUNCATED, output_tokens=256)], Limit(suggested=1024), id="enough beyond"),
        pytest.param([*whole(800), call(LOOPED, output_tokens=9000)], Limit(suggested=1024), id="a loop"),
        pytest.param(
            [*whole(800), call(Stop(Reason.CONTEXT_LIMIT), output_tokens=9000)], Limit(suggested=1024), id="no room"
        ),
        pytest.param(
            [call(TRUNCATED, NORMAL, output_tokens=400, max_tokens=256)], Limit(at_least=257), id="several choices"
        ),
    ],
)
def test_a_limit_is_suggested_only_when_the_data_can_tell(calls, limit):
    assert lengths_of(*calls).limit() == limit


def test_an_injected_answer_says_nothing_of_lengths():
    made_up = call(TRUNCATED, output_tokens=4096)
    lengths = lengths_of(*whole(100), replace(made_up, origin=replace(made_up.origin, injected=True)))
    assert (lengths.percentiles(), lengths.limit()) == ((100, 100, 100), Limit(suggested=128))
