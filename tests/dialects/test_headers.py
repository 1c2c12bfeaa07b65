import pytest

from whystop.dialects.headers import headroom_of


def limits(spelling, **pairs):
    return {
        spelling.format(name.replace("_", "-"), part): str(value)
        for name, pair in pairs.items()
        for part, value in zip(("remaining", "limit"), pair, strict=True)
    }


USUAL, ANTHROPIC = "x-ratelimit-{1}-{0}", "anthropic-ratelimit-{0}-{1}"
HEADERS = {
    "openai": (limits(USUAL, requests=(9, 10), tokens=(50, 100)), {"requests": 0.9, "tokens": 0.5}),
    "anthropic": (
        limits(ANTHROPIC, requests=(9, 10), tokens=(100, 120), input_tokens=(100, 100), output_tokens=(0, 20)),
        {"requests": 0.9, "tokens": 0},
    ),
    "anthropic workspace": (limits(ANTHROPIC, tokens=(1, 10), input_tokens=(90, 100)), {"tokens": 0.1}),
    "openai project": (limits(USUAL, tokens=(99, 100), project_tokens=(0, 60)), {"tokens": 0}),
    "anthropic fast": (limits("anthropic-fast-{0}-{1}", input_tokens=(9, 10), output_tokens=(1, 10)), {"tokens": 0.1}),
    "mistral": (
        limits(USUAL, req_60_second=(144, 360), tokens_minute=(9, 10), tokens_month=(20, 100)),
        {"requests": 0.4, "tokens": 0.2},
    ),
    "cerebras": (
        limits(USUAL, requests_minute=(9, 10), requests_day=(1, 100), tokens_minute=(9, 10), tokens_hour=(30, 100)),
        {"requests": 0.01, "tokens": 0.3},
    ),
    "together": ({"x-ratelimit-remaining": "1", "x-ratelimit-limit": "2"}, {"requests": 0.5}),
    "hugging face": (
        {"x-ratelimit-remaining": "199", "x-ratelimit-limit": "100", **limits(USUAL, tokens=(8.25, 16.5))},
        {"requests": 1, "tokens": 0.5},
    ),
    "no whole": ({"x-ratelimit-remaining-tokens": "5"}, {}),
}


@pytest.mark.parametrize(("headers", "expected"), HEADERS.values(), ids=HEADERS)
def test_the_tightest_limit_stands(headers, expected):
    assert headroom_of(headers) == expected


@pytest.mark.parametrize("pair", [(-1, -1), (-1, 10), (0, 0), ("nan", 1), (1, "inf"), ("1e999", 1), ("", "1k")])
def test_what_is_no_share_is_left_out(pair):
    assert headroom_of(limits(USUAL, tokens=pair)) == {}
