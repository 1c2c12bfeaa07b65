"""What may be recorded of a code from the wire, in every place where one can stand."""

import random
import string

import pytest

from tests.dialects.bodies import CHAT, GEMINI, MESSAGES, RESPONSES, completion, encode, record
from tools.playback import Playback
from whystop.stops.codes import without_a_key
from whystop.stops.signatures import CODES
from whystop.stops.table import BUILT_IN, STOP_VALUES

SECRETS = [
    "Incorrect API key provided: abc",
    "sk-proj-abcdef",
    "bad_key:sk-abcdef",
    "error: sk-abcdef",
    "密钥无效abc",
    "AIzaSyD4x9",
    "3f9a1c07d2e84b56a7c1",
    "123e4567-e89b-12d3-a456-426614174000",
    "x" * 65,
]
PLACES = {
    "finish_reason": lambda text: (CHAT, completion(text)),
    "native_finish_reason": lambda text: (CHAT, completion("stop", native_finish_reason=text)),
    "status": lambda text: (RESPONSES, {"status": text}),
    "incomplete_details": lambda text: (RESPONSES, {"status": "incomplete", "incomplete_details": {"reason": text}}),
    "stop_reason": lambda text: (MESSAGES, {"type": "message", "stop_reason": text}),
    "category": lambda text: (
        MESSAGES,
        {"type": "message", "stop_reason": "refusal", "stop_details": {"category": text}},
    ),
    "blockReason": lambda text: (GEMINI, {"promptFeedback": {"blockReason": text}}),
    **{f"error.{name}": lambda text, name=name: (CHAT, {"error": {name: text}}) for name in ("code", "type", "status")},
}


@pytest.mark.parametrize("place", PLACES)
def test_a_code_is_recorded_and_a_message_is_not(place):
    assert "brand_new" in str(record(*PLACES[place]("brand_new")))
    for secret in SECRETS:
        found = record(*PLACES[place](secret))
        assert secret[-6:] not in str(found)
        assert found["reason"] != "end_turn"


def test_real_codes_pass():
    codes = ["ThrottlingException", "InternalError.Algo.InvalidParameter", "rate-limit", "1113", "HTTPError", "E4001"]
    for code in (*codes, *CODES, *STOP_VALUES, "function_call_filter: MALFORMED_FUNCTION_CALL"):
        assert BUILT_IN.recordable(code) == code


@pytest.mark.parametrize("alphabet", [string.ascii_letters + string.digits, string.hexdigits[:16]], ids=["62", "hex"])
def test_random_keys_with_no_prefix_do_not_pass(alphabet):
    chance = random.Random(1)
    keys = ("".join(chance.choices(alphabet, k=32)) for _ in range(20_000))
    assert list(filter(BUILT_IN.recordable, keys)) == []


@pytest.mark.parametrize("value", [{"type": "length"}, ["length"], 1.5, True])
def test_a_stop_value_of_another_type_is_unreadable_and_counted(value):
    found = record(CHAT, completion(value, {"tool_calls": [{"id": "a", "function": {"arguments": "{}"}}]}))
    assert (found["reason"], found["detail"], found["reader_fault"]) == ("unknown", "unreadable", "unexpected_type")


def test_any_other_field_of_another_type_is_counted_and_raises_no_alarm():
    found = record(CHAT, completion("stop", {"content": 42}))
    assert (found["reason"], found["detail"], found["reader_fault"]) == ("end_turn", None, "unexpected_type")


@pytest.mark.parametrize(
    ("model", "recorded"),
    [
        ("sk-proj-Ab3_x-9fQ2mL7vR4tY8uK1pZ6wE5s-H0jD", "redacted"),
        ("openai/sk-ant-api03-Ab3x9fQ2mL7vR4tY8uK1", "openai/redacted"),
        ('"sk-proj-Ab3x9fQ2mL7vR4tY8uK1"', '"redacted'),
        ("openai:sk-proj-Ab3x9fQ2mL7vR4tY8uK1", "openai:redacted"),
        ("OPENAI_API_KEY=sk-proj-Ab3x9fQ2mL7vR4tY8uK1", "OPENAI_API_KEY=redacted"),
        ("ya29.c.c0Ab3x9fQ2mL7vR4tY8uK1", "redacted"),
        ("task-specific-summariser-for-tickets", None),
        ("AIzaSyAb3x9fQ2mL7vR4tY8uK1pZ6wE5sH0jDcN", "redacted"),
        ("hf.co/bartowski/SmolLM2-135M-Instruct-GGUF:Q4_K_M", None),
        ("acme/Llama-2-7b-hf-20240115123045123", None),
        ("hf_DeepSeekR1DistillQwen", None),
        ("ft:gpt-4o-mini-2024-07-18:sk-telecom:customersupportbot:9AbCdEfG", None),
        ("xai-grok-4-fast-non-reasoning-latest", None),
        ("ft:gpt-4o-2024-08-06:org::Ab3x9fQ2mL7vR4tY", None),
    ],
)
def test_a_key_in_the_place_of_a_model_is_not_recorded(model, recorded):
    playback = Playback()
    playback.call(CHAT, encode({"model": model}), [encode({**completion("stop"), "model": model})])
    [found], [request] = playback.records, playback.requests
    assert {found["model"], found["response_model"], request.model} == {recorded or model}


@pytest.mark.parametrize(("prefix", "size"), [("AIzaSy", 33), ("sk-", 22), ("Bearer sk-proj-", 156), ("nvapi-", 64)])
def test_no_random_key_passes_for_a_model(prefix, size):
    chance = random.Random(1)
    keys = [prefix + "".join(chance.choices(string.ascii_letters + string.digits + "-_", k=size)) for _ in range(2000)]
    assert {without_a_key(key).removeprefix("Bearer ") for key in keys} == {"redacted"}
