"""What a dialect provides.

Its `read` reports what it sees and judges nothing. Whatever bears on the cost goes in `facts.bill`, and `facts.closed`
is set at the closing marker.
"""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any, NamedTuple

from whystop.dialects.conversation import Conversation
from whystop.dialects.requests import Request, reader_of
from whystop.stops.facts import Facts

Reader = Callable[[Facts, bytes], None]  # notes what one JSON document says
Json = dict[str, Any]


class Part(Enum):
    """How much of a response a document is."""

    WHOLE = auto()
    OPENING = auto()  # the first event of a stream
    EVENT = auto()
    TRAILER = auto()  # an event that can follow the end
    EITHER = auto()  # an event and a whole response look alike
    ERROR = auto()  # all of a response, or the end of any API's stream


class Recognised(NamedTuple):
    dialect: "Dialect"
    part: Part
    response_id: str | None = None  # where each event repeats it
    model: str | None = None  # likewise, in APIs that may give no id


def openai_envelope(status: int, code: str, message: str) -> Json:
    kind = "server_error" if status >= 500 else "invalid_request_error"
    return {"error": {"message": message, "type": kind, "code": code}}


def flat_envelope(status: int, code: str, message: str) -> Json:
    return {"message": message, "code": code}


@dataclass(frozen=True, eq=False)
class Dialect:
    name: str
    read: Reader | None = None
    recognise: Callable[[Json], Recognised | None] | None = None  # by its marks, where no path says
    posts: re.Pattern[str] | None = None  # paths that start a generation
    shared_posts: re.Pattern[str] | None = None  # those of them that other APIs use too, so that the marks decide
    polls: re.Pattern[str] | None = None  # paths that show a background job
    sockets: re.Pattern[str] | None = None
    conversation: type[Conversation] | None = None
    read_request: Reader = reader_of(Request)  # noqa: RUF009
    read_headers: Callable[[Facts, Mapping[str, str]], None] | None = None
    error_envelope: Callable[[int, str, str], Json] = openai_envelope  # our own errors, as its SDKs expect them
    operation: str = "chat"  # in OpenTelemetry's GenAI conventions


def paths(pattern: str) -> re.Pattern[str]:
    """Matches the end of a path, as prefixes vary. A group named `model` gives the model."""
    return re.compile(f"(?:{pattern})/?$")


def text_at(body: Json, name: str) -> str:
    """For marks, which must expect any JSON at all. These give an empty value for one of another type."""
    value = body.get(name)
    return value if isinstance(value, str) else ""


def object_at(body: Json, name: str) -> Json:
    value = body.get(name)
    return value if isinstance(value, dict) else {}


def first_at(body: Json, name: str) -> Json:
    value = body.get(name)
    return value[0] if isinstance(value, list) and value and isinstance(value[0], dict) else {}
