"""Tells whether text that arrives in fragments adds up to one JSON value, without keeping it.

What has been scanned is kept as a skeleton, in which a string is `"` and any other finished value is `0`.
Finished values are folded away, so only the containers that are still open remain.
"""

import re

from whystop.wire.decoding import is_strict_json
from whystop.wire.strings import StringScanner

_BATCH = 384  # bytes that wait to be scanned together
_MAX_DEPTH = 128
_MAX_SCALAR = 256
_WHITE_SPACE = b" \t\r\n"
_SCALAR_BYTES = b"+-.0123456789Eaeflnrstu"

_BAD_IN_A_STRING = re.compile(rb"[\x00-\x1f]|\\(?![/bfnrt]|u[0-9a-fA-F]{4})")
_SCALAR = re.compile(rb"(?:-?+(?:0|[1-9]\d*+)(?>\.\d++)?+(?>[eE][-+]?+\d++)?+|true|false|null)")
_FINISHED_CONTAINER = re.compile(rb'\[(?>["0](?>,["0])*+)?+\]|\{(?>":["0](?>,":["0])*+)?+\}')
_EARLIER_ITEMS = re.compile(rb'(?<=\[["0],)(?>["0],)++|(?<=\{":["0],)(?>":["0],)++')
_START_OF_A_VALUE = re.compile(rb'(?:\[(?:["0],)?|\{(?:":["0],)?":)*(?:["0]|\{(?:":["0],)?"?)?')


class JsonCheck:
    __slots__ = ("_malformed", "_scalar", "_scanner", "_skeleton", "_waiting", "gave_up")

    def __init__(self) -> None:
        self.gave_up = False  # some of the text was not checked
        self._malformed = False
        self._waiting = b""
        self._scanner = StringScanner()
        self._skeleton = b""
        self._scalar = b""  # a number or a word that may go on

    def add(self, fragment: bytes) -> None:
        self._waiting += fragment
        if len(self._waiting) > _BATCH:
            self.catch_up()

    def give_up(self) -> None:
        self.catch_up()
        self.gave_up = not self._malformed

    def is_broken(self) -> bool:
        """Whether the text so far is not one JSON value. No text at all is not called broken."""
        self.catch_up()
        if self._malformed or self.gave_up:
            return self._malformed
        if self._scanner.in_string or self._scanner.is_inside_an_escape:
            return True
        return self._skeleton + _SCALAR.sub(b"0", self._scalar) not in (b"", b"0", b'"')

    def catch_up(self) -> None:
        """Scan the text that waits, and let go of it."""
        text, self._waiting = self._waiting, b""
        if self._malformed or self.gave_up or not text:
            return
        at_the_start = not (self._skeleton or self._scalar or self._scanner.is_inside_an_escape)
        if at_the_start and text.rstrip()[-1:] in (b"}", b"]") and is_strict_json(text):
            self._skeleton = b"0"
        else:
            self._scan(text)

    def _scan(self, text: bytes) -> None:
        began_in_a_string = self._scanner.in_string
        parts = self._scanner.split(text)
        if _BAD_IN_A_STRING.search(b" ".join(parts[1::2])):
            self._malformed = True
            return
        outside = b'"'.join(parts[::2]) + (b'"' if self._scanner.in_string else b"")
        outside = self._scalar + outside[1:] if began_in_a_string else self._scalar + outside
        finished = outside.rstrip(_SCALAR_BYTES)
        self._scalar = outside[len(finished) :]
        self._fold(self._skeleton + _SCALAR.sub(b"0", finished).translate(None, _WHITE_SPACE))

    def _fold(self, skeleton: bytes) -> None:
        for _ in range(_MAX_DEPTH):
            skeleton, folded = _FINISHED_CONTAINER.subn(b"0", skeleton)
            if not folded:
                break
        skeleton = _EARLIER_ITEMS.sub(b"", skeleton)
        if not folded and not _START_OF_A_VALUE.fullmatch(skeleton):
            self._malformed = True
        elif folded or skeleton.count(b"[") + skeleton.count(b"{") > _MAX_DEPTH or len(self._scalar) > _MAX_SCALAR:
            self.gave_up = True
        if self._malformed or self.gave_up:
            skeleton = self._scalar = b""
        self._skeleton = skeleton
