"""Reads the bytes of a request, a response or a WebSocket into facts."""

from collections.abc import Mapping

from whystop.dialects.base import Conversation, Dialect
from whystop.dialects.failures import read_error_body
from whystop.stops.facts import Ending, Facts
from whystop.wire.body import Body
from whystop.wire.codings import decoder_for
from whystop.wire.json_framing import LineFramer, WholeFramer
from whystop.wire.limits import Fault
from whystop.wire.websocket import CLOSE, Unframer


class RequestReading(Body):
    __slots__ = ("_facts", "_read")

    def __init__(self, dialect: Dialect, facts: Facts, content_encoding: str | None) -> None:
        super().__init__(decoder_for(content_encoding) if content_encoding else None, WholeFramer())
        self._read = dialect.read_request
        self._facts = facts

    def feed(self, data: bytes) -> bool:
        if self._decode:
            return super().feed(data)
        self._frame(data)  # plain bytes are only gathered, which needs no turns
        return False

    def read(self, document: bytes) -> None:
        self._read(self._facts, document)

    def skip(self, fault: Fault) -> None:
        """A malformed request is the provider's to report."""
        if fault is not Fault.INVALID:
            self._facts.fault = fault


class ResponseReading(Body):
    """`headers` must find names in lower case."""

    __slots__ = ("_cut", "_facts", "_failed", "_read")

    def __init__(self, dialect: Dialect, facts: Facts, status: int, headers: Mapping[str, str]) -> None:
        content_encoding = headers.get("content-encoding")
        super().__init__(decoder_for(content_encoding) if content_encoding else None)
        self._read = dialect.read or read_error_body
        self._facts = facts
        self._failed = status >= 400
        self._cut = False
        facts.status = status
        if dialect.read_headers:
            dialect.read_headers(facts, headers)

    def read(self, document: bytes) -> None:
        facts = self._facts
        if document == b"[DONE]":
            facts.closed = True
        else:
            if self._failed:
                read_error_body(facts, document)
            self._read(facts, document)
        facts.has_document = True
        facts.blind = False

    def skip(self, fault: Fault) -> None:
        # Neither an error page nor the stump that a broken connection leaves is a fault in reading.
        stump = self._cut and not self.stopped
        if fault is not Fault.INVALID or not (self._failed or stump):
            _note_skipped(self._facts, fault, stopped=self.stopped)

    def finish(self, ending: Ending) -> None:
        while self.resume():
            pass
        self._cut = ending is not Ending.COMPLETE
        self.close()
        facts = self._facts
        facts.streamed |= self.streams or bool(facts.stream and self.empty)
        facts.blind |= self.stopped


class SocketReading(Body):
    __slots__ = ("_conversation", "_from_client")

    def __init__(self, conversation: Conversation, *, from_client: bool) -> None:
        super().__init__(Unframer(), LineFramer(certain=True))
        self._conversation = conversation
        self._from_client = from_client

    def read(self, document: bytes) -> None:
        conversation = self._conversation
        if conversation.closed:
            return
        if not document.startswith(CLOSE):
            (conversation.client_said if self._from_client else conversation.server_said)(document)
            return
        conversation.closed = True
        if self._from_client:
            conversation.end_all(Ending.CLIENT_LEFT)
        else:
            conversation.server_closed(int(document.removeprefix(CLOSE)))

    def skip(self, fault: Fault) -> None:
        if self._from_client:
            return
        conversation = self._conversation
        for facts in conversation.turns.values():
            _note_skipped(facts, fault, stopped=self.stopped)
        if self.stopped:  # we will see no more endings, and must not blame the connection for that
            conversation.closed = True
            conversation.end_all(Ending.COMPLETE)


def _note_skipped(facts: Facts, fault: Fault, *, stopped: bool) -> None:
    facts.skipped += 1
    facts.fault = fault
    facts.blind = stopped or fault is not Fault.INVALID
