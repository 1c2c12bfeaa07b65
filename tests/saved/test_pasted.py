"""What the official SDKs print, as people paste it."""

import traceback

import pytest

from tests.mock import sdk_calls
from tests.mock.sdk_calls import MESSAGES
from tests.saved.samples import fields, outcomes
from whystop.saved.pasted import PRINTED_OBJECT


@pytest.mark.parametrize("call", [sdk_calls.openai_chat, sdk_calls.anthropic_messages, sdk_calls.gemini_generate])
@pytest.mark.parametrize("printed", [traceback.format_exception_only, traceback.format_exception])
def test_an_exception_is_read(mock_url, call, printed):
    with pytest.raises(Exception, match="context window") as caught:
        call(mock_url, "prompt-too-long", False)
    record = fields("".join(printed(caught.value)))
    assert (record["reason"], record["detail"], record["status"]) == ("context_limit", "prompt", 400)


def test_several_errors_among_other_text():
    text = 'API Error: 529 {"type":"error","error":{"type":"overloaded_error"}}\nhello\nError code: 402 - {\'cut\n'
    assert outcomes(text) == [
        (":1", "error"),
        (":2", "this line is neither an SDK's error nor part of its traceback"),
        (":3", "error"),
    ]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (
            "An error occurred (ValidationException) when calling the Converse operation: Input is too long",
            "context_limit",
        ),
        ("An error occurred (ThrottlingException) when calling the Converse operation (retried): No.", "rate_limit"),
        ("openai.InternalServerError: Error code: 502\r\n", "server"),
        ("Error code: 429 - {\n  'error': {\n    'code': 'insufficient_quota'\n  }\n}\n", "quota"),
        ("level=error msg=Error code: 400 - {'error': {'message': 'The prompt is too long'}}", "context_limit"),
    ],
)
def test_other_ways_of_printing_an_error(text, expected):
    record = fields(text)
    assert record.get("error_kind", record["reason"]) == expected


def test_a_traceback_of_another_error_is_reported():
    text = (
        'Traceback (most recent call last):\n  File "a.py"\n    call()\nopenai.APITimeoutError: Late.\nError code: 500'
    )
    assert [place for place, _ in outcomes(text)] == [":4", ":5"]


def test_a_printed_object_is_told_what_to_save(mock_url):
    reply = sdk_calls.openai_client(mock_url).chat.completions.create(model="m", messages=MESSAGES)
    gemini = sdk_calls.gemini_client(mock_url).models.generate_content(model="m", contents="a")
    for text in (repr(reply), repr([reply]), str(reply.model_dump()), str(gemini), "{\n  id: 'chatcmpl-1',\n}"):
        assert outcomes(text) == [("", PRINTED_OBJECT)]
