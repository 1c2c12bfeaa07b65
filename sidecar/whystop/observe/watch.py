"""Reads one exchange, whether it passes through the proxy or comes from a file."""

from collections import deque
from collections.abc import Iterator, Mapping
from time import monotonic

from msgspec.structs import replace

from whystop.dialects.base import Dialect
from whystop.dialects.conversation import Conversation
from whystop.dialects.headers import headroom_of, request_id_of
from whystop.dialects.registry import Endpoint, Kind, Trust
from whystop.observe.books import Books
from whystop.observe.reading import EmbeddingReading, RequestReading, ResponseReading, SocketReading
from whystop.record import Origin, Request, model_name
from whystop.stops.facts import Ending, Facts
from whystop.stops.failure import Failure
from whystop.wire.body import Body
from whystop.wire.limits import Fault

_NO_HEADROOM: Mapping[str, float] = {}


class Watch:
    """A method that returns True leaves work for `resume`. Both directions are read in the order in which they came."""

    __slots__ = (
        "_books",
        "_busy",
        "_conversation",
        "_endpoint",
        "_headroom",
        "_headroom_at",
        "_request",
        "_response",
        "_waiting",
        "facts",
        "origin",
        "request_id",
    )

    def __init__(self, books: Books, origin: Origin, endpoint: Endpoint, content_encoding: str | None = None) -> None:
        self.origin = origin
        self.request_id: str | None = None
        self._books = books
        self._endpoint = endpoint
        facts = self.facts = self.new_facts()
        facts.model, facts.stream = endpoint.model, endpoint.stream
        self._request: Body | None = None
        if endpoint.kind is Kind.GENERATION or endpoint.kind is Kind.EMBEDDING:
            self._request = RequestReading(endpoint.dialect, facts, content_encoding, self._count_fault)
        self._response: Body | None = None
        self._conversation: Conversation | None = None
        self._headroom, self._headroom_at = _NO_HEADROOM, 0.0
        self._busy: Body | None = None  # has more to read of its last piece
        self._waiting: deque[tuple[Body, bytes | None]] | None = None  # behind it; None for the end of a request

    @property
    def between_turns(self) -> bool:
        conversation = self._conversation
        return conversation is not None and not (conversation.turns or conversation.has_unanswered_input or self._busy)

    def silent_calls(self, since: float) -> Iterator[Request]:
        """The generations in progress that have had no output after `since`, on the monotonic clock."""
        if self._conversation:
            generations = list(self._conversation.turns.values())
        else:
            generations = [self.facts] if self._endpoint.kind is Kind.GENERATION and self._is_credible() else []
        for facts in generations:
            # Where we have stopped reading, output goes unseen.
            if facts.pace.last_output_at <= since and not facts.fault:
                model = model_name(facts.model or self._endpoint.deployment or facts.response_model)
                yield Request(self.origin, model, facts.is_stream, facts.status)

    # What comes

    def request_piece(self, data: bytes) -> bool:
        return self._request is not None and self._feed(self._request, data)

    def request_end(self) -> bool:
        request = self._request
        if isinstance(request, RequestReading):
            self._request = None
            if self._busy or self._waiting or not request.is_quick_to_close:
                return self._put_off(request, None)
            request.close()
        return False

    def response_head(self, status: int | None, headers: Mapping[str, str]) -> None:
        """A saved response may not show its status."""
        facts, endpoint = self.facts, self._endpoint
        facts.answered, facts.status = True, status
        if endpoint.kind is Kind.OTHER:
            facts.stream = status == 101 or "event-stream" in headers.get("content-type", "")
            return
        if headers:
            self.request_id = request_id_of(headers)
            self._headroom, self._headroom_at = headroom_of(headers), monotonic()
        if status == 101 and endpoint.dialect.conversation:
            conversation = self._conversation = endpoint.dialect.conversation(facts.model, self)
            self._request = SocketReading(conversation, self._count_fault, from_client=True)
            self._response = SocketReading(conversation, self._count_fault, from_client=False)
        elif endpoint.kind is Kind.EMBEDDING:  # vectors bear no marks, so the path is trusted
            self._response = EmbeddingReading(
                endpoint.dialect, Trust.CERTAIN, facts, headers, self._change_dialect, self._count_fault
            )
        else:
            self._response = ResponseReading(
                endpoint.dialect, endpoint.trust, facts, headers, self._change_dialect, self._count_fault
            )

    def response_piece(self, data: bytes) -> bool:
        return self._response is not None and self._feed(self._response, data)

    def resume(self) -> bool:
        if self._busy:
            self._busy = self._busy if self._busy.resume() else None
        elif self._waiting:
            body, data = self._waiting.popleft()
            self._waiting = self._waiting or None  # an empty deque would hold 700 bytes for as long as the stream lasts
            if data is None:
                body.close()
            elif body.feed(data):
                self._busy = body
        return bool(self._busy or self._waiting)

    def _feed(self, body: Body, data: bytes) -> bool:
        if self._busy or self._waiting:
            return self._put_off(body, data)
        if body.feed(data):
            self._busy = body
            return True
        return False

    def _put_off(self, body: Body, data: bytes | None) -> bool:
        self._waiting = self._waiting or deque()
        self._waiting.append((body, data))
        return True

    def _change_dialect(self, dialect: Dialect) -> None:
        self.origin = replace(self.origin, dialect=dialect.name, operation=dialect.operation)

    # The end, in three steps, so that a fault in one does not cost the others

    def finish_reading(self, ending: Ending) -> None:
        self.request_end()
        while self.resume():
            pass
        if isinstance(self._response, ResponseReading):
            self._response.finish(ending)

    def record_stops(self, ending: Ending, cause: str | None = None) -> None:
        """`cause` says why no upstream answered."""
        facts, kind = self.facts, self._endpoint.kind
        facts.model = facts.model or self._endpoint.deployment
        if cause:
            facts.fail(Failure((cause,)))
        if self._conversation:
            facts.model = self._conversation.model
            # A socket that simply closes has no orderly end.
            self._conversation.end_all(Ending.BROKEN if ending is Ending.COMPLETE else ending)
        elif kind is not Kind.OTHER and facts.status != 101 and self._is_credible():
            if kind is Kind.POLL:
                self._conclude_poll()
            elif kind is Kind.EMBEDDING:
                self._books.record_embedding(self.origin, facts, ending)
            else:
                self.conclude(facts, ending)

    def record_request(self) -> None:
        facts = self.facts
        self._request = self._response = self._conversation = None  # each refers back to us
        model = model_name(facts.model or facts.response_model)
        request = Request(self.origin, model, facts.is_stream, facts.status, self._headroom, self._headroom_at)
        self._books.recorder.request(request)

    def _is_credible(self) -> bool:
        """Where any service may be listening, a call has to name a model and be answered like one."""
        if self._endpoint.trust is not Trust.NONE:
            return True
        if self._endpoint.kind is Kind.EMBEDDING:
            return bool(self.facts.model) and self.facts.input_tokens is not None
        names_a_model = bool(self.facts.model) or self._endpoint.kind is Kind.POLL
        return names_a_model and isinstance(self._response, ResponseReading) and self._response.has_marks

    def _conclude_poll(self) -> None:
        facts, books = self.facts, self._books
        counted = False
        if books.jobs.shows_a_new_ending(facts):
            counted = books.record(self.origin, facts, Ending.COMPLETE, self.request_id, timed=False)
        if counted or facts.unfinished:
            books.jobs.note(facts, counted=counted, polled=True)

    # For each generation, of which a WebSocket has many

    def new_facts(self) -> Facts:
        return Facts(self._books.table_for(self.origin.dialect).call_markers)

    def conclude(self, facts: Facts, ending: Ending) -> None:
        books = self._books
        if not books.jobs.counted_by_a_poll(facts):
            counted = books.record(self.origin, facts, ending, self.request_id, timed=True)
            if self._endpoint.dialect.polls:
                books.jobs.note(facts, counted=counted)

    # Faults

    def _count_fault(self, fault: Fault) -> None:
        if fault is Fault.BUG:
            self._books.note_bug(self.origin.dialect)
        else:
            self._books.recorder.reader_fault(self.origin.dialect, fault, 1)

    def abandon(self, *, request_only: bool) -> None:
        """After an exception that may have left a body's framing in any state."""
        self._request = None
        if not request_only:
            self._response = self._busy = self._waiting = None
        conversation = self._conversation
        for facts in (self.facts, *(conversation.turns.values() if conversation else ())):
            facts.fault = Fault.BUG
            facts.missed_the_end |= not request_only
        if conversation and not request_only:
            conversation.end_all(Ending.COMPLETE)
