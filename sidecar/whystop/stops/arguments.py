"""Tells whether tool arguments that arrive in fragments add up to JSON, without keeping their text."""

import re

import msgspec

# A string, then its closing quote or the unfinished escape at the end of the fragment. Neither: it is malformed.
_STRING = re.compile(
    r'"(?:[^"\\\x00-\x1f]++|\\["\\/bfnrt]|\\u[0-9a-fA-F]{4})*+(?:(")|((?:\\(?:u[0-9a-fA-F]{0,3})?)?)\Z|)'
)
_MAX_SKELETON = 64 * 1024
_skim = msgspec.json.Decoder(msgspec.Raw).decode


class Arguments:
    __slots__ = ("_malformed", "_open", "_skeleton", "_unchecked")

    def __init__(self) -> None:
        self._skeleton = bytearray()  # the JSON with every string emptied
        self._open = ""  # the quote of an unclosed string, and its unfinished escape
        self._malformed = False
        self._unchecked = False

    def add(self, fragment: str) -> None:
        if self._malformed or self._unchecked:
            return
        parts = _STRING.split(self._open + fragment)
        self._open = ""
        if len(parts) > 1 and parts[-2] is not None:
            self._open = '"' + parts[-2]
            del parts[-3:]
        self._malformed = None in parts[1::3]
        self._skeleton += '""'.join(parts[::3]).encode(errors="replace")
        if len(self._skeleton) > _MAX_SKELETON:
            self.stop_checking()

    def stop_checking(self) -> None:
        self._unchecked = True
        self._skeleton.clear()

    def broken(self) -> bool:
        """No arguments at all are fine, and very many go unchecked."""
        if self._unchecked:
            return self._malformed
        if self._malformed or self._open:
            return True
        try:
            if self._skeleton.strip(b" \t\r\n"):
                _skim(self._skeleton)
        except (ValueError, RecursionError, msgspec.DecodeError):
            return True
        return False
