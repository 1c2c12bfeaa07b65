"""A whole body: decodes it, finds its framing from its first byte, and hands over each document."""

from collections.abc import Iterator
from itertools import chain
from typing import Protocol

from sidecar.wire.aws import FrameFramer
from sidecar.wire.codings import Stage, slices
from sidecar.wire.json_framing import ArrayFramer, LineFramer
from sidecar.wire.limits import STEP, Fault, UnreadableError
from sidecar.wire.sse import EventFramer

_PADDING = b" \t\r\n\xef\xbb\xbf"  # with the bytes of a byte order mark
_COST_OF_A_SLICE = 256  # so that a flood of empty ones also gives way to other streams


class Framer(Protocol):
    @property
    def streams(self) -> bool:
        """Whether the bytes so far are framed as a stream."""

    def feed(self, data: bytes) -> list[bytes]:
        """The documents that `data` completes."""

    def close(self) -> list[bytes]:
        """What is left when the body ends."""


class Body:
    """Subclasses take the documents in `read`, and hear in `skip` of whatever could not be read."""

    __slots__ = ("_backlog", "_decode", "_framer", "stopped")

    def __init__(self, decode: Stage | None, framer: Framer | None = None) -> None:
        self._decode = decode
        self._framer = framer
        self._backlog: Iterator[bytes] | None = None
        self.stopped = False  # the rest of the body cannot be read

    def read(self, document: bytes) -> None:
        raise NotImplementedError

    def skip(self, fault: Fault) -> None:
        raise NotImplementedError

    @property
    def streams(self) -> bool:
        return self._framer is not None and self._framer.streams

    @property
    def empty(self) -> bool:
        return self._framer is None

    def feed(self, data: bytes) -> bool:
        """Read about one step of `data`. True means that `resume` has more to do."""
        if self.stopped:
            return False
        try:
            if self._decode is None and self._backlog is None and len(data) <= STEP:
                self._frame(data)
                return False
            pieces = (self._decode or slices)(data)
        except UnreadableError as error:
            self._stop(error.fault)
            return False
        self._backlog = chain(self._backlog, pieces) if self._backlog else pieces
        return self.resume()

    def resume(self) -> bool:
        work = 0
        try:
            for piece in self._backlog or ():
                self._frame(piece)
                work += len(piece) + _COST_OF_A_SLICE
                if work >= STEP:
                    return True
        except UnreadableError as error:
            self._stop(error.fault)
        self._backlog = None
        return False

    def close(self) -> None:
        while self._backlog and self.resume():
            pass
        try:
            if self._framer:
                self._deliver(self._framer.close())
        except UnreadableError as error:
            self._stop(error.fault)

    def _frame(self, data: bytes) -> None:
        if self._framer is None:
            data = data.lstrip(_PADDING)
            if not data:
                return
            self._framer = _framer_for(data[:1])
        self._deliver(self._framer.feed(data))

    def _deliver(self, documents: list[bytes]) -> None:
        for document in documents:
            try:
                self.read(document)
            except UnreadableError as error:
                if not self.stopped:
                    self.skip(error.fault)

    def _stop(self, fault: Fault) -> None:
        if not self.stopped:
            self.stopped = True
            self.skip(fault)


def _framer_for(first: bytes) -> Framer:
    if first == b"{":
        return LineFramer()
    if first == b"[":
        return ArrayFramer()
    if first <= b"\x01":  # the top byte of a frame's length
        return FrameFramer()
    return EventFramer()
