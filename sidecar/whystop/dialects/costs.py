"""What a `usage` object says of cost, in the forms that several APIs share."""

from typing import Any

from whystop.stops.bill import Bill, is_dollars
from whystop.wire.decoding import Shape

_TICKS_IN_A_DOLLAR = 10**10
_MAX_TICKS = 10**18  # JSON can hold an integer that no float can


class CacheWrites(Shape):
    """Anthropic's, which LiteLLM passes on."""

    ephemeral_1h_input_tokens: int | None = None

    def note(self, bill: Bill) -> None:
        bill.note_units("cache_write_1h_tokens", self.ephemeral_1h_input_tokens)


class _CostDetails(Shape):
    upstream_inference_cost: Any = None


class CostedUsage(Shape):
    """What a `usage` object can say of its cost, in every API that these providers serve."""

    cost: Any = None  # a number on OpenRouter, and an object on Perplexity
    is_byok: Any = None  # OpenRouter: the call used the caller's own key, so `cost` is only its fee
    cost_details: _CostDetails | None = None
    cost_in_usd_ticks: int | None = None  # xAI
    estimated_cost: Any = None  # DeepInfra

    def note_cost(self, bill: Bill) -> None:
        if (cost := self.cost) is not None:
            if isinstance(cost, dict):
                cost = cost.get("total_cost")
            elif self.is_byok is True:
                upstream = self.cost_details.upstream_inference_cost if self.cost_details else None
                cost = cost + upstream if is_dollars(cost) and is_dollars(upstream) else None
            bill.note_cost(cost)
        elif (ticks := self.cost_in_usd_ticks) is not None and abs(ticks) < _MAX_TICKS:
            bill.note_cost(ticks / _TICKS_IN_A_DOLLAR)
        elif self.estimated_cost is not None:
            bill.note_cost(self.estimated_cost)
