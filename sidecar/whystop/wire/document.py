"""Collects one document from pieces, in bounded memory."""

from whystop.wire.codings import slices
from whystop.wire.limits import ABRIDGE_FROM, KB, MAX_DOCUMENT, MAX_HELD, Claim

TOO_LARGE = b"<too large>"  # stands in for a document that was dropped
ABRIDGED = "<abridged>"  # stands in for a long string

_LONG_STRING = 256
_UNCLAIMED = 8 * KB  # ordinary events are read even while large ones have taken all the room


class _Abridger:
    """Replaces long JSON strings, so that megabytes of text or base64 never hide the stop reason behind them."""

    __slots__ = ("_backslash", "_string")

    def __init__(self) -> None:
        self._backslash = b""
        self._string: bytes | None = None  # the start of a string that is still open

    def feed(self, data: bytes) -> bytes:
        data = self._backslash + data
        if b"\\" in data:
            # Respelt like this, every quote that is left opens or closes a string.
            data = data.replace(b"\\\\", b"\\u005c").replace(b'\\"', b"\\u0022")
        self._backslash = b"\\" if data.endswith(b"\\") else b""
        data = data.removesuffix(b"\\")
        parts = data.split(b'"') if b'"' in data else [data]
        if self._string is not None:
            parts[:1] = b"", self._string + parts[0][: _LONG_STRING + 1]
        self._string = None if len(parts) % 2 else parts.pop()[: _LONG_STRING + 1]
        stand_in = ABRIDGED.encode()
        parts[1::2] = [stand_in if len(text) > _LONG_STRING else text for text in parts[1::2]]
        return b'"'.join(parts)

    def close(self) -> bytes:
        return b"" if self._string is None else b'"'


class Document:
    __slots__ = ("_abridge", "_abridger", "_claim", "_held", "_pieces", "size")

    def __init__(self, *, abridge: bool = True) -> None:
        self._abridge = abridge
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
        if self._abridger:
            data = self._abridger.feed(data)
        elif self._abridge and self.size > (ABRIDGE_FROM if Claim.total < MAX_HELD // 2 else _UNCLAIMED):
            self._abridger = _Abridger()
            # In slices, since a string costs far more as an item of a list than as bytes.
            data = b"".join(map(self._abridger.feed, slices(b"".join([*pieces, data]))))
            pieces.clear()
            self._held = 0
        # Large pieces are kept without a copy; small ones are merged, as each would cost more than it holds.
        if len(data) >= KB or not pieces:
            pieces.append(data)
        elif isinstance(last := pieces[-1], bytearray):
            last += data
        else:
            pieces.append(bytearray(data))
        self._held += len(data)
        if self._held > _UNCLAIMED:
            self._claim = self._claim or Claim()
            if self._held > MAX_DOCUMENT or not self._claim.resize(self._held):
                self._pieces = self._claim = None

    def take(self) -> bytes:
        """The document so far, or TOO_LARGE. Leaves room for the next one."""
        pieces = self._pieces
        if pieces and self._abridger:
            pieces.append(self._abridger.close())
        self._reset()
        return TOO_LARGE if pieces is None else b"".join(pieces)
