"""The checks on an answer's text: what they find, however it is split, and how little they keep."""

import gc
import json
import sys
from itertools import pairwise
from textwrap import indent

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.dialects.bodies import CHAT, DONE, GEMINI, completion, delta, record, sse, verdict
from whystop.stops.facts import Facts
from whystop.stops.markup import BARE_CALLS, CALL_MARKERS, THOUGHT_TAGS
from whystop.stops.table import BUILT_IN

TOOLS = {"model": "m", "tools": [{"type": "function"}]}
JSON = {"model": "m", "response_format": {"type": "json_object"}}
PROSE = " ".join(f"Sentence number {n} is about something else." for n in range(200))
BARE_CALL_EXAMPLE = BARE_CALLS[0].example
NORMAL, IN_TEXT = ("end_turn", None), ("malformed_call", "in_text")


def said(text, request=None, finish_reason="stop"):
    return verdict(record(CHAT, completion(finish_reason, {"content": text}), request))


@pytest.mark.parametrize("example", [marker.example for marker in CALL_MARKERS])
def test_each_marker_is_found_anywhere_but_in_quoted_code(example):
    for text in (example, f"{PROSE}\n{example}", f"{example}\n{PROSE}", f"A stray ` here.\n{example}"):
        assert said(text, TOOLS) == IN_TEXT
    assert said(f"It looks like this:\n```xml\n{PROSE}\n{example}\n```", TOOLS) == said(example) == NORMAL


@pytest.mark.parametrize("margin", ["> ", "  >", "    ", "\t"])
@pytest.mark.parametrize("example", [marker.example for marker in CALL_MARKERS])
def test_a_block_quote_and_indented_code_only_quote_a_call(example, margin):
    for lines in (example, f"{PROSE} {example}"):
        assert said(f"The log says:\n\n{indent(lines, margin)}", TOOLS) == NORMAL
    assert said(f"The log says:\n\n{margin}No such file.\n{example}", TOOLS) == IN_TEXT


@pytest.mark.parametrize(
    ("text", "request_", "expected"),
    [
        (BARE_CALL_EXAMPLE, TOOLS, IN_TEXT),
        (BARE_CALL_EXAMPLE, TOOLS | JSON, NORMAL),
        ('<think><tool_call>{"name": "f"}', TOOLS, IN_TEXT),
        ('<think><tool_call>{"name": "f"}</think>Done.', TOOLS, NORMAL),
        ('Write `<tool_call>{"name": "f"}` there.', TOOLS, NORMAL),
        ('> <tool_call>{"name": "f"}', TOOLS, NORMAL),
        ('<function_calls>\n    <invoke name="f">\n    </invoke>', TOOLS, IN_TEXT),
        ('Let me check.\n    <tool_call>{"name": "f"}', TOOLS, IN_TEXT),
        ('Steps:\n1. Look\n    - read the file.<tool_call>{"name": "f"}', TOOLS, IN_TEXT),
        ('The query gives:\n[Row(id=1, name="a"), Row(id=2, name="b")]', TOOLS, NORMAL),
        ('It writes “<tool_call>{"name": "f"}” first.', TOOLS, NORMAL),
        ("The <tool_call> tag wraps a call.", TOOLS, NORMAL),
        ("Qwen writes <tool_call> (a tag) and Mistral writes [TOOL_CALLS] (a token).", TOOLS, NORMAL),
        ("Look for <tool_call> tags\nin the log, or <tool_call> <tool_response> pairs.", TOOLS, NORMAL),
        ('The parser saw "<tool_call>{" and gave up.', TOOLS, NORMAL),
        ('{"name": "resnet", "parameters": 25000000}', TOOLS, NORMAL),
        ('{"name": "f", "parameters": {"type": "object"}}', TOOLS, NORMAL),
        ("[f(x) for x in xs]", TOOLS, NORMAL),
        ("[sorted(key=len)](https://example.com/sorted) does that.", TOOLS, NORMAL),
        ("[plot(kind='bar') in the manual](https://example.com/plot)", TOOLS, NORMAL),
        ('[run(code="handlers[0](1)")]', TOOLS, IN_TEXT),
        ("<tool_call>search\n<arg_key>", TOOLS, IN_TEXT),
        ('<tool_call> search(query="a")', TOOLS, IN_TEXT),
        ("The zero matrix:\n" + "0 0 0 0 0 0 0 0\n" * 40, None, NORMAL),
        ("A third is 0." + "3" * 500, None, NORMAL),
        ("Models open with <think> sometimes.", None, NORMAL),
        ("```json\n{}\n```", JSON, ("end_turn", "bad_json")),
        ("{} {}", JSON, ("end_turn", "bad_json")),
        ('"a": 1}', {**JSON, "messages": [{"role": "assistant", "content": "{"}]}, NORMAL),
        (json.dumps([{"id": 0, "tags": []}] * 500), JSON, NORMAL),
        (json.dumps([0] * 500, indent=1), None, NORMAL),
        ("| a | b |\n|---|---|\n" + "| 0 | 0 |\n" * 100, None, NORMAL),
        ("Title\n" + "=" * 500, None, NORMAL),
        ("Go on, " * 57, None, NORMAL),
        ("Go on, " * 58, None, ("end_turn", "repetition")),
        (PROSE + "我不知道。" * 100, None, ("end_turn", "repetition")),
        (PROSE[:250] * 7, None, NORMAL),
        (PROSE[:250] * 8, None, ("end_turn", "repetition")),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else "",
)
def test_findings_and_their_look_alikes(text, request_, expected):
    assert said(text, request_) == expected


@pytest.mark.parametrize("example", [call.example for call in BARE_CALLS])
def test_a_call_with_no_marker_counts_only_if_it_opens_the_answer(example):
    for text in (f"\n{example}", f"{example}\nThat should do."):
        assert said(text, TOOLS) == IN_TEXT
    for text in (f"A call looks like {example}", f"Like so:\n{example}\nSend that [1]", f"The data is:\n{example}"):
        assert said(text, TOOLS) == NORMAL


@pytest.mark.parametrize(("output", "reason"), [(5000, "max_tokens"), (4096, "max_tokens"), (4999, "context_limit")])
def test_a_round_count_is_the_providers_cap_even_if_the_sum_looks_like_a_window(output, reason):
    usage = {"prompt_tokens": 8192 - output, "completion_tokens": output}
    assert record(CHAT, completion("length", usage=usage), {"max_tokens": 8000})["reason"] == reason


@pytest.mark.parametrize(
    ("prompt", "tokens", "is_cut"),
    [
        (("name" + " " * 90 + "12\n") * 100, 520, False),
        (("Title\n" + "=" * 100 + "\n") * 100, 450, False),
        ("Сегодня хорошая погода " * 100, 512, False),
        ("สวัสดีครับวันนี้อากาศดี" * 100, 550, False),
        ("Сегодня хорошая погода " * 400, 512, True),
        ("今天天气很好。" * 400, 600, True),
        (PROSE, 600, True),
    ],
    ids=lambda value: str(value)[:8],
)
def test_padding_and_other_alphabets_do_not_pass_for_a_cut_prompt(prompt, tokens, is_cut):
    body = {"model": "m", "response": "hi", "done": True, "done_reason": "stop", "prompt_eval_count": tokens}
    found = record("/api/generate", body, {"model": "m", "prompt": prompt})
    assert verdict(found) == (("context_limit", "prompt_truncated") if is_cut else NORMAL)


def test_white_space_until_the_limit_is_a_loop():
    assert said('{"a": 1,' + " \n" * 500, JSON, "length") == ("max_tokens", "repetition")


@pytest.mark.parametrize(("opening", "closing"), THOUGHT_TAGS.items())
def test_a_thought_is_not_an_answer(opening, closing):
    assert said(f"\n{opening}Hm") == said(f"{opening}Hm{closing}\n") == ("end_turn", "no_output")
    assert said(f"{opening}Hm{closing}\n[1]", JSON) == NORMAL


FRAGMENTS = st.sampled_from(
    [
        *("<think>", "</think>", "<", "`", "```", "\n", " ", "é🙂", '"', "\\", "[", "]", '{"a":', "}", "1,", "1"),
        *("\n> ", "\n    ", "\n\n    ", "functions.", "f:0{"),
        *('<tool_call>{"', BARE_CALL_EXAMPLE, "again and " * 45, PROSE[:3000], json.dumps(PROSE[:3100])),
    ]
)


@settings(max_examples=500)
@given(st.lists(FRAGMENTS, max_size=7), st.sampled_from([TOOLS, JSON, TOOLS | JSON]), st.booleans(), st.data())
def test_a_stream_gets_the_verdict_of_the_whole_text_however_it_is_split(fragments, request, limited, data):
    text, finish_reason = "".join(fragments), "length" if limited else "stop"
    cuts = sorted(data.draw(st.lists(st.integers(0, len(text)), max_size=10)))
    evenly = range(0, len(text), max(len(text) // 100, data.draw(st.integers(1, 5))))
    for starts in ([0, *cuts], evenly):
        pieces = [delta(content=text[start:end]) for start, end in pairwise([*starts, None])]
        streamed = record(CHAT, sse(*pieces, delta(finish_reason), DONE), request)
        assert verdict(streamed) == said(text, request, finish_reason)


def text_held_by(root):
    seen, waiting, size = set(), [root], 0
    while waiting:
        item = waiting.pop()
        if isinstance(item, str | bytes | bytearray):
            size += sys.getsizeof(item) - sys.getsizeof(type(item)()) if id(item) not in seen else 0
        elif id(item) not in seen and (isinstance(item, dict) or type(item).__module__.startswith("whystop")):
            waiting += item.values() if isinstance(item, dict) else gc.get_referents(item)
        seen.add(id(item))
    return size


@pytest.mark.parametrize("text", [PROSE, json.dumps([{"a": PROSE[:99]}] * 99), f"<think>{PROSE}"], ids=len)
def test_an_open_choice_holds_at_most_4_kb(text):
    facts = Facts(BUILT_IN.call_markers)
    facts.wants_json = facts.offers_tools = True
    choice, sizes = facts.choice(), []
    for start in range(0, len(text), 13):
        choice.text(text[start : start + 13])
        sizes.append(text_held_by(choice))
    assert 2000 < max(sizes) <= 4096


def test_only_a_request_that_asks_pays_for_a_check():
    choice = Facts(BUILT_IN.call_markers).choice()
    choice.text("Hello")
    assert (choice.transcript.answer.json, choice.transcript.answer.markup) == (None, None)


@pytest.mark.parametrize("tail", [b'data: {"cand', b"da", b'data: {"candidates": []'])
def test_a_clean_close_inside_an_event_is_a_cut_even_after_a_stop_value(tail):
    stopped = sse({"candidates": [{"content": {"parts": [{"text": "a"}]}, "finishReason": "STOP"}]})
    assert verdict(record(GEMINI, stopped)) == NORMAL
    assert verdict(record(GEMINI, stopped + tail)) == ("cut_off", "early_end")
