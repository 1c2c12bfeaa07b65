"""Finds the strings in JSON that arrives in pieces."""

import re

_UNFINISHED_ESCAPE = re.compile(rb"\\(?:u[0-9a-fA-F]{0,3})?\Z")
_LONGEST_UNFINISHED_ESCAPE = 5


class StringScanner:
    """Parts the text at the quotes of its strings. Escaped quotes and backslashes come out respelt as `\\uXXXX`."""

    __slots__ = ("_escape", "in_string")

    def __init__(self) -> None:
        self._escape = b""  # held back until it is whole
        self.in_string = False  # where `split` has got to

    @property
    def is_inside_an_escape(self) -> bool:
        return bool(self._escape)

    def respell(self, data: bytes) -> bytes:
        """The same JSON, in which every quote opens or closes a string."""
        data, self._escape = self._escape + data, b""
        if b"\\" not in data:
            return data
        data = data.replace(b"\\\\", b"\\u005c").replace(b'\\"', b"\\u0022")
        if unfinished := _UNFINISHED_ESCAPE.search(data, max(0, len(data) - _LONGEST_UNFINISHED_ESCAPE)):
            data, self._escape = data[: unfinished.start()], unfinished[0]
        return data

    def split(self, data: bytes) -> list[bytes]:
        """Text outside strings at the even places, and inside them at the odd ones.

        The first string may have begun in an earlier piece, and the last goes on in the next if `in_string`.
        """
        parts = self.respell(data).split(b'"')
        if self.in_string:
            parts.insert(0, b"")
        self.in_string = len(parts) % 2 == 0
        return parts

    def close(self) -> bytes:
        """What was held back."""
        escape, self._escape = self._escape, b""
        return escape
