import json
from itertools import pairwise

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from whystop.stops.json_check import JsonCheck

VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | st.text(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=4), inner, max_size=3),
    max_leaves=8,
)
DOCUMENTS = st.builds(json.dumps, VALUES, ensure_ascii=st.booleans(), indent=st.sampled_from([None, 1]))
TOKENS = st.sampled_from([*'{}[]:," \n\f\\u1-.e/é', "true", "NaN", "\\u00e9", "\\ud83d", '"a"', "00"])


@st.composite
def damaged(draw):
    text = draw(DOCUMENTS)
    start = draw(st.integers(0, len(text)))
    return text[:start] + draw(TOKENS | st.just("")) + text[draw(st.integers(start, len(text))) :]


def json_refuses(text):
    def refuse(constant):
        raise ValueError(constant)

    try:
        json.loads(text, parse_constant=refuse)
    except ValueError:
        return bool(text.strip(" \t\r\n"))  # no arguments at all are fine
    return False


def checked(*fragments):
    check = JsonCheck()
    for fragment in fragments:
        check.add(fragment.encode())
        check.catch_up()
    return check


@settings(max_examples=600)
@given(DOCUMENTS | damaged() | st.lists(TOKENS, max_size=8).map("".join), st.lists(st.integers(0, 60), max_size=8))
@example('"\\u12"', [2])
@example('["\\\\","\\""]', [3, 8])
@example("1e999", [])
@example("[1.]", [])
@example("[1e+]", [])
def test_the_checker_agrees_with_json(text, cuts):
    fragments = [text[start:end] for start, end in pairwise([0, *sorted(cuts), None])]
    assert checked(*fragments).is_broken() == checked(*text).is_broken() == json_refuses(text)


def test_a_long_string_is_still_checked():
    fragments = ['{"a":"', *["x" * 1000] * 1000]
    assert checked(*fragments).is_broken()
    assert not checked(*fragments, '"}').is_broken()


def test_a_long_array_is_checked_in_constant_memory():
    check = checked("[", *['{"a":[1,"b"]},' * 1000] * 100)
    assert check.is_broken()
    assert len(check._skeleton) < 10
    check.add(b"1]")
    assert not check.is_broken()


@pytest.mark.parametrize("text", ["[" * 1000, "[" + "1" * 1000])
def test_past_its_limits_the_check_gives_up_and_claims_nothing(text):
    check = checked(text)
    assert (check.is_broken(), check.gave_up) == (False, True)
