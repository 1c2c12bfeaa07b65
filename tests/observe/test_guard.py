"""An exception anywhere in reading leaves the call alone, and is counted."""

import inspect
import json
import sys

import pytest

from tests.dialects.bodies import CHAT, DONE, RESPONSES, delta, encode, sse
from tests.rig.process import serve
from tests.rig.upstream import chat_body, scripted
from tools.playback import Playback, socket_frame
from whystop.observe import books, observer, reading, watch
from whystop.stops.facts import Ending

_HOLDERS = (watch.Watch, reading.RequestReading, reading.ResponseReading, reading.SocketReading)
# Every method of the classes behind the guard, and the functions that they start from.
VICTIMS = [
    *(
        (holder, name)
        for holder in _HOLDERS
        for name, member in vars(holder).items()
        if inspect.isfunction(member) and name != "abandon"
    ),
    (observer, "identify"),
    (observer.Observer, "_origin_of"),
    (books, "judge"),
    (books, "generation_of"),
    (Playback, "generation"),
]


def name_of(victim):
    return f"{victim[0].__name__.rpartition('.')[2]}.{victim[1]}"


def turn(number):
    response = {"id": f"r{number}", "status": "incomplete"}
    return [
        (True, socket_frame(encode({"type": "response.create", "model": "m"}), mask=b"mask")),
        (False, socket_frame(encode({"type": "response.incomplete", "response": response}))),
    ]


def play_everything(playback):
    """Six exchanges, which between them reach every method that does not itself handle a fault."""
    big = sse(*[delta(content="a")] * 5000, b"{", delta("length"), DONE)
    playback.call(CHAT, b" " * 200_000 + b"{", [big])
    playback.call("/completions", b"{}", [b'{"stop": true, "content": "", "tokens_predicted": 1}'])
    playback.call("/api/chat", b"{}", [b'{"some": "other API"}'])
    playback.call("/v1/responses/job", b"", [b'{"status": "queued"}'], method="GET")
    playback.converse(RESPONSES, [*turn(1), (False, socket_frame(b"{")), *turn(2)])
    waiting = playback.watch("POST", CHAT)
    playback.observer.silent_calls(0)
    waiting.end(Ending.CLIENT_LEFT, None)


@pytest.mark.parametrize("victim", VICTIMS, ids=name_of)
def test_an_exception_is_counted_and_so_is_every_request(monkeypatch, victim):
    monkeypatch.setattr(*victim, lambda *arguments, **options: 1 / 0)
    playback = Playback()
    play_everything(playback)
    assert len(playback.requests) == 6
    assert ("bug", 1) in playback.faults
    assert all(generation.abnormal for generation in playback.generations)


def test_an_exception_between_turns_loses_no_later_turn(monkeypatch):
    judge, turns = books.judge, []

    def explode_once(*arguments):
        turns.append(1)
        return judge(*arguments) if len(turns) > 1 else 1 / 0

    monkeypatch.setattr(books, "judge", explode_once)
    playback = Playback()
    playback.converse(RESPONSES, [*turn(1), *turn(2), *turn(3)])
    assert [record["reason"] for record in playback.records] == ["unknown", "max_tokens", "max_tokens"]
    assert playback.faults == [("bug", 1)]


@pytest.mark.parametrize(("victim", "stops"), [("observer.identify", 0), ("books.judge", 1)])
def test_the_client_of_a_real_sidecar_notices_nothing(victim, stops):
    program = f"from whystop.observe import books, observer; {victim} = None; from whystop.cli import main; main()"
    with scripted() as upstream, serve(upstream.url, command=[sys.executable, "-c", program]) as sidecar:
        assert json.loads(sidecar.call(CHAT, {"model": "m"}).body) == json.loads(chat_body())
        assert len(sidecar.records(stops)) == sidecar.total("whystop_stop_reasons_total", reason="unknown") == stops
        assert sidecar.total("whystop_requests_total") == sidecar.total("whystop_reader_faults_total", fault="bug") == 1
