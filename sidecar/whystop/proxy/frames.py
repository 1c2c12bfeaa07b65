"""Just enough of WebSocket framing to close a socket between two frames."""

import os

_CLOSE_OPCODE = 8
_GOING_AWAY = (1001).to_bytes(2)
_LONGEST_HEAD = 10  # without the mask
_HEAD_SIZES = {126: 4, 127: 10}  # by the length in the second byte; otherwise 2


def going_away(*, masked: bool) -> bytes:
    """A close frame. One that is sent to a server must be masked."""
    if not masked:
        return b"\x88\x02" + _GOING_AWAY
    mask = os.urandom(4)
    return b"\x88\x82" + mask + bytes(byte ^ key for byte, key in zip(_GOING_AWAY, mask, strict=False))


class FrameTracker:
    """Follows one direction."""

    __slots__ = ("_head", "_left", "saw_close")

    def __init__(self) -> None:
        self.saw_close = False
        self._head = b""  # an unfinished frame header
        self._left = 0  # of the current frame, after its header

    @property
    def between_frames(self) -> bool:
        return not self._head and not self._left

    def follow(self, data: bytes) -> None:
        position = 0
        while position < len(data):
            position = self.follow_one_frame(data, position)

    def follow_one_frame(self, data: bytes, position: int = 0) -> int:
        """Go to the end of the frame, or of `data` if that comes first, and return the position there."""
        if not self._left:
            head = self._head + data[position : position + _LONGEST_HEAD]
            head_size = _HEAD_SIZES.get(head[1] & 0x7F, 2) if len(head) > 1 else 2
            if len(head) < head_size:
                self._head = head
                return len(data)
            position += head_size - len(self._head)
            self._head = b""
            length = int.from_bytes(head[2:head_size]) if head_size > 2 else head[1] & 0x7F
            self._left = length + (4 if head[1] & 0x80 else 0)
            self.saw_close |= head[0] & 0x0F == _CLOSE_OPCODE
        taken = min(self._left, len(data) - position)
        self._left -= taken
        return position + taken
