"""The unframer, against frames that another library writes."""

import zlib

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from websockets.extensions.permessage_deflate import PerMessageDeflate
from websockets.frames import Frame, Opcode

from tools.playback import in_pieces, socket_frame
from whystop.wire.limits import MB, STEP, UnreadableError
from whystop.wire.websocket import CLOSE, Unframer

# The sizes at which a frame spells its length in another way.
FRAGMENTS = st.binary(max_size=20) | st.sampled_from([125, 126, 65535, 65536]).map(lambda size: b"ab\n" * size).map(
    lambda data: data[: len(data) // 3]
)
CONTROLS = st.lists(st.builds(Frame, st.sampled_from([Opcode.PING, Opcode.PONG]), st.binary(max_size=9)), max_size=2)
MESSAGES = st.lists(st.lists(FRAGMENTS, min_size=1, max_size=3), max_size=4)


def unframed(pieces):
    unframer = Unframer()
    return b"".join(part for piece in pieces for part in unframer(piece))


@settings(max_examples=150)
@given(MESSAGES, st.booleans(), st.sampled_from(["plain", "deflate", "no context"]), st.data())
def test_messages_come_out_the_same_however_they_are_framed_and_split(messages, mask, compression, data):
    forgets = compression == "no context"
    deflate = [] if compression == "plain" else [PerMessageDeflate(forgets, forgets, 15, 15)]
    wire = b""
    for fragments in messages:
        extensions = deflate if data.draw(st.booleans()) else []  # any message may go uncompressed
        for position, fragment in enumerate(fragments):
            opcode = Opcode.CONT if position else data.draw(st.sampled_from([Opcode.TEXT, Opcode.BINARY]))
            for frame in (Frame(opcode, fragment, position == len(fragments) - 1), *data.draw(CONTROLS)):
                wire += frame.serialize(mask=mask, extensions=extensions)
    wire += Frame(Opcode.CLOSE, (4000).to_bytes(2) + b"bye").serialize(mask=mask)
    lines = [b"".join(fragments).replace(b"\n", b" ").replace(b"\r", b" ") for fragments in messages]
    size = data.draw(st.integers(1, 40)) + (len(wire) // 1000)
    assert unframed([wire]) == unframed(in_pieces(wire, size)) == b"\n".join([*lines, b"", CLOSE + b"4000 bye", b""])


def test_a_close_without_a_code():
    assert unframed([socket_frame(b"", 0x88)]) == b"\n" + CLOSE + b"1005 \n"


def test_messages_that_each_end_their_deflate_stream():
    assert unframed([socket_frame(zlib.compress(b"hi", wbits=-15), 0xC1)] * 2) == b"hi\nhi\n"


def test_a_large_message_comes_in_slices():
    sizes = [len(part) for part in Unframer()(socket_frame(zlib.compress(b"x" * 4 * MB, wbits=-15), 0xC1))]
    assert (sum(sizes), max(sizes)) == (4 * MB + 1, STEP)


def test_damaged_compression():
    with pytest.raises(UnreadableError):
        unframed([socket_frame(b"\xff\xff", 0xC1)])
