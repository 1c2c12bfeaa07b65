"""A background job's ending counts once."""

from time import time

import pytest

from tests.dialects.bodies import INTERACTIONS, RESPONSES, encode, sse
from tools.playback import Playback
from whystop.stops.facts import Ending

BACKGROUND = b'{"model":"m","background":true}'


def job(status, **fields):
    return {"id": "job", "status": status, "background": True, **fields}


def event(status, **fields):
    kind = "response.created" if status == "queued" else f"response.{status}"
    return sse({"type": kind, "response": job(status, **fields)})


def poll(playback, body, path=RESPONSES, **options):
    playback.call(f"{path}/job", b"", [encode(body)], method="GET", **options)
    return [record["reason"] for record in playback.records]


def test_the_first_poll_that_shows_the_end_counts_and_has_no_duration():
    playback = Playback()
    playback.call(RESPONSES, BACKGROUND, [encode(job("queued"))])
    seen = [poll(playback, job(status)) for status in ("in_progress", "failed", "failed", "in_progress", "failed")]
    assert seen == [[], ["error"], ["error"], ["error"], ["error"]]
    assert playback.generations[0].duration_seconds is None
    assert len(playback.requests) == 6


def test_a_failed_poll_says_nothing_about_the_job():
    playback = Playback()
    assert poll(playback, {"error": {"code": "server_error"}}, status=500) == []
    assert poll(playback, encode(job("completed"))[:-1], ending=Ending.BROKEN) == []
    assert poll(playback, job("completed")) == ["end_turn"]


def test_fetching_a_foreground_answer_does_not_count_it_again():
    playback = Playback()
    assert poll(playback, job("completed", background=False)) == []
    playback.call(INTERACTIONS, b"{}", [encode(job("completed"))])
    assert poll(playback, job("completed"), INTERACTIONS) == ["end_turn"]


def test_a_stream_that_is_resumed_through_another_replica_counts_once():
    playback, end = Playback(), event("completed", created_at=int(time()) - 600)
    assert poll(playback, end) == poll(playback, end) == ["end_turn"]


def test_the_stream_of_an_old_job_counts_only_if_it_was_seen_running():
    playback, end = Playback(), event("completed", created_at=int(time()) - 2 * 24 * 3600)
    assert poll(playback, end) == []
    playback.call(RESPONSES, BACKGROUND, [event("queued")], ending=Ending.CLIENT_LEFT)
    assert poll(playback, end) == poll(playback, end) == ["end_turn"]


@pytest.mark.parametrize("ending", [Ending.BROKEN, Ending.CLIENT_LEFT])
def test_a_background_interaction_outlives_its_stream(ending):
    playback = Playback()
    created = {"event_type": "interaction.created", "interaction": {"id": "job", "status": "in_progress"}}
    playback.call(INTERACTIONS, BACKGROUND, [sse(created)], ending=ending)
    assert poll(playback, job("incomplete"), INTERACTIONS) == ["max_tokens"]


def test_a_poll_that_overtakes_the_stream():
    playback = Playback()

    def stream():
        yield event("queued")
        poll(playback, job("completed"))
        yield event("completed")

    playback.call(RESPONSES, BACKGROUND, stream())
    assert len(playback.records) == 1
