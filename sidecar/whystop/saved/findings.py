"""What reading a file gives."""

import msgspec

from whystop.record import Generation
from whystop.saved.response import NotAResponseError, SavedResponse


class Call(msgspec.Struct, gc=False):
    place: str  # within the file: ":12" for a line, "#3" for the third item, or blank for all of it
    generation: Generation
    custom_id: str | None = None


class Problem(msgspec.Struct, gc=False):
    place: str
    cause: str


Finding = Call | Problem
STRAY_TEXT = "some text between the events or documents is neither, and was not read"


def concluded(place: str, response: SavedResponse) -> Finding:
    try:
        return Call(place, response.explained())
    except NotAResponseError as error:
        return Problem(place, str(error))
