"""Decides which series each scraper is shown at zero.

`increase()` misses what a series counted before its first sample, so a scraper gets a new series at zero first. But a
zero after a true value would look like a restart, and invent counts. Series are numbered by birth, so two numbers say
all that a scraper has seen.
"""

from dataclasses import dataclass
from math import inf
from time import monotonic
from typing import NamedTuple, Protocol

MAX_SCRAPERS = 64
YOUTH_SECONDS = 300  # a scraper that comes later may have missed much, which must not all count as new
MEMORY_SECONDS = 600  # likewise for one that was away this long. It is over YOUTH_SECONDS, so it returns as a stranger
_LONGEST_WAIT = 150  # Prometheus needs an interval of two minutes at most


class Connection(Protocol):
    def is_closing(self) -> bool: ...


class Visit(NamedTuple):
    signature: int  # of what the request says about its sender
    address: str | None
    connection: Connection


@dataclass(eq=False)
class Scraper:
    visit: Visit  # the latest
    visited_at: float
    introduced: int  # it has received this many series, at zero or not
    released: int = 0  # it may have received the true values of this many
    shortest_gap: float = inf  # between its visits
    longest_gap: float = 0
    keeps_connections: bool = False
    is_done: bool = False  # it has received the final values

    def is_expected(self, now: float) -> bool:
        """Whether it is likely to come again."""
        wait = _LONGEST_WAIT if self.shortest_gap == inf else min(2 * self.longest_gap + 10, _LONGEST_WAIT)
        return now < self.visited_at + wait

    def is_on_time(self, now: float, slack: float) -> bool:
        """Whether it has missed no visit on its own connection."""
        return now < self.visited_at + self.shortest_gap + slack < inf and not self.visit.connection.is_closing()

    def note(self, visit: Visit, now: float) -> None:
        gap = now - self.visited_at
        self.shortest_gap, self.longest_gap = min(self.shortest_gap, gap), max(self.longest_gap, gap)
        self.keeps_connections |= self.visit.connection is visit.connection
        self.visit, self.visited_at = visit, now

    def may_have_made(self, visit: Visit) -> bool:
        """A proxy can spread one scraper over several connections, and one that reconnects can change address."""
        return self.visit.signature == visit.signature and (
            self.visit.address == visit.address or self.visit.connection.is_closing()
        )


class Scrapers:
    def __init__(self) -> None:
        self._known: list[Scraper] = []  # the latest to visit is last
        self._young_until = monotonic() + YOUTH_SECONDS

    def expected(self) -> list[Scraper]:
        return [scraper for scraper in self._known if scraper.is_expected(monotonic())]

    def is_in_doubt(self, visit: Visit) -> bool:
        """Whether a stranger that is due its zeros could be a known scraper on a second connection.

        Keep it waiting for a moment. If the known ones keep to their timetables meanwhile, it is none of them.
        """
        alike = [known for known in self._known if known.may_have_made(visit)]
        is_a_stranger = _the_same(alike, visit) is None
        return is_a_stranger and monotonic() < self._young_until and any(known.released for known in alike)

    def admit(self, visit: Visit, births: int, waited: float = 0) -> Scraper:
        """The scraper, with `released` set for this scrape. Set `introduced` once it has received the answer."""
        now = monotonic()
        self._known = [known for known in self._known if now < known.visited_at + MEMORY_SECONDS]
        alike = [known for known in self._known if known.may_have_made(visit)]
        if scraper := _the_same(alike, visit):
            self._known.remove(scraper)
            scraper.note(visit, now)
        else:
            scraper = self._stranger(visit, births, now)
            if waited and all(known.is_on_time(now, waited / 2) for known in alike if known.released):
                alike.clear()
            alike.append(scraper)
        self._known.append(scraper)
        # Scrapers that we cannot tell apart for certain move together: when all have had the zero, and never back.
        scraper.released = max(
            min(known.introduced for known in alike if known.is_expected(now)),
            *(known.released for known in alike),
        )
        return scraper

    def _stranger(self, visit: Visit, births: int, now: float) -> Scraper:
        if len(self._known) >= MAX_SCRAPERS:
            del self._known[0]
            self._young_until = now  # a stranger can now be one that we forgot
        # A server that was upgraded or reconfigured drops its connection, and returns with other headers.
        gone = [known for known in self._known if known.keeps_connections and known.visit.connection.is_closing()]
        released = max((known.released for known in gone), default=0)
        return Scraper(visit, now, 0 if now < self._young_until else births, released)


def _the_same(alike: list[Scraper], visit: Visit) -> Scraper | None:
    """The one that came on this connection or, failing that, one at this address that has lost its own."""
    on_it = (known for known in alike if known.visit.connection is visit.connection)
    lost = (known for known in alike if known.visit.address == visit.address and known.visit.connection.is_closing())
    return next(on_it, None) or next(lost, None)
