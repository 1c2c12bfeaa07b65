"""Reads the bytes of a request, a response or a WebSocket into facts."""

from collections.abc import Callable, Mapping

from whystop.dialects.base import Dialect, Part, Recognised
from whystop.dialects.conversation import Conversation
from whystop.dialects.failures import MAX_MESSAGE, read_bare_error, read_error_body, read_error_headers
from whystop.dialects.registry import OTHER, Trust, recognise
from whystop.stops.facts import Ending, Facts
from whystop.stops.failure import Failure
from whystop.wire.body import Body
from whystop.wire.codings import decoder_for
from whystop.wire.json_framing import LineFramer, WholeFramer
from whystop.wire.limits import ANSWERS, STEP, UPLOADS, Fault
from whystop.wire.sse import DONE
from whystop.wire.vectors import without_vectors
from whystop.wire.websocket import CLOSE, Unframer

OnFault = Callable[[Fault], None]  # counts a fault that no record will carry

_CERTAIN = Trust.CERTAIN  # needed for every event, and Python 3.11 is slow to find a member of an enum


class RequestReading(Body):
    __slots__ = ("_facts", "_on_fault", "_read", "_size")

    def __init__(self, dialect: Dialect, facts: Facts, content_encoding: str | None, on_fault: OnFault) -> None:
        super().__init__(decoder_for(content_encoding, UPLOADS) if content_encoding else None, WholeFramer(UPLOADS))
        self._read = dialect.read_request
        self._facts = facts
        self._on_fault = on_fault
        self._size = 0

    @property
    def is_quick_to_close(self) -> bool:
        return self._decode is None and self._size <= STEP

    def feed(self, data: bytes) -> bool:
        if self._decode:
            return super().feed(data)
        self._size += len(data)
        self._frame(data)  # plain bytes are only gathered, which needs no turns
        return False

    def read(self, document: bytes) -> None:
        self._read(self._facts, document)

    def skip(self, fault: Fault) -> None:
        if fault is Fault.BUG:
            self._on_fault(fault)
        if fault is not Fault.INVALID:  # a malformed request is the provider's to report
            self._facts.fault = fault


class ResponseReading(Body):
    """`headers` must find names in lower case. `on_dialect` hears of each dialect that the marks lead to."""

    __slots__ = (
        "_closing",
        "_facts",
        "_failed",
        "_headers",
        "_on_dialect",
        "_on_fault",
        "_read",
        "_start",
        "_trust",
        "dialect",
        "has_marks",
        "stranger",
    )

    def __init__(
        self,
        dialect: Dialect,
        trust: Trust,
        facts: Facts,
        headers: Mapping[str, str],
        on_dialect: Callable[[Dialect], None],
        on_fault: OnFault,
    ) -> None:
        content_encoding = headers.get("content-encoding")
        super().__init__(decoder_for(content_encoding) if content_encoding else None)
        self.has_marks = False
        self.stranger: bytes | None = None  # the start of the first document that no dialect knew
        self._facts = facts
        self._failed = facts.has_error_status
        self._trust = trust
        self._headers = {} if trust is Trust.CERTAIN else headers  # for a dialect that is found later
        self._on_dialect = on_dialect
        self._on_fault = on_fault
        self._start = b""  # of an error body, which may be plain text
        self._closing: Ending | None = None
        self._use(dialect, headers)
        if self._failed or facts.status is None:
            read_error_headers(facts, headers)

    def _use(self, dialect: Dialect, headers: Mapping[str, str]) -> None:
        self.dialect = dialect
        self._read = dialect.read
        if dialect.read_headers:
            dialect.read_headers(self._facts, headers)

    def _frame(self, data: bytes) -> list[bytes]:
        if self._failed and len(self._start) < MAX_MESSAGE:
            self._start += data[: MAX_MESSAGE - len(self._start)]
        return Body._frame(self, data)  # super() would cost each event more than the call itself

    def read(self, document: bytes) -> None:
        facts = self._facts
        if document == DONE:
            facts.closed = True
        else:
            if self._trust is not _CERTAIN and not self._look_at_marks(document):
                return
            if self._failed or not self._read:
                read_error_body(facts, document)
            if self._read:
                self._read(facts, document)
            if not facts.has_document and self._may_be_a_bare_error(document):
                read_bare_error(facts, document)
        facts.has_document = True
        facts.missed_the_end = False

    def _may_be_a_bare_error(self, first_document: bytes) -> bool:
        facts = self._facts
        if facts.response_id or facts.failure or self._trust is not Trust.CERTAIN:
            return False
        return len(first_document) <= MAX_MESSAGE and not self._found_anything()

    def _look_at_marks(self, document: bytes) -> bool:
        """Whether any dialect can read the document."""
        found = None
        try:
            found = recognise(document)
        finally:
            if found:
                self.adopt(found)
            elif self.stranger is None:
                self.stranger = document[:STEP]
        return bool(found or self._read or self._failed)

    def adopt(self, found: Recognised) -> None:
        """Go by a document's marks, as far as the trust in the dialect allows."""
        self.has_marks = True
        if found.part in (Part.OPENING, Part.EVENT):
            self._facts.streamed = True
        is_telling = self.dialect is OTHER or found.part not in (Part.ERROR, Part.TRAILER)
        if found.dialect is OTHER or not is_telling:
            return
        may_change = self._trust is not Trust.NAMED or found.dialect.name == self.dialect.name
        if may_change and found.dialect.read is not self._read:
            self._use(found.dialect, self._headers)
            self._on_dialect(found.dialect)
        self._trust, self._headers = Trust.CERTAIN, {}

    def skip(self, fault: Fault) -> None:
        if fault is Fault.BUG and self._facts.fault is not Fault.BUG:  # once for a call, not for each of its events
            self._on_fault(fault)
        # Neither an error page nor the stump of a response that stops short is a fault in reading.
        is_a_stump = self._closing is not None and (self._closing is not Ending.COMPLETE or self.cut)
        if fault is not Fault.INVALID or not (self._failed or (is_a_stump and not self.stopped)):
            self._facts.skip_event(fault, was_the_last=self.stopped)

    def finish(self, ending: Ending) -> None:
        facts = self._facts
        self._closing = ending
        self.close()
        facts.streamed |= self.streams or bool(facts.stream and self.empty)
        facts.ends_inside_an_event |= facts.streamed and self.cut and not self.stopped
        facts.missed_the_end |= self.stopped
        if self._failed and not facts.has_document and not self._start.lstrip().startswith(b"<"):
            facts.fail(Failure(message=self._start.decode(errors="replace")))
        if self._trust is Trust.SHARED and facts.has_document and self.stranger and not self._found_anything():
            facts.is_generation = False  # some other API, at the same path

    def _found_anything(self) -> bool:
        facts = self._facts
        stopped = facts.closed or any(choice.values for choice in facts.choices.values())
        return self.has_marks or facts.has_begun or stopped or facts.output_tokens is not None


class EmbeddingReading(ResponseReading):
    __slots__ = ()

    def _frame(self, data: bytes) -> list[bytes]:
        return super()._frame(data if self._failed else without_vectors(data))


class SocketReading(Body):
    __slots__ = ("_conversation", "_from_client", "_on_fault")

    def __init__(self, conversation: Conversation, on_fault: OnFault, *, from_client: bool) -> None:
        super().__init__(Unframer(), LineFramer(UPLOADS if from_client else ANSWERS, certain=True))
        self._conversation = conversation
        self._on_fault = on_fault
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
            code, _, reason = document.removeprefix(CLOSE).partition(b" ")
            conversation.server_closed(int(code), reason.decode(errors="replace"))

    def skip(self, fault: Fault) -> None:
        conversation = self._conversation
        turns = () if self._from_client else conversation.turns.values()
        for facts in turns:
            facts.skip_event(fault, was_the_last=self.stopped)
        # What a client sends may be no JSON at all, such as raw audio.
        if fault is Fault.BUG or not (turns or (self._from_client and fault is Fault.INVALID)):
            self._on_fault(fault)
        if self.stopped and not self._from_client:  # we will see no more endings, and must not blame the connection
            conversation.closed = True
            conversation.end_all(Ending.COMPLETE)
