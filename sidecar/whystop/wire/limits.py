"""How much we read and hold. Past a limit the traffic still flows, and the record says what was left unread."""

from enum import StrEnum

KB = 1024
MB = 1024 * KB

STEP = 128 * KB  # read in one go, before other streams get their turn
ABRIDGE_FROM = 6 * MB  # a larger document loses its long strings as it arrives, which costs more than parsing it
MAX_DOCUMENT = 48 * MB  # after abridging
MAX_HELD = 96 * MB  # by all unfinished documents and decoder windows together
MAX_INFLATED = 512 * MB  # of one compressed body or message
MAX_OBJECTS = 500_000  # in one document: decoded, each costs far more than its bytes
MAX_PARTS = 10_000  # the choices, blocks and other objects that we read in one document


class Fault(StrEnum):
    """Why something was left unread."""

    INVALID = "invalid"
    TOO_LARGE = "too_large"
    ENCODING = "encoding"
    BUG = "bug"


class UnreadableError(Exception):
    def __init__(self, fault: Fault) -> None:
        self.fault = fault


class Claim:
    """One holder's share of MAX_HELD, given back when the holder goes."""

    __slots__ = ("size",)
    total = 0

    def __init__(self) -> None:
        self.size = 0

    def resize(self, size: int) -> bool:
        growth = size - self.size
        if growth > 0 and Claim.total + growth > MAX_HELD:
            return False
        Claim.total += growth
        self.size = size
        return True

    def __del__(self) -> None:
        type(self).total -= self.size
