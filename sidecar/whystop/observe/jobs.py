"""Background jobs: every poll repeats the ending, and only the first that shows it counts."""

from collections import OrderedDict
from enum import IntEnum, auto
from time import time

from whystop.stops.facts import Facts

_REMEMBERED = 50_000
_LONGEST_JOB = 24 * 3600  # seconds


class _State(IntEnum):
    """A job only moves up."""

    RUNNING = auto()
    COUNTED_BY_ITS_CALL = auto()
    COUNTED_BY_A_POLL = auto()


class Jobs:
    def __init__(self) -> None:
        self._states: OrderedDict[int, _State] = OrderedDict()  # by the hash of the id

    def note(self, facts: Facts, *, counted: bool, polled: bool = False) -> None:
        """Remember a job that a call started or showed."""
        if facts.response_id and facts.background is not False:
            state = (_State.COUNTED_BY_A_POLL if polled else _State.COUNTED_BY_ITS_CALL) if counted else _State.RUNNING
            key = hash(facts.response_id)
            self._states[key] = max(self._states.pop(key, state), state)
            if len(self._states) > _REMEMBERED:
                self._states.popitem(last=False)

    def counted_by_a_poll(self, call: Facts) -> bool:
        """A poll can overtake the stream that started the job."""
        return bool(call.background) and self._states.get(hash(call.response_id)) is _State.COUNTED_BY_A_POLL

    def shows_a_new_ending(self, poll: Facts) -> bool:
        """A failed poll says nothing about the job, and a stored foreground response was counted when it was made."""
        ended = not poll.unfinished and any(choice.values for choice in poll.choices.values())
        if not ended or not poll.response_id or poll.background is False or (poll.status or 500) >= 300:
            return False
        state = self._states.get(hash(poll.response_id))
        # Another replica may have seen the job begin. But the stream of an old one is only a replay.
        is_a_replay = poll.streamed and poll.created_at is not None and poll.created_at < time() - _LONGEST_JOB
        return state is _State.RUNNING or (state is None and not is_a_replay)
