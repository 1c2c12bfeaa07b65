"""Background jobs: every poll repeats the ending, and only the first that shows it counts."""

from collections import OrderedDict

from sidecar.stops.facts import Facts

_REMEMBERED = 50_000


class Jobs:
    def __init__(self) -> None:
        self._counted: OrderedDict[int, bool] = OrderedDict()  # by the hash of the id; False while the job runs

    def note(self, facts: Facts, *, counted: bool) -> None:
        """Remember a job that a call started or showed."""
        if facts.response_id and facts.background is not False:
            key = hash(facts.response_id)
            self._counted[key] = self._counted.pop(key, False) or counted
            if len(self._counted) > _REMEMBERED:
                self._counted.popitem(last=False)

    def shows_a_new_ending(self, poll: Facts) -> bool:
        """A failed poll says nothing about the job, and a stored foreground response was counted when it was made."""
        ended = not poll.unfinished and any(choice.values for choice in poll.choices.values())
        if not ended or not poll.response_id or poll.background is False or (poll.status or 500) >= 300:
            return False
        # A replayed stream may be any old job, so it counts only for one that we saw running.
        return not self._counted.get(hash(poll.response_id), poll.streamed)
