"""Whatever a request holds, the normal ending is one that whystop finds nothing wrong with."""

from hypothesis import given, settings
from hypothesis import strategies as st

import whystop
from whystop.mock.answer import RejectedError
from whystop.mock.request import read_call
from whystop.mock.routes import GENERATIONS

NAMES = "type name function mode tools allowed_tools format schema json_schema parameters any role content num_ctx"
WORDS = st.sampled_from(["function", "required", "none", "auto", "any", "json", "json_object", "object", "tool", ""])
VALUES = st.recursive(
    WORDS | st.integers(1, 3) | st.none(),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(NAMES.split()), inner, max_size=3),
    max_leaves=6,
)
FIELDS = "tools tool_choice functions function_call response_format text format max_tokens messages options"
BODIES = st.dictionaries(st.sampled_from(FIELDS.split()), VALUES, min_size=2, max_size=6)
APIS = [api for api in GENERATIONS.values() if "tool-call" in api.stops]


@settings(max_examples=300)
@given(BODIES)
def test_the_normal_ending_raises_no_finding(body):
    for api in APIS:
        try:
            answer = api.answer(read_call(body, stream=False), "normal")
        except RejectedError:  # as a provider would reject it
            return
        assert not whystop.explain(api.whole(answer), request=body).abnormal
