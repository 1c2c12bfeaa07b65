"""Finds a model in the list that comes with genai-prices, and copies its prices into a tariff."""

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from typing import TYPE_CHECKING, Any, NamedTuple

from whystop.telemetry.tariff import UNITS, Rates, Scale, Tariff

if TYPE_CHECKING:
    from genai_prices.types import ModelInfo, ModelPrice, Provider

# Nobody can host these models themselves, so their names say who is paid.
_CLOSED_MODELS = {
    "openai": re.compile(r"gpt-(?!oss)|chatgpt-|ft:gpt-|o[134]\b|text-embedding-(?:3|ada)"),
    "anthropic": re.compile("claude"),
    "google": re.compile("gemini"),
    "x-ai": re.compile("grok"),
}
_MAKER = re.compile(r"^(?:openai|anthropic|google|gemini|models|x-?ai)/")  # which a gateway may put in front
_TIER_KEYS = ("service_tier", "speed")  # what the list calls a tier


class Wanted(NamedTuple):
    provider: str
    host: str | None
    base_path: str
    seller: str | None
    model: str | None
    response_model: str | None


def tariff_of(wanted: Wanted, at: datetime) -> Tariff | None:
    """Slow, and its first use loads the list."""
    if wanted.provider == "ollama":  # a local model can bear any name
        return None
    from genai_prices.data import providers
    from genai_prices.data_snapshot import DataSnapshot

    snapshot = DataSnapshot(providers, from_auto_update=False)  # a new one, as each remembers every miss
    for model, provider_id, url in _searches(wanted):
        with suppress(LookupError):
            return _copy(*snapshot.find_provider_model(model, None, provider_id, url), at)
    return None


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
    yield from ((name, maker, None) for maker, pattern in _CLOSED_MODELS.items() if pattern.match(name))


def _copy(provider: "Provider", model: "ModelInfo", at: datetime) -> Tariff | None:
    standard = model.get_prices(at)
    is_free = not any(vars(standard).values())
    if not is_free and standard.input_mtok is None and standard.output_mtok is None:
        return None  # it is sold by the minute or by the page, which we do not count
    tiers: dict[str | None, Scale] = {}
    if any(model is own for own in provider.models):  # another provider's tiers do not carry over
        for variant in model.price_variants or ():
            for key in variant.when.keys() & _TIER_KEYS:
                tiers[variant.when[key]] = _scale_of(model.get_prices(at, {key: variant.when[key]}))
    return Tariff(_scale_of(standard), tiers)


def _scale_of(prices: "ModelPrice") -> Scale:
    listed = {name: price for name, unit in UNITS.items() if (price := getattr(prices, unit.price_key)) is not None}
    starts = {-1, *(step.start for price in listed.values() for step in getattr(price, "tiers", ()))}
    return tuple(
        (start, Rates.of({name: _price_above(price, start) for name, price in listed.items()}))
        for start in sorted(starts, reverse=True)
    )


def _price_above(price: Any, input_tokens: int) -> float:
    if hasattr(price, "tiers"):
        price = next((step.price for step in reversed(price.tiers) if input_tokens >= step.start), price.base)
    return float(price)
