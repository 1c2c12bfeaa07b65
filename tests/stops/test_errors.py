"""Errors in wording that no table quotes. The sentences are invented, and their expectations model-labelled."""

import pytest

from tests.dialects.bodies import CHAT, completion, encode, record, verdict
from tools.playback import Playback
from whystop.config.errors import UserError
from whystop.config.settings import load_settings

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
]


def failed(status, message, **options):
    return record(CHAT, {"error": {"message": message}}, status=status, **options)


@pytest.mark.parametrize(("status", "message", "expected"), WORDINGS)
def test_wording(status, message, expected):
    found = failed(status, message)
    assert found.get("error_kind", found["reason"]) == expected


@pytest.mark.parametrize(("status", "header", "advice"), [(400, "true", "retry"), (500, "false", None)])
def test_the_provider_has_the_last_word_on_retrying(status, header, advice):
    assert failed(status, "No.", headers={"x-should-retry": header})["advice"] == advice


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
