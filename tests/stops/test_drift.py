"""An SDK upgrade that brings a new stop value fails here, before a user meets it as `unmapped`."""

from enum import EnumType
from pkgutil import resolve_name
from typing import Literal, get_args, get_origin

import botocore.session
import pytest

from whystop.dialects.openai_responses import UNFINISHED
from whystop.stops.table import STOP_VALUES

# A type, or a model with the name of its field.
SOURCES = [
    "openai.types.chat.chat_completion:Choice finish_reason",
    "openai.types.chat.chat_completion_chunk:Choice finish_reason",
    "openai.types:CompletionChoice finish_reason",
    "openai.types.responses:ResponseStatus",
    "openai.types.responses.response:IncompleteDetails reason",
    "openai.types.realtime:RealtimeResponse status",
    "openai.types.realtime:RealtimeResponseStatus reason",
    "anthropic.types:StopReason",
    "anthropic.types.beta:BetaStopReason",
    "google.genai.types:FinishReason",
    "google.genai.types:TurnCompleteReason",
    "google.genai.interactions:Interaction status",
    "cohere.types:ChatFinishReason",
    "cohere.types:FinishReason",
    "cohere.types:ChatStreamEndEventFinishReason",
    "mistralai.client.models:ChatCompletionChoiceFinishReason",
    "mistralai.client.models:CompletionResponseStreamChoiceFinishReason",
    "groq.types.chat.chat_completion:Choice finish_reason",
    "groq.types.chat.chat_completion_chunk:Choice finish_reason",
]


def values_of(kind):
    if isinstance(kind, EnumType):
        return {member.value for member in kind}
    if get_origin(kind) is Literal:
        return set(get_args(kind))
    return set().union(*map(values_of, get_args(kind)))


def assert_all_known(values):
    assert values, "the SDK no longer lists its values here"
    assert {value.lower() for value in values} - STOP_VALUES.keys() - UNFINISHED == set()


@pytest.mark.parametrize("source", SOURCES)
def test_the_table_has_every_value_of_the_sdk(source):
    name, _, field = source.partition(" ")
    found = resolve_name(name)
    assert_all_known(values_of(found.model_fields[field].annotation if field else found))


def test_the_table_has_every_value_of_bedrock():
    assert_all_known(botocore.session.Session().get_service_model("bedrock-runtime").shape_for("StopReason").enum)
