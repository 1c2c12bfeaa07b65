"""Errors in wording that no table quotes. The sentences are invented, and their expectations model-labelled."""

import pytest

from tests.dialects.bodies import CHAT, completion, encode, record, verdict
from tools.playback import Playback
from whystop.config.errors import UserError
from whystop.config.settings import load_settings
from whystop.stops.signatures import SIGNATURES, STATUS_WORDS, VAGUE_SIGNATURES

# The status, the message, and the reason or the kind that it comes to.
WORDINGS = [
    (400, "The input (9000 tokens) is longer than the model's context length (8192 tokens).", "context_limit"),
    (400, "Prompt length 9000 exceeds the maximum allowed length.", "context_limit"),
    (413, "Your conversation is too long for this model.", "context_limit"),
    (400, "Your request does not fit in the context window.", "context_limit"),
    (429, "Too many tokens, please wait before trying again.", "rate_limit"),
    (504, "context deadline exceeded", "timeout"),
    (400, "max_tokens must be at most 8192.", "request"),
    (400, "Unknown parameter: timeout.", "request"),
    (404, "No such model: openrouter/minimax-m2", "request"),
    (403, "Your team has run out of credits.", "quota"),
    (429, "Monthly spending limit reached.", "quota"),
    (429, "Rate limit exceeded: free-models-per-day", "quota"),
    (429, "Quota exceeded for generate_content_free_tier_requests, limit: 10. Please retry in 21.5s.", "rate_limit"),
    (429, "You are limited to 40 calls / minute.", "rate_limit"),
    (429, "The engine is overloaded right now.", "overloaded"),
    (400, "API key expired. Renew it.", "auth"),
    (400, "Your request was rejected by our safety system.", "content_filter"),
    (500, "Unable to parse the tool call in the output.", "malformed_call"),
    (500, "Service unavailable.", "server"),
    (498, "No room in the flex tier.", "overloaded"),
    (424, "The model failed.", "server"),
    (400, "prompt_tokens (9000) must be less than max_seq_len (8192)", "context_limit"),
    (403, "Input plus max_tokens must be less than the context length.", "context_limit"),
    (400, "The prompt (9000 tokens) is too long.", "context_limit"),
    (400, "Your messages have 9,000 tokens, and 8,192 are allowed.", "context_limit"),
    (400, "The context window is full.", "context_limit"),
    (402, "Prompt tokens exceed what the free plan allows.", "quota"),
    (400, "Bad request: max_tokens cannot exceed 8192, so lower the max output tokens.", "request"),
    (400, "max_tokens must be less than 8192, which is under the context window.", "request"),
    (404, "No such thing. Try dolphin-uncensored.", "request"),
    (400, "There is no room left in the context window.", "context_limit"),
    (400, "Your input exceeds the maximum number of tokens.", "context_limit"),
    (400, "The guardrail's validation failed.", "request"),
    (400, "You may stop up to 4 times.", "request"),
    (500, "The moderation service failed.", "server"),
    (429, "The 3-hour limit is reached.", "quota"),
    (429, "We are limiting requests for now. This is not your usage limit.", "rate_limit"),
    (400, "The thinking budget is too low.", "request"),
    (400, "Invalid schema for function 'get_daily_limit'.", "request"),
    (400, "Failed to parse tool call arguments in messages[2].", "request"),
    (403, "This project does not have enough credit.", "quota"),
    (400, "Insufficient dollar or token balance.", "quota"),
    (401, "This user is over budget.", "quota"),
    (429, "Rate limit hit. Retry after 43200 seconds.", "quota"),
    (429, "Rate limit hit. Try again in 3h20m.", "quota"),
    (429, "Limited to 20 requests per minute. Buy credits to lift your plan limit.", "rate_limit"),
    (429, "Quota exceeded, so slow down.", "rate_limit"),
    (429, "We are out of capacity.", "overloaded"),
    (503, "Down for a moment. Try again in 5 seconds.", "overloaded"),
    (500, "Something broke. Retry after 2 seconds.", "server"),
    (500, "The authentication database crashed.", "server"),
    (400, "This key has been revoked.", "auth"),
    (400, "The image holds NSFW content.", "content_filter"),
    (400, "Rejected by a guardrail.", "content_filter"),
    (400, "The model generated a tool call that was not offered.", "malformed_call"),
]


def failed(status, message, **options):
    return record(CHAT, {"error": {"message": message}}, status=status, **options)


@pytest.mark.parametrize(("status", "message", "expected"), WORDINGS)
def test_wording(status, message, expected):
    found = failed(status, message)
    assert found.get("error_kind", found["reason"]) == expected


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ({"error_code": 17, "error_msg": "The daily limit is reached."}, ("error", "in_body", "quota")),
        ({"code": 503, "message": "Later."}, ("error", "in_body", "overloaded")),
        ({"code": 200, "message": "Fine."}, ("unknown", "missing", None)),
        ({"code": 7, "message": "Noted.", **completion()}, ("end_turn", None, None)),
    ],
)
def test_a_code_and_a_message_under_a_200(body, expected):
    found = record(CHAT, body)
    assert (*verdict(found), found.get("error_kind")) == expected


@pytest.mark.parametrize(
    ("code", "message", "kind"),
    [("throttlingException", "Too many tokens.", "rate_limit"), ("server_error", "Retry in 5 seconds.", "server")],
)
def test_a_code_stands_in_for_a_missing_status(code, message, kind):
    assert record(CHAT, {"error": {"type": code, "message": message}})["error_kind"] == kind


@pytest.mark.parametrize(("status", "header", "advice"), [(400, "true", "retry"), (500, "false", None)])
def test_the_provider_has_the_last_word_on_retrying(status, header, advice):
    assert failed(status, "No.", headers={"x-should-retry": header})["advice"] == advice


def test_no_phrase_repeats_a_group_without_a_bound():
    """Such a pattern can take exponential time, and the message comes from the wire."""
    phrases = [phrase for each in (*SIGNATURES, *VAGUE_SIGNATURES, *STATUS_WORDS) for phrase in each.phrases]
    assert [phrase for phrase in phrases if ")*" in phrase or ")+" in phrase] == []


def table_from(tmp_path, text):
    (tmp_path / "whystop.toml").write_text(text)
    return load_settings({}, tmp_path / "whystop.toml").tables["openai_chat"]


def test_a_user_adds_codes_phrases_and_markers(tmp_path):
    text = """
        call_markers = ["<<run"]
        errors.codes = { TEAM_BUDGET = "quota" }
        errors.phrases = { "Over (max) capacity" = "context_limit" }
    """
    playback = Playback(table_from(tmp_path, text))
    playback.call(CHAT, b"{}", [b'{"error": {"code": "team_budget"}}'], status=429)
    playback.call(CHAT, b"{}", [b'{"error": "it is over (MAX) capacity"}'], status=503)
    playback.call(CHAT, b'{"tools": [1]}', [encode(completion("stop", {"content": "<<run it"}))])
    quota, overflow, markup = playback.records
    assert (quota["error_kind"], quota["advice"]) == ("quota", None)
    assert [verdict(overflow), verdict(markup)] == [("context_limit", "prompt"), ("malformed_call", "in_text")]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('errors.codes = { a = "end_turn" }', "unknown kind"),
        ('errors.phrases = { " " = "quota" }', "would match every error"),
        ('call_markers = [""]', "visible text"),
    ],
)
def test_a_wrong_addition_is_refused(tmp_path, text, cause):
    with pytest.raises(UserError, match=cause):
        table_from(tmp_path, text)
