"""Collects one document from pieces, in bounded memory."""

from collections import deque

from whystop.wire.codings import slices
from whystop.wire.limits import ABRIDGE_FROM, ANSWERS, KB, MAX_DOCUMENT, STEP, Claim, Room
from whystop.wire.strings import StringScanner

PADDING = b" \t\r\n\xef\xbb\xbf"  # around documents, with the bytes of a byte order mark
TOO_LARGE = b"<too large>"  # stands in for a document that was dropped
ABRIDGED = "<abridged by whystop>"  # stands in for a long string

_STAND_IN = ABRIDGED.encode()
_LONG_STRING = 256
_UNCLAIMED = 8 * KB  # ordinary events are read even while large ones have taken all the room


class _Abridger:
    """Replaces long JSON strings, so that megabytes of text or base64 never hide the stop reason behind them."""

    __slots__ = ("_open_string", "_scanner", "_waiting", "waiting_size")

    def __init__(self, earlier_pieces: list[bytes | bytearray]) -> None:
        self._scanner = StringScanner()
        self._open_string = b""  # its start
        self._waiting = deque(map(bytes, earlier_pieces))
        self.waiting_size = sum(map(len, earlier_pieces))

    def feed(self, data: bytes) -> bytes:
        """Also catches up with a step of the earlier pieces: all at once would hold other streams up."""
        self._waiting.append(data)
        self.waiting_size += len(data)
        return self._work_down_to(self.waiting_size - len(data) - STEP)

    def close(self) -> bytes:
        return self._work_down_to(0) + (b'"' if self._scanner.in_string else b"")

    def _work_down_to(self, size: int) -> bytes:
        abridged: list[bytes] = []
        while self._waiting and self.waiting_size > size:
            piece = self._waiting.popleft()
            self.waiting_size -= len(piece)
            # In slices, since a string costs far more as an item of a list than as bytes.
            abridged += map(self._abridge, slices(piece))
        return b"".join(abridged)

    def _abridge(self, data: bytes) -> bytes:
        parts = self._scanner.split(data)
        if self._open_string:
            parts[1] = self._open_string + parts[1][: _LONG_STRING + 1]
        self._open_string = parts.pop()[: _LONG_STRING + 1] if self._scanner.in_string else b""
        parts[1::2] = [_STAND_IN if len(text) > _LONG_STRING else text for text in parts[1::2]]
        return b'"'.join(parts)


class Document:
    __slots__ = ("_abridger", "_claim", "_held", "_may_abridge", "_pieces", "_room", "size")

    def __init__(self, room: Room = ANSWERS, *, abridge: bool = True) -> None:
        self._room = room
        self._may_abridge = abridge
        self._reset()

    def _reset(self) -> None:
        self.size = 0  # as received
        self._held = 0
        self._pieces: list[bytes | bytearray] | None = []  # None once dropped
        self._abridger: _Abridger | None = None
        self._claim: Claim | None = None

    def add(self, data: bytes) -> None:
        self.size += len(data)
        pieces = self._pieces
        if pieces is None:
            return
        if self.size == len(data) <= _UNCLAIMED:  # most documents come whole
            self._pieces, self._held = [data], self.size
            return
        if self.size > _UNCLAIMED and self._must_begin_abridging():
            self._abridger = _Abridger(pieces)
            pieces.clear()
            self._held = 0
        if self._abridger:
            data = self._abridger.feed(data)
        # Large pieces are kept without a copy; small ones are merged, as each would cost more than it holds.
        if len(data) >= KB or not pieces:
            pieces.append(data)
        elif isinstance(last := pieces[-1], bytearray):
            last += data
        else:
            pieces.append(bytearray(data))
        self._held += len(data)
        held = self._held + self._abridger.waiting_size if self._abridger else self._held
        if held > _UNCLAIMED or self._claim:
            self._claim = self._claim or Claim(self._room)
            if held > MAX_DOCUMENT or not self._claim.resize(held):
                self._pieces = self._claim = self._abridger = None

    def _must_begin_abridging(self) -> bool:
        return self._may_abridge and not self._abridger and (self.size > ABRIDGE_FROM or self._room.crowded)

    def take(self) -> bytes:
        """The document so far, or TOO_LARGE. Leaves room for the next one."""
        pieces = self._pieces
        if pieces is not None and self._abridger:
            pieces.append(self._abridger.close())
        self._reset()
        return TOO_LARGE if pieces is None else b"".join(pieces)
