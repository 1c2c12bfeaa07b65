"""A whole body: decodes it, finds its framing from its first byte, and hands over each document."""

from collections.abc import Iterator
from itertools import chain
from typing import Protocol

from whystop.wire.aws import FrameFramer
from whystop.wire.codings import Stage, slices
from whystop.wire.document import PADDING
from whystop.wire.json_framing import ArrayFramer, LineFramer
from whystop.wire.limits import STEP, Fault, UnreadableError
from whystop.wire.sse import EventFramer

_COST_OF_A_SLICE = 256  # so that a flood of empty ones also gives way to other streams
_BATCH = 512  # documents that make a step, however small they are: a damaged one is slow to read


class Framer(Protocol):
    @property
    def streams(self) -> bool:
        """Whether the bytes so far are framed as a stream."""

    @property
    def cut(self) -> bool:
        """After `close`: whether a stream ended inside a document, or inside the framing around them."""

    @property
    def has_stray_text(self) -> bool:
        """Whether there was text between the documents that is neither framing nor padding."""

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
        self._backlog: Iterator[int] | None = None  # does the work that is left, and yields what it cost
        self.stopped = False  # the rest of the body cannot be read

    def read(self, document: bytes) -> None:
        raise NotImplementedError

    def skip(self, fault: Fault) -> None:
        raise NotImplementedError

    @property
    def streams(self) -> bool:
        return self._framer is not None and self._framer.streams

    @property
    def cut(self) -> bool:
        return self._framer is not None and self._framer.cut

    @property
    def has_stray_text(self) -> bool:
        return self._framer is not None and self._framer.has_stray_text

    @property
    def empty(self) -> bool:
        return self._framer is None

    def feed(self, data: bytes) -> bool:
        """Read about one step of `data`. True means that `resume` has more to do."""
        if self.stopped:
            return False
        try:
            if self._decode is None and self._backlog is None and len(data) <= STEP:
                documents = self._frame(data)
                if len(documents) <= _BATCH:
                    self.deliver(documents)
                    return False
                work = self._deliver_in_batches(documents)
            else:
                work = self._read_pieces((self._decode or slices)(data))
        except UnreadableError as error:
            self._stop(error.fault)
            return False
        self._backlog = chain(self._backlog, work) if self._backlog else work
        return self.resume()

    def resume(self) -> bool:
        spent = 0
        try:
            for cost in self._backlog or ():
                spent += cost
                if spent >= STEP:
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
                self.deliver(self._framer.close())
        except UnreadableError as error:
            self._stop(error.fault)

    def _read_pieces(self, pieces: Iterator[bytes]) -> Iterator[int]:
        for piece in pieces:
            yield from self._deliver_in_batches(self._frame(piece))
            yield len(piece) + _COST_OF_A_SLICE

    def _frame(self, data: bytes) -> list[bytes]:
        if self._framer is None:
            data = data.lstrip(PADDING)
            if not data:
                return []
            self._framer = _framer_for(data[:1])
        return self._framer.feed(data)

    def _deliver_in_batches(self, documents: list[bytes]) -> Iterator[int]:
        for start in range(0, len(documents), _BATCH):
            batch = documents[start : start + _BATCH]
            self.deliver(batch)
            yield len(batch) * STEP // _BATCH

    def deliver(self, documents: list[bytes]) -> None:
        """Read documents that are already framed."""
        for document in documents:
            try:
                self.read(document)
            except UnreadableError as error:
                if not self.stopped:
                    self.skip(error.fault)
            except Exception:  # the framing is sound, so the next document can still be read
                self.skip(Fault.BUG)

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
