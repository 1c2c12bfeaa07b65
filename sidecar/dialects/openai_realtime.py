"""OpenAI Realtime: the server starts responses, and several can run at once."""

from sidecar.dialects.base import Conversation, Dialect, paths
from sidecar.dialects.openai_responses import decode_event, read_event


class _Session(Conversation):
    _served: str | None = None

    def client_said(self, message: bytes) -> None:
        """The server repeats all that we need."""

    def server_said(self, message: bytes) -> None:
        event = decode_event(message)
        if event.session:
            self._served = event.session.model or self._served
        # Events that name no response, a bare error among them, leave every response running.
        key = (event.response.id or "") if event.response else event.response_id
        if key is None:
            return
        facts = self.turns.get(key) or (self.begin(key) if event.response else None)
        if facts:
            facts.identify(None, self._served)
            read_event(facts, event, message)
            if facts.closed:
                self.end(key)


REALTIME = Dialect("openai_realtime", sockets=paths("/realtime"), conversation=_Session, operation="realtime_inference")
