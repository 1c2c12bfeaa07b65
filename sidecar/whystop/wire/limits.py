"""How much we read and hold. Past a limit the traffic still flows, and the record says what was left unread."""

from enum import StrEnum

KB = 1024
MB = 1024 * KB

STEP = 128 * KB  # read in one go, before other streams get their turn
ABRIDGE_FROM = 6 * MB  # a larger document loses its long strings as it arrives, which costs more than parsing it
MAX_DOCUMENT = 48 * MB  # after abridging
MAX_INFLATED = 512 * MB  # of one compressed body or message
MAX_OBJECTS = 500_000  # in one document: decoded, each costs far more than its bytes
MAX_PARTS = 10_000  # the choices, blocks and other objects that we read in one document


class Fault(StrEnum):
    """Why something was left unread."""

    INVALID = "invalid"
    TOO_LARGE = "too_large"
    ENCODING = "encoding"
    UNEXPECTED_TYPE = "unexpected_type"
    BUG = "bug"


class UnreadableError(Exception):
    def __init__(self, fault: Fault) -> None:
        self.fault = fault


class Room:
    """Memory that all calls share for one purpose, so that one kind of traffic cannot crowd another out."""

    __slots__ = ("size", "taken")

    def __init__(self, size: int) -> None:
        self.size = size
        self.taken = 0

    @property
    def crowded(self) -> bool:
        return self.taken >= self.size // 2


UPLOADS = Room(64 * MB)  # unfinished requests and client messages, with the windows of their decoders
PROMPTS = Room(16 * MB)  # whole requests that may need a second look once the answer begins
ANSWERS = Room(96 * MB)  # unfinished responses and events
WINDOWS = Room(192 * MB)  # the history that the decoders of compressed responses keep


class Claim:
    """One holder's share of a room, given back when the holder goes."""

    __slots__ = ("_room", "_size")

    def __init__(self, room: Room) -> None:
        self._room = room
        self._size = 0

    def resize(self, size: int) -> bool:
        room, growth = self._room, size - self._size
        if growth > 0 and room.taken + growth > room.size:
            return False
        room.taken += growth
        self._size = size
        return True

    def __del__(self) -> None:
        self._room.taken -= self._size
