"""The reading of all calls together takes a short time in each turn of the event loop, and keeps its order."""

import asyncio
from itertools import pairwise

import pytest

from whystop.proxy import reading
from whystop.proxy.reading import Reading, ReadingQueue
from whystop.stops.facts import Ending

LARGE = b"x" * 100_000


class Clock:
    """Only reading moves it, by a millisecond for each step."""

    def __init__(self):
        self.steps = 0

    def __call__(self):
        return self.steps / 1000


class SlowWatch:
    """A piece takes one step when it comes, and the end of a request leaves three."""

    between_turns = True

    def __init__(self, clock):
        self.clock, self.heard, self.steps_left = clock, [], 0

    def request_piece(self, data):
        self.heard.append(data)
        self.clock.steps += 1
        return False

    response_piece = request_piece

    def request_end(self):
        self.heard.append("request end")
        self.steps_left = 3
        return True

    def response_head(self, status, headers):
        self.heard.append(status)

    def resume(self):
        self.clock.steps += bool(self.steps_left)
        self.steps_left = max(0, self.steps_left - 1)
        return bool(self.steps_left)

    def end(self, ending, cause):
        self.heard.append((ending, self.steps_left))


@pytest.fixture
def clock(monkeypatch):
    monkeypatch.setattr(reading, "monotonic", clock := Clock())
    return clock


def test_200_large_requests_at_once_share_one_budget_and_each_is_read_in_order(clock):
    async def main():
        queue, steps_at_each_turn = ReadingQueue(), [0]
        for watch in watches:
            call = Reading(watch, queue)
            call.request_piece(LARGE)
            call.request_end()
            call.response_head(200, {})
            call.response_piece(b"small")
            call.end(Ending.COMPLETE, None)
        while queue:
            steps_at_each_turn.append(clock.steps)
            await asyncio.sleep(0)
        return [*steps_at_each_turn, clock.steps]

    watches = [SlowWatch(clock) for _ in range(200)]
    steps = asyncio.run(main())
    assert max(after - before for before, after in pairwise(steps)) <= 5
    for watch in watches:
        assert watch.heard == [LARGE, "request end", 200, b"small", (Ending.COMPLETE, 0)]


def test_a_side_is_held_back_while_much_of_it_is_unread(clock):
    async def main():
        call = Reading(SlowWatch(clock), ReadingQueue())
        for _ in range(5):
            call.request_piece(LARGE)
        assert (call.holds_request_back, call.holds_answer_back, call.between_turns) == (True, False, False)
        call.response_piece(LARGE)
        assert call.holds_answer_back
        await call.until_caught_up()
        assert (call.holds_request_back, call.holds_answer_back, call.between_turns) == (False, False, True)

    asyncio.run(main())
