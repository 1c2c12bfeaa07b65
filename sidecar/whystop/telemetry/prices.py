"""The cost of each call."""

import asyncio
import logging
from collections import deque
from collections.abc import Callable, Mapping
from contextlib import suppress

from whystop.config.settings import Price
from whystop.record import Call, model_name
from whystop.telemetry.price_process import PriceProcess
from whystop.telemetry.tariff import PERIOD_SECONDS, PERIODS_IN_A_DAY, UNPRICED, DayOfTariffs, Tariff, Wanted

_MAX_WAITING = 10_000
_MAX_CACHED = 4096
_RETRY_SECONDS = 10.0  # after a look-up has failed

_log = logging.getLogger(__name__)


class _StillLookingError(Exception):
    pass


class Prices:
    """Passes each call on with its cost, in order. One of a model that is new to us waits for its look-up."""

    def __init__(self, own: Mapping[str, Price], pass_on: Callable[[Call, float | None], None]) -> None:
        self._own = {name: Tariff.of(price) for name, price in own.items()}
        self._pass_on = pass_on
        self._loop = asyncio.get_running_loop()
        self._listed: dict[Wanted, DayOfTariffs] = {}
        self._sought: set[Wanted] = set()
        self._waiting: deque[Call] = deque()
        self._list = PriceProcess(self._hear_from_thread)

    def price(self, call: Call) -> None:
        try:
            cost = self._cost(call)  # also behind other calls, so that its look-up begins
        except _StillLookingError:
            pass
        else:
            if not self._waiting:
                self._pass_on(call, cost)
                return
        self._waiting.append(call)
        self._release(_MAX_WAITING)

    @property
    def is_behind(self) -> bool:
        return bool(self._waiting)

    async def close(self, patience: float) -> None:
        await asyncio.to_thread(self._list.close, patience)
        if self._waiting:
            _log.warning("the price list took too long to search, so some of the last calls have no cost")
        self._release(0)

    def _release(self, keep: int) -> None:
        waiting = self._waiting
        while waiting:
            try:
                cost = self._cost(waiting[0])
            except _StillLookingError:
                if len(waiting) <= keep:
                    return
                cost = None
            self._pass_on(waiting.popleft(), cost)

    def _cost(self, call: Call) -> float | None:
        """The user's own price comes first, then the cost that the provider reports, then the list."""
        if call.origin.injected:  # its tokens are made up, and nobody pays for them
            return None
        bill = call.bill
        has_tokens = call.input_tokens is not None or call.output_tokens is not None
        own = self._own_tariff(call, _name_to_price(call), call.response_model) if self._own and has_tokens else None
        if not own and bill.reported_usd is not None:
            dollars = bill.reported_usd
        elif has_tokens and (tariff := own or self._listed_tariff(call, call.model, call.response_model)):
            dollars = self._sum_of_charges(call, tariff) if bill.charges else tariff.cost(call, bill.units, bill.tier)
        else:
            return None
        return round(dollars * 1e9) / 1e9

    def _sum_of_charges(self, call: Call, tariff: Tariff) -> float:
        """A model with no known price, such as a new adviser, is taken to cost what the one that answered does."""
        dollars = 0.0
        for charge in call.bill.charges:
            model, other = model_name(charge.model), None
            if model and model != call.response_model:
                other = self._own_tariff(call, model, None) or self._listed_tariff(call, model, None)
            dollars += (other or tariff).cost(charge, charge.units, None if other else call.bill.tier)
        return dollars

    def _own_tariff(self, call: Call, model: str | None, response_model: str | None) -> Tariff | None:
        own = self._own
        return own.get(f"{call.origin.provider}/{model}") or own.get(model or "") or own.get(response_model or "")

    def _listed_tariff(self, call: Call, model: str | None, response_model: str | None) -> Tariff | None:
        origin, bill = call.origin, call.bill
        if origin.provider == "ollama":  # a local model can bear any name
            return None
        day, period = divmod(int(call.ended_at) // PERIOD_SECONDS, PERIODS_IN_A_DAY)
        wanted = Wanted(
            day, origin.provider, origin.host, origin.base_path, bill.seller, bill.us_only, model, response_model
        )
        if tariffs := self._listed.get(wanted):
            return tariffs[period]
        if wanted not in self._sought:
            if len(self._listed) >= _MAX_CACHED and not self._waiting:
                self._listed.clear()
            if len(self._listed) + len(self._sought) >= _MAX_CACHED + _MAX_WAITING:
                return None
            self._sought.add(wanted)
            self._list.ask(wanted)
        raise _StillLookingError

    def _hear_from_thread(self, wanted: Wanted, tariffs: DayOfTariffs | None) -> None:
        with suppress(RuntimeError):  # the loop has closed
            self._loop.call_soon_threadsafe(self._learn, wanted, tariffs)

    def _learn(self, wanted: Wanted, tariffs: DayOfTariffs | None) -> None:
        if tariffs is None:
            self._loop.call_later(_RETRY_SECONDS, self._listed.pop, wanted, None)
        self._listed[wanted] = tariffs or UNPRICED
        self._sought.discard(wanted)
        self._release(_MAX_WAITING)


def _name_to_price(call: Call) -> str | None:
    """After a fallback, the model that was asked for made only the first run, and another answered."""
    first = call.bill.charges[0].model if call.bill.charges else None
    return call.response_model if first and call.response_model and first != call.response_model else call.model
