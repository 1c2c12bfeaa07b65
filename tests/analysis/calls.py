"""Made-up generations."""

from msgspec.structs import replace

from whystop.record import Origin, generation_of
from whystop.stops.facts import Facts
from whystop.stops.vocabulary import Advice, Detail, ErrorKind, Reason, Stop

NOW = 1_800_000_000  # 2027-01-15 08:00:00 UTC
NORMAL = Stop(Reason.END_TURN, "stop")
TRUNCATED = Stop(Reason.MAX_TOKENS, "length", None, Advice.CONTINUE)
THROTTLED = Stop(Reason.ERROR, None, Detail.HTTP, Advice.RETRY, error_type="429", error_kind=ErrorKind.RATE_LIMIT)


def call(*stops, session_id=None, labels=(), **fields):
    origin = Origin("openai", "openai_chat", labels=dict(labels), session_id=session_id)
    known = {"model": "m", "status": 200, "ended_at": NOW, "duration_seconds": 0.5}
    return replace(generation_of(origin, Facts(), stops), **known | fields)
