"""One model's prices, in a form that prices a call with a few multiplications."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, NamedTuple

import msgspec

if TYPE_CHECKING:  # the price list's process starts sooner without them
    from whystop.config.settings import Price
    from whystop.record import Call
    from whystop.stops.bill import Charge

PERIOD_SECONDS = 1800  # some prices depend on the time of day
PERIODS_IN_A_DAY = 24 * 3600 // PERIOD_SECONDS
MILLION = 10**6


class Unit(NamedTuple):
    price_key: str | None  # in the price list, if it has one
    within: tuple[str, ...] = ()  # the units whose counts include this one's
    per: int = MILLION


_INPUT, _OUTPUT, _READ, _WRITE = "input_tokens", "output_tokens", "cache_read_tokens", "cache_write_tokens"
LONG_WRITE = "cache_write_12h_tokens"
# Each unit comes after those that it is within.
UNITS = {
    _INPUT: Unit("input_mtok"),
    _OUTPUT: Unit("output_mtok"),
    _READ: Unit("cache_read_mtok", (_INPUT,)),
    _WRITE: Unit("cache_write_mtok", (_INPUT,)),
    "cache_write_1h_tokens": Unit("cache_write_1h_mtok", (_INPUT, _WRITE)),
    LONG_WRITE: Unit(None, (_INPUT, _WRITE)),
    "input_audio_tokens": Unit("input_audio_mtok", (_INPUT,)),
    "input_image_tokens": Unit("input_image_mtok", (_INPUT,)),
    "input_video_tokens": Unit("input_video_mtok", (_INPUT,)),
    "cache_audio_read_tokens": Unit("cache_audio_read_mtok", (_INPUT, _READ, "input_audio_tokens")),
    "cache_image_read_tokens": Unit("cache_image_read_mtok", (_INPUT, _READ, "input_image_tokens")),
    "cache_video_read_tokens": Unit("cache_video_read_mtok", (_INPUT, _READ, "input_video_tokens")),
    "output_audio_tokens": Unit("output_audio_mtok", (_OUTPUT,)),
    "output_image_tokens": Unit("output_image_mtok", (_OUTPUT,)),
    "output_video_tokens": Unit("output_video_mtok", (_OUTPUT,)),
    "web_searches": Unit("web_searches_kcount", per=1000),
    "requests": Unit("requests_kcount", per=1000),
}


class Rates(msgspec.Struct, frozen=True, gc=False):
    """The dollars that one of each unit adds to the units that it is within. So a cached token's rate is negative."""

    input: float
    output: float
    cache_read: float
    cache_write: float
    request: float
    others: Mapping[str, float]

    @classmethod
    def of(cls, prices: Mapping[str, float]) -> "Rates":
        added: dict[str, float] = {}
        for name, unit in UNITS.items():
            if name in prices:
                added[name] = prices[name] / unit.per - sum(added.get(wider, 0) for wider in unit.within)
        input_rate, output, read, write, request = (
            added.pop(name, 0.0) for name in (_INPUT, _OUTPUT, _READ, _WRITE, "requests")
        )
        return cls(input_rate, output, read, write, request, added)


Scale = tuple[tuple[int, Rates], ...]  # each applies to calls of more than so many input tokens; highest first


class Tariff(msgspec.Struct, frozen=True, gc=False):
    standard: Scale
    tiers: Mapping[str | None, Scale] = {}

    @classmethod
    def of(cls, own: "Price") -> "Tariff":
        prices = {_INPUT: own.input, _OUTPUT: own.output, _READ: own.cache_read, _WRITE: own.cache_write}
        return cls(((-1, Rates.of({name: price for name, price in prices.items() if price is not None})),))

    def cost(self, counts: "Call | Charge", units: Mapping[str, int], tier: str | None) -> float:
        read, written = counts.cache_read_tokens or 0, counts.cache_write_tokens or 0
        input_tokens = max(counts.input_tokens or 0, read + written)
        for above, rates in self.tiers.get(tier, self.standard):  # noqa: B007
            if input_tokens > above:
                break
        dollars = (
            input_tokens * rates.input
            + (counts.output_tokens or 0) * rates.output
            + read * rates.cache_read
            + written * rates.cache_write
            + rates.request
        )
        for name, count in units.items():
            dollars += count * rates.others.get(name, 0)
        return max(0.0, dollars)


class Wanted(msgspec.Struct, frozen=True, gc=False):
    """A question for the price list."""

    day: int  # since 1970
    provider: str
    host: str | None
    base_path: str
    seller: str | None
    us_only: bool
    model: str | None
    response_model: str | None


DayOfTariffs = tuple[Tariff | None, ...]  # one for each period
UNPRICED: DayOfTariffs = (None,) * PERIODS_IN_A_DAY
