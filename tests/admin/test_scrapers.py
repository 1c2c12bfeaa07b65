"""Which series a scraper is shown at zero, over timetables that would take hours with real servers."""

from dataclasses import dataclass

import pytest
from hypothesis import given
from hypothesis import strategies as st

from whystop.admin import scrapers
from whystop.admin.scrapers import MAX_SCRAPERS, MEMORY_SECONDS, YOUTH_SECONDS, Scrapers, Visit


@dataclass(eq=False)
class Connection:
    closed: bool = False

    def is_closing(self):
        return self.closed


class World:
    def __init__(self, patch):
        self.now = self.births = 0
        patch.setattr(scrapers, "monotonic", lambda: self.now)
        self.scrapers = Scrapers()

    def scrape(self, connection, address="a", signature=1, *, received=True):
        """How many series have their true values."""
        scraper = self.scrapers.admit(Visit(signature, address, connection), self.births)
        if received:
            scraper.introduced = self.births
        return scraper.released


@pytest.fixture
def world(monkeypatch):
    return World(monkeypatch)


@pytest.mark.parametrize("difference", [{"address": "b"}, {"signature": 2}])
def test_scrapers_that_differ_do_not_wait_for_each_other(world, difference):
    fast, slow = Connection(), Connection()
    world.scrape(slow, **difference)
    world.births = 1
    assert [world.scrape(fast) for _ in range(2)] == [0, 1]
    assert [world.scrape(slow, **difference) for _ in range(2)] == [0, 1]


def test_twins_behind_one_address_both_get_the_zero(world):
    fast, slow = Connection(), Connection()
    world.scrape(slow)
    world.births = 1
    assert [world.scrape(connection) for connection in (fast, fast, slow, fast, slow)] == [0, 0, 0, 1, 1]


@pytest.mark.parametrize(("arrival", "first_comes_again", "released"), [(22, False, 0), (30, True, 0), (30, False, 1)])
def test_a_late_twin_gets_its_zeros_unless_it_took_the_others_turn(world, arrival, first_comes_again, released):
    world.births, first, late = 1, Connection(), Visit(1, "a", Connection())
    assert [world.scrape(first) for world.now in (0, 15)] == [0, 1]
    world.now = arrival
    assert world.scrapers.is_in_doubt(late)
    if first_comes_again:
        assert world.scrape(first) == 1
    world.now += 1
    assert world.scrapers.admit(late, world.births, waited=1).released == released
    assert [world.scrape(connection) for connection in (first, late.connection)] == [1, 1]


def test_a_twin_that_has_gone_holds_nobody_up_for_long(world):
    gone, staying = Connection(), Connection()
    for world.now in (0, 15):
        world.scrape(gone)
    world.births = 1
    assert [world.scrape(staying) for world.now in (20, 35, 50, 65)] == [0, 0, 0, 1]


def test_a_zero_that_never_arrived_is_shown_again(world):
    world.births, connection = 1, Connection()
    assert [world.scrape(connection, received=received) for received in (False, True, True)] == [0, 0, 1]


def test_strangers_get_true_values_once_the_process_is_old(world):
    world.births, connection = 1, Connection()
    world.scrape(connection)
    world.births, world.now = 2, YOUTH_SECONDS
    assert world.scrape(Connection(), "b") == 2
    world.now = MEMORY_SECONDS
    assert world.scrape(connection) == 2


def test_a_server_that_returns_upgraded_gets_no_false_zero(world):
    world.births, connection = 1, Connection()
    assert [world.scrape(connection) for _ in range(2)] == [0, 1]
    world.births, connection.closed = 2, True
    assert world.scrape(Connection(), "b", signature=2) == 1


def test_a_crowd_takes_bounded_memory_and_causes_no_false_zero(world):
    world.births, connection = 1, Connection()
    assert [world.scrape(connection) for _ in range(2)] == [0, 1]
    for number in range(10 * MAX_SCRAPERS):
        world.scrape(Connection(), signature=100 + number)
    assert len(world.scrapers.expected()) == MAX_SCRAPERS
    assert world.scrape(connection) == 1


STEP = st.tuples(
    st.integers(0, 2),  # which server scrapes; the first two send the same headers
    st.sampled_from([0, 1, 15, 60, 200, 700]),  # after how long
    st.integers(0, 2),  # how many series were born meanwhile
    st.sampled_from(["own connection", "reconnects", "moves", "shared pool"]),
    st.booleans(),  # whether the answer arrives
)


@given(st.lists(STEP, max_size=60), st.booleans())
def test_no_server_ever_sees_a_count_fall(steps, behind_a_proxy):
    with pytest.MonkeyPatch.context() as patch:
        world, seen = World(patch), [0, 0, 0]
        connections, addresses = [Connection() for _ in seen], [0, 1, 0]
        for server, wait, births, way, received in steps:
            world.now += wait
            world.births += births
            slot = (server + births) % 3 if behind_a_proxy and way == "shared pool" else server
            if way in ("reconnects", "moves"):
                connections[slot].closed = True
                connections[slot] = Connection()
                addresses[slot] = (addresses[slot] + (way == "moves")) % 3
            address = "proxy" if behind_a_proxy else addresses[slot]
            released = world.scrape(connections[slot], address, server // 2, received=received)
            assert released >= seen[server]
            seen[server] = released
