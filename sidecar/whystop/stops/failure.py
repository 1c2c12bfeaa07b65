"""An error, as the provider stated it."""

from typing import NamedTuple

_MAX_HINTS = 16


class Failure(NamedTuple):
    """None of it is safe to record yet. The message is only matched against phrases, and goes with the call."""

    names: tuple[str, ...] = ()  # the strings among its code, status and type
    status: int | None = None  # an HTTP status that it carries as a number
    hints: tuple[str, ...] = ()  # codes from other places
    message: str = ""

    def joined_with(self, later: "Failure") -> "Failure":
        """A response may state one failure twice, as in a header and in its body. What came first stands."""
        return Failure(
            self.names or later.names,
            self.status or later.status,
            tuple(dict.fromkeys((*self.hints, *later.hints)))[:_MAX_HINTS],
            self.message or later.message,
        )
