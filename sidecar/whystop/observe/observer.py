"""The one guard between relaying and reading: no fault in reading or recording gets past it."""

import logging
from collections.abc import Mapping
from typing import Any, Protocol
from urllib.parse import parse_qs

from whystop.config.routes import Route
from whystop.dialects.base import Conversation
from whystop.dialects.headers import headroom_of, request_id_of
from whystop.dialects.registry import DIALECTS, Endpoint, Kind, identify
from whystop.observe.jobs import Jobs
from whystop.observe.reading import RequestReading, ResponseReading, SocketReading
from whystop.record import Generation, Origin, Request, generation_of, model_name
from whystop.stops.facts import Ending, Facts, Failure
from whystop.stops.rules import judge
from whystop.stops.table import Table
from whystop.text import clip
from whystop.wire.body import Body
from whystop.wire.limits import Fault

_log = logging.getLogger(__name__)
# Records can wait in a queue, so they keep no header of unbounded length.
_MAX_TRACEPARENT = 64
_TRACESTATE_LENGTHS = range(1, 513)
_NO_HEADROOM: Mapping[str, float] = {}


class Recorder(Protocol):
    def generation(self, generation: Generation) -> None: ...
    def request(self, request: Request) -> None: ...
    def reader_fault(self, dialect: str, fault: str, count: int) -> None: ...


class Observer:
    def __init__(self, recorder: Recorder, tables: Mapping[str, Table], label_headers: Mapping[str, str]) -> None:
        self.recorder = recorder
        self.tables = tables
        self.jobs = Jobs()
        self._label_headers = label_headers

    def watch(self, route: Route, method: str, target: str, headers: Mapping[str, str], websocket: bool) -> "Watch":
        path, _, query = target.partition("?")
        endpoint = identify(method, path, websocket=websocket)
        unusual = route.dialect and method == "POST" and (path.endswith(route.paths) or not route.paths)
        if unusual and route.dialect and (route.paths or endpoint.kind is Kind.OTHER):
            endpoint = Endpoint(DIALECTS[route.dialect], Kind.GENERATION)
        elif endpoint.kind is Kind.SOCKET:
            parameters = parse_qs(query)
            endpoint = endpoint._replace(model=(parameters.get("model") or parameters.get("deployment") or [""])[0])
        origin = Origin(
            route.provider,
            endpoint.dialect.name,
            endpoint.dialect.operation,
            route.url.host,
            route.url.port,
            {label: clip(headers.get(name, ""), 64) or None for label, name in self._label_headers.items()},
            headers.get("traceparent", "")[:_MAX_TRACEPARENT] or None,
            tracestate if len(tracestate := headers.get("tracestate", "")) in _TRACESTATE_LENGTHS else None,
        )
        return Watch(self, origin, endpoint, headers.get("content-encoding"))

    def error_body(self, method: str, target: str, status: int, code: str, message: str) -> dict[str, Any]:
        path = target.partition("?")[0]
        endpoint = identify(method, path)
        if endpoint.kind is Kind.OTHER:
            endpoint = identify(method, path, websocket=True)
        return endpoint.dialect.error_envelope(status, code, message)


class Watch:
    """Reads one exchange. A method that returns True leaves work for `resume`."""

    __slots__ = (
        "_conversation",
        "_endpoint",
        "_facts",
        "_headroom",
        "_observer",
        "_origin",
        "_request",
        "_request_id",
        "_response",
    )

    def __init__(self, observer: Observer, origin: Origin, endpoint: Endpoint, content_encoding: str | None) -> None:
        self._observer = observer
        self._origin = origin
        self._endpoint = endpoint
        facts = self._facts = Facts()
        facts.model, facts.stream = endpoint.model, endpoint.stream
        generates = endpoint.kind is Kind.GENERATION
        self._request: Body | None = RequestReading(endpoint.dialect, facts, content_encoding) if generates else None
        self._response: Body | None = None
        self._conversation: Conversation | None = None
        self._request_id: str | None = None
        self._headroom = _NO_HEADROOM

    @property
    def between_turns(self) -> bool:
        return self._conversation is not None and not self._conversation.turns

    def request_piece(self, data: bytes) -> bool:
        try:
            return self._request is not None and self._request.feed(data)
        except Exception:
            self._request = None
            return self._survive(blind=False)

    def request_end(self) -> None:
        request, self._request = self._request, None
        try:
            if request:
                request.close()
        except Exception:
            self._survive(blind=False)

    def response_head(self, status: int, headers: Mapping[str, str]) -> None:
        facts, endpoint = self._facts, self._endpoint
        facts.status = status
        try:
            if endpoint.kind is Kind.OTHER:
                facts.stream = status == 101 or "event-stream" in headers.get("content-type", "")
                return
            self._request_id = request_id_of(headers)
            self._headroom = headroom_of(headers)
            if status == 101 and endpoint.dialect.conversation:
                self._conversation = endpoint.dialect.conversation(facts.model, self._conclude_turn)
                self._request = SocketReading(self._conversation, from_client=True)
                self._response = SocketReading(self._conversation, from_client=False)
            else:
                self._response = ResponseReading(endpoint.dialect, facts, status, headers)
        except Exception:
            self._survive()

    def response_piece(self, data: bytes) -> bool:
        try:
            return self._response is not None and self._response.feed(data)
        except Exception:
            return self._survive()

    def resume(self) -> bool:
        try:
            return any([body.resume() for body in (self._request, self._response) if body])  # noqa: C419  # run both
        except Exception:
            return self._survive()

    def end(self, ending: Ending, cause: str | None) -> None:
        """Record the exchange. `cause` says why no upstream answered."""
        facts = self._facts
        self.request_end()
        try:
            if isinstance(self._response, ResponseReading):
                self._response.finish(ending)
        except Exception:
            self._survive()
        try:
            if cause:
                facts.fail(Failure((cause,)))
            self._conclude_exchange(ending)
        except Exception:
            self._survive()
        self._response = self._conversation = None

    def _conclude_exchange(self, ending: Ending) -> None:
        facts, kind, observer = self._facts, self._endpoint.kind, self._observer
        facts.model = facts.model or self._endpoint.deployment
        model = facts.model or facts.response_model
        if self._conversation:
            model = self._conversation.model
            # A socket that simply closes has no orderly end.
            self._conversation.end_all(Ending.BROKEN if ending is Ending.COMPLETE else ending)
        if kind is Kind.POLL:
            counted = observer.jobs.shows_a_new_ending(facts) and self._conclude(facts, Ending.COMPLETE, timed=False)
            if counted or facts.unfinished:
                observer.jobs.note(facts, counted=counted, polled=True)
        elif kind is not Kind.OTHER and not self._conversation and facts.status != 101:
            self._conclude_turn(facts, ending)
        observer.recorder.request(
            Request(self._origin, model_name(model), facts.is_stream, facts.status, self._headroom)
        )

    def _conclude_turn(self, facts: Facts, ending: Ending) -> None:
        if self._observer.jobs.counted_by_a_poll(facts):
            return
        counted = self._conclude(facts, ending)
        if self._endpoint.dialect.polls:
            self._observer.jobs.note(facts, counted=counted)

    def _conclude(self, facts: Facts, ending: Ending, *, timed: bool = True) -> bool:
        origin, recorder = self._origin, self._observer.recorder
        stops = judge(facts, ending, self._observer.tables[origin.dialect])
        if stops:
            if facts.fault:
                recorder.reader_fault(origin.dialect, facts.fault, facts.skipped or 1)
            recorder.generation(generation_of(origin, facts, stops, request_id=self._request_id, timed=timed))
        return bool(stops)

    def _survive(self, *, blind: bool = True) -> bool:
        _log.exception("a fault in reading %s; the call was relayed all the same", self._origin.dialect)
        for facts in (self._facts, *(self._conversation.turns.values() if self._conversation else ())):
            facts.fault = Fault.BUG
            facts.blind |= blind
        if blind:
            self._request = self._response = None
        return False
