import json
from unittest.mock import patch

from hypothesis import given
from hypothesis import strategies as st

from tools.playback import in_pieces
from whystop.wire.document import ABRIDGED, Document
from whystop.wire.limits import MB, Room

SHORT = st.text('ab"\\\né{', max_size=20)
LONG = st.builds(lambda start, end: start + "x" * 300 + end, SHORT, SHORT)
NEAR_THE_LIMIT = st.builds(lambda size, end: "x" * size + end, st.integers(230, 260), SHORT)


def collected(pieces, abridge_from=0):
    document = Document()
    with patch.multiple("whystop.wire.document", ABRIDGE_FROM=abridge_from, _UNCLAIMED=0):
        for piece in pieces:
            document.add(piece)
    return document.take()


@given(st.lists(SHORT | LONG, max_size=6), st.integers(1, 400))
def test_abridging_replaces_long_strings_and_nothing_else(texts, size):
    found = collected(in_pieces(json.dumps({"texts": texts, "n": 1}).encode(), size))
    assert json.loads(found) == {"texts": [ABRIDGED if len(text) >= 300 else text for text in texts], "n": 1}


@given(st.lists(SHORT | LONG | NEAR_THE_LIMIT, max_size=6), st.integers(1, 400), st.integers(0, 900), st.integers(0, 9))
def test_abridging_is_the_same_however_the_document_is_split(texts, size, abridge_from, missing):
    data = json.dumps(texts).encode()[: -missing or None]
    assert collected(in_pieces(data, size), abridge_from) == collected([data], abridge_from)


def test_room_is_given_back():
    room = Room(4 * MB)
    document = Document(room)
    document.add(b"1" * MB)
    assert room.taken == MB
    document.take()
    assert room.taken == 0
