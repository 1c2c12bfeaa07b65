"""A WebSocket that carries one generation after another."""

from typing import Protocol

from whystop.stops.facts import Ending, Facts
from whystop.stops.failure import Failure

_MAX_OPEN_TURNS = 256
_ORDERLY_CLOSES = (1000, 1001, 1005)
_UNASKED_ENDINGS = (Ending.BROKEN, Ending.STALLED, Ending.SHUTDOWN)


class Host(Protocol):
    def new_facts(self) -> Facts: ...
    def conclude(self, facts: Facts, ending: Ending) -> None: ...


class Conversation:
    """Subclasses read the messages."""

    def __init__(self, model: str | None, host: Host) -> None:
        # What the session asks of every turn
        self.model = model
        self.max_tokens: int | None = None
        self.offers_tools = False

        self.turns: dict[object, Facts] = {}  # those in progress, oldest first
        self.has_unanswered_input = False  # such as speech, where the server decides when a turn begins
        self.closed = False  # by either side: what is still on its way belongs to turns that are already recorded
        self._host = host

    def client_said(self, message: bytes) -> None:
        raise NotImplementedError

    def server_said(self, message: bytes) -> None:
        raise NotImplementedError

    def server_closed(self, code: int, reason: str) -> None:
        self.end_all(Ending.COMPLETE if code in (1000, 1005) else Ending.BROKEN)

    def lose_field(self) -> None:
        for facts in self.turns.values():
            facts.lose_field()

    def begin(self, key: object) -> Facts:
        if len(self.turns) == _MAX_OPEN_TURNS:
            oldest = next(iter(self.turns))
            self.turns[oldest].missed_the_end = True
            self.end(oldest)
        facts = self.turns[key] = self._host.new_facts()
        facts.model, facts.max_tokens = self.model, self.max_tokens
        facts.offers_tools = self.offers_tools
        facts.status = 101
        facts.answered = facts.stream = facts.streamed = facts.has_document = True
        return facts

    def end(self, key: object, ending: Ending = Ending.COMPLETE) -> None:
        self._host.conclude(self.turns.pop(key), ending)

    def end_all(self, ending: Ending) -> None:
        if self.has_unanswered_input and not self.turns and ending in _UNASKED_ENDINGS:
            self.begin(None)  # the answer that the user was still waiting for
        self.has_unanswered_input = False
        for key in list(self.turns):
            self.end(key, ending)


def close_failure(code: int, reason: str) -> Failure | None:
    if code in _ORDERLY_CLOSES:
        return None
    return Failure((f"websocket_{code}",), 500 if code >= 1011 else None, message=reason)
