"""What a provider charges for, where a call's own token counts do not say it all."""

from typing import TypeGuard

import msgspec

MAX_COUNT = 10**12
_MAX_DOLLARS = 1e6
_MAX_TIER = 32


class Charge(msgspec.Struct, gc=False):
    """One run of one model. As in the record, the input includes the cached tokens."""

    input_tokens: int = 0
    output_tokens: int = 0
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0
    units: dict[str, int] = {}  # as in `Bill`
    model: str | None = None  # if the provider names it


class Bill(msgspec.Struct, gc=False):
    tier: str | None = None  # such as priority, flex or fast
    us_only: bool = False  # the caller pays to keep the work in that country
    seller: str | None = None  # where the answer shows who bills for it, whatever the host
    reported_usd: float | None = None
    # What can have a price of its own, such as `output_image_tokens`, under the names that the price list uses.
    units: dict[str, int] = {}
    charges: tuple[Charge, ...] = ()  # if there are any, they are billed in place of the call's counts and units

    def note_tier(self, tier: object) -> None:
        if tier and isinstance(tier, str):
            self.tier = tier[:_MAX_TIER].lower()

    def note_cost(self, dollars: object) -> None:
        if is_dollars(dollars):
            self.reported_usd = float(dollars)

    def note_units(self, unit: str, count: int | None) -> None:
        """Later figures replace earlier ones."""
        if count and is_count(count):
            self.units[unit] = count


def is_count(number: int | None) -> bool:
    return number is not None and 0 <= number < MAX_COUNT


def is_dollars(amount: object) -> TypeGuard[float]:
    return isinstance(amount, int | float) and not isinstance(amount, bool) and 0 <= amount < _MAX_DOLLARS


def count_or_zero(number: int | None) -> int:
    return number if number and is_count(number) else 0
