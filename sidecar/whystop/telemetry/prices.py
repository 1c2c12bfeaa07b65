"""Estimated cost. The price list takes a second to load and its look-ups are slow, so both happen in a thread."""

import asyncio
from collections import deque
from collections.abc import Callable, Mapping
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any, NamedTuple

from whystop.config.settings import Price
from whystop.record import Generation
from whystop.telemetry.backlog import Backlog

_MAX_WAITING = 10_000
_MAX_CACHED = 4096
_PERIOD_SECONDS = 1800  # some prices depend on the time of day

_Tiers = tuple[tuple[int, Price], ...]  # each price applies above so many input tokens; highest first


class _Key(NamedTuple):
    provider: str
    host: str | None
    model: str | None
    response_model: str | None
    period: int


class Prices:
    """Passes each generation on with its cost, in order. One of a model that is new to us waits for its look-up."""

    def __init__(self, own: Mapping[str, Price], pass_on: Callable[[Generation, float | None], None]) -> None:
        self._own = own
        self._pass_on = pass_on
        self._loop = asyncio.get_running_loop()
        self._tiers: dict[_Key, _Tiers | None] = {}  # None while it is being looked up
        self._waiting: deque[tuple[Generation, _Key | None]] = deque()
        self._look_ups = Backlog[_Key]("price look-ups", self._look_up_all, capacity=2 * _MAX_WAITING, linger=0)

    def price(self, generation: Generation) -> None:
        key = None
        if generation.input_tokens is not None or generation.output_tokens is not None:
            origin, period = generation.origin, int(generation.ended_at // _PERIOD_SECONDS)
            key = _Key(origin.provider, origin.host, generation.model, generation.response_model, period)
            if key not in self._tiers:
                self._start_look_up(key)
        self._waiting.append((generation, key))
        self._release(_MAX_WAITING)

    async def close(self, patience: float) -> None:
        self._look_ups.close()
        if self._waiting:
            await asyncio.to_thread(self._look_ups.wait, patience)
        self._release(0)

    def _start_look_up(self, key: _Key) -> None:
        if len(self._tiers) >= _MAX_CACHED and not self._waiting:
            self._tiers.clear()
        if len(self._tiers) < _MAX_CACHED + _MAX_WAITING:
            names = (f"{key.provider}/{key.model}", key.model, key.response_model)
            own = next((self._own[name] for name in names if name and name in self._own), None)
            self._tiers[key] = ((-1, own),) if own else None
            if not own:
                self._look_ups.put(key)

    def _release(self, keep: int) -> None:
        waiting = self._waiting
        while waiting:
            generation, key = waiting[0]
            tiers = self._tiers.get(key, ()) if key else ()
            if tiers is None and len(waiting) <= keep:
                return
            waiting.popleft()
            self._pass_on(generation, _cost(generation, tiers) if tiers else None)

    def _look_up_all(self, keys: list[_Key]) -> None:
        found: dict[_Key, _Tiers] = dict.fromkeys(keys, ())
        try:
            found.update({key: _look_up(key) for key in keys})
        finally:
            with suppress(RuntimeError):  # the loop has closed
                self._loop.call_soon_threadsafe(self._learn, found)

    def _learn(self, found: Mapping[_Key, _Tiers]) -> None:
        self._tiers.update(found)
        self._release(_MAX_WAITING)


def _cost(generation: Generation, tiers: _Tiers) -> float:
    input_tokens = generation.input_tokens or 0
    price = next(price for above, price in tiers if input_tokens > above)
    read, written = generation.cache_read_tokens or 0, generation.cache_write_tokens or 0
    microdollars = (
        max(0, input_tokens - read - written) * price.input
        + read * (price.input if price.cache_read is None else price.cache_read)
        + written * (price.input if price.cache_write is None else price.cache_write)
        + (generation.output_tokens or 0) * price.output
    )
    return round(microdollars * 1000) / 1e9


def _look_up(key: _Key) -> _Tiers:
    if key.provider == "ollama":  # a local model can bear any name
        return ()
    from genai_prices.data import providers
    from genai_prices.data_snapshot import DataSnapshot

    snapshot = DataSnapshot(providers, from_auto_update=False)  # a new one, as each remembers every miss
    # By the host, then by the route's name, then by the model alone, as for a gateway.
    for provider_id, url in ((None, f"https://{key.host}"), (key.provider, None), (None, None)):
        for model in filter(None, (key.response_model, key.model)):
            with suppress(LookupError):
                found = snapshot.find_provider_model(model, None, provider_id, url)[1]
                return _tiers_of(found.get_prices(datetime.fromtimestamp(key.period * _PERIOD_SECONDS + 1, UTC)))
    return ()


def _tiers_of(prices: Any) -> _Tiers:
    rates = [prices.input_mtok, prices.output_mtok, prices.cache_read_mtok, prices.cache_write_mtok]
    if rates[0] is None and rates[1] is None:
        return ()

    def rate_above(rate: Any, tokens: int) -> Any:
        if hasattr(rate, "tiers"):
            rate = next((tier.price for tier in reversed(rate.tiers) if tokens >= tier.start), rate.base)
        return None if rate is None else float(rate)

    tiers = []
    for start in sorted({-1, *(tier.start for rate in rates for tier in getattr(rate, "tiers", ()))}, reverse=True):
        input_rate, output_rate, read_rate, write_rate = (rate_above(rate, start) for rate in rates)
        tiers.append((start, Price(input_rate or 0.0, output_rate or 0.0, read_rate, write_rate)))
    return tuple(tiers)
