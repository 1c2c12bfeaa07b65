"""`silence_seconds`, on a clock that the test moves."""

import pytest

from tests.dialects.bodies import CHAT, DONE, completion, delta, encode, sse
from tools.playback import Playback
from whystop.stops.facts import Ending

WORD, KEEP_ALIVES = sse(delta(content="a")), (b": ping\n\n", sse(delta(content="")))


def silence(monkeypatch, steps, ending, request=b'{"stream": true}'):
    """A step is a piece of the response, or a number of seconds that pass."""
    now = [100.0]
    for module in ("whystop.stops.choice", "whystop.record"):
        monkeypatch.setattr(f"{module}.monotonic", lambda: now[0])

    def pieces():
        for step in steps:
            if isinstance(step, bytes):
                yield step
            else:
                now[0] += step

    playback = Playback()
    playback.call(CHAT, request, pieces(), ending=ending)
    return playback.generations[0].fields().get("silence_seconds")


@pytest.mark.parametrize(
    ("steps", "ending", "seconds"),
    [
        ([1, WORD, 3, WORD, 2, sse(delta("stop"), DONE)], Ending.COMPLETE, 3),
        ([1, WORD, 1, WORD], Ending.CLIENT_LEFT, 1),
        ([1, WORD, 20, KEEP_ALIVES[0], 20, KEEP_ALIVES[1], 20], Ending.CLIENT_LEFT, 60),
        ([45], Ending.CLIENT_LEFT, 45),
    ],
    ids=["the longest gap", "a user who pressed stop", "a stall with keep-alives", "no output at all"],
)
def test_the_longest_wait_for_output(monkeypatch, steps, ending, seconds):
    assert silence(monkeypatch, steps, ending) == seconds


def test_a_call_that_is_not_streamed_has_none(monkeypatch):
    assert silence(monkeypatch, [5, encode(completion())], Ending.COMPLETE, b"{}") is None
