"""Finds a model in the list that comes with genai-prices, and copies its prices into tariffs.

It runs as a process of its own, which `price_process` starts.
"""

import pickle
import re
import socket
import sys
from collections.abc import Iterator, Mapping
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

from genai_prices.data import providers
from genai_prices.data_snapshot import DataSnapshot
from genai_prices.types import ModelInfo, ModelPrice, Provider

from whystop.telemetry.tariff import (
    LONG_WRITE,
    MILLION,
    PERIOD_SECONDS,
    PERIODS_IN_A_DAY,
    UNITS,
    UNPRICED,
    DayOfTariffs,
    Rates,
    Scale,
    Tariff,
    Wanted,
)

# Nobody can host these models themselves, so their names say who is paid.
_CLOSED_MODELS = {
    "openai": re.compile(r"gpt-(?!oss)|chatgpt-|ft:gpt-|o[134]\b|text-embedding-(?:3|ada)"),
    "anthropic": re.compile("claude"),
    "google": re.compile("gemini"),
    "x-ai": re.compile("grok"),
}
# People name open models after the closed ones that taught them, and give their size.
_OPEN_MODEL = re.compile(r"(?!ft:|gemini-1\.5-flash-8b).*(?:[-_:][\d.]{1,4}b(?![a-z\d])|distill|gguf)")
_MAKER = re.compile(r"^(?:openai|anthropic|google|gemini|models|x-?ai)/")  # which a gateway may put in front
_TIER_KEYS = ("service_tier", "speed")  # what the list calls a tier

# What the providers charge and the list leaves out, as multiples of the price of tokens.
_TIER_FACTORS = {"google": {"flex": 0.5, "priority": 1.8}, "aws": {"flex": 0.5, "priority": 1.75}}
_US_ONLY_FACTORS = {"anthropic": 1.1}
_LONG_WRITE_FACTOR = 2  # of OpenAI's input


def main() -> None:
    parent = socket.socket(fileno=sys.stdin.fileno())
    parent.setblocking(True)
    with suppress(EOFError), parent.makefile("rb") as questions:
        while True:
            parent.sendall(pickle.dumps(_tariffs_of(pickle.load(questions))))


def _tariffs_of(wanted: Wanted) -> DayOfTariffs:
    snapshot = DataSnapshot(providers, from_auto_update=False)  # a new one, as each remembers every miss
    for model, provider_id, url in _searches(wanted):
        with suppress(LookupError):
            return _through_the_day(*snapshot.find_provider_model(model, None, provider_id, url), wanted)
    return UNPRICED


def _through_the_day(provider: Provider, model: ModelInfo, wanted: Wanted) -> DayOfTariffs:
    def tariff_in(period: int) -> Tariff | None:
        at = datetime.fromtimestamp((wanted.day * PERIODS_IN_A_DAY + period) * PERIOD_SECONDS + 1, UTC)
        return _copy(provider, model, at, _US_ONLY_FACTORS.get(provider.id, 1) if wanted.us_only else 1)

    if isinstance(model.prices, ModelPrice) and not any(variant.constraint for variant in model.price_variants or ()):
        return (tariff_in(0),) * PERIODS_IN_A_DAY
    tariffs = [tariff_in(period) for period in range(PERIODS_IN_A_DAY)]
    return tuple(tariffs[tariffs.index(tariff)] for tariff in tariffs)  # equal ones are kept once


def _searches(wanted: Wanted) -> Iterator[tuple[str, str | None, str | None]]:
    """By the address, then by the route's name, then by what the answer shows, as for a gateway."""
    models = [model for model in (wanted.response_model, wanted.model) if model]
    yield from ((model, None, f"https://{wanted.host}{wanted.base_path}") for model in models)
    if wanted.provider != wanted.host:  # a host stands in for a missing name, and may hold any word
        yield from ((model, wanted.provider, None) for model in models)
    if wanted.seller:
        yield from ((model, wanted.seller, None) for model in models)
    # A local server answers whatever name it is asked for, so the name that it gives comes first and alone.
    name = _MAKER.sub("", models[0].lower()) if models else ""
    if not _OPEN_MODEL.match(name):
        yield from ((name, maker, None) for maker, pattern in _CLOSED_MODELS.items() if pattern.match(name))


def _copy(provider: Provider, model: ModelInfo, at: datetime, factor: float) -> Tariff | None:
    standard = model.get_prices(at)
    is_free = not any(vars(standard).values())
    if not is_free and standard.input_mtok is None and standard.output_mtok is None:
        return None  # it is sold by the minute or by the page, which we do not count
    tiers: dict[str | None, Scale] = {}
    if any(model is own for own in provider.models):  # another provider's tiers do not carry over
        for tier, of_the_tier in _TIER_FACTORS.get(provider.id, {}).items():
            tiers[tier] = _scale_of(standard, factor * of_the_tier)
        for variant in model.price_variants or ():
            for key in variant.when.keys() & _TIER_KEYS:
                tiers[variant.when[key]] = _scale_of(model.get_prices(at, {key: variant.when[key]}), factor)
    return Tariff(_scale_of(standard, factor), tiers)


def _scale_of(prices: ModelPrice, factor: float) -> Scale:
    listed = {name: getattr(prices, unit.price_key) for name, unit in UNITS.items() if unit.price_key}
    listed = {name: price for name, price in listed.items() if price is not None}
    starts = {-1, *(step.start for price in listed.values() for step in getattr(price, "tiers", ()))}
    return tuple((start, _rates_above(listed, start, factor)) for start in sorted(starts, reverse=True))


def _rates_above(listed: Mapping[str, Any], input_tokens: int, factor: float) -> Rates:
    prices = {name: _price_above(price, input_tokens) for name, price in listed.items()}
    prices[LONG_WRITE] = _LONG_WRITE_FACTOR * prices.get("input_tokens", 0)
    return Rates.of({name: price * factor if UNITS[name].per == MILLION else price for name, price in prices.items()})


def _price_above(price: Any, input_tokens: int) -> float:
    if hasattr(price, "tiers"):
        price = next((step.price for step in reversed(price.tiers) if input_tokens >= step.start), price.base)
    return float(price)
