from itertools import pairwise

from hypothesis import given
from hypothesis import strategies as st
from websockets.frames import Frame, Opcode

from whystop.proxy.frames import FrameTracker


@given(st.lists(st.sampled_from([0, 1, 125, 126, 70_000]), max_size=5), st.booleans(), st.integers(1, 20))
def test_the_tracker_knows_where_frames_end_however_they_are_split(sizes, mask, step):
    frames = [Frame(Opcode.BINARY, b"\x88" * size).serialize(mask=mask) for size in sizes]
    tracker = FrameTracker()
    for frame in frames:
        cuts = [*range(0, min(len(frame), 40), step), len(frame)]
        for start, end in pairwise(cuts):
            tracker.follow(frame[start:end])
            assert tracker.between_frames == (end == len(frame))
    assert not tracker.saw_close
    tracker.follow(b"".join([*frames, Frame(Opcode.CLOSE, b"").serialize(mask=mask)]))
    assert (tracker.between_frames, tracker.saw_close) == (True, True)
