import asyncio
import contextlib
from itertools import islice

import pytest
from aiohttp import web
from genai_prices import Usage, calc_price

from tests.mock.serving import serving
from tools.ports import reserved_port
from whystop.mock.endings import ENDINGS
from whystop.mock.server import make_app
from whystop.mock.traffic import _schedule, send_traffic
from whystop.mock.traffic_targets import TARGETS

PROVIDERS = ("openai", "anthropic", "gemini", "bedrock", "cohere", "ollama")
PRICE_LISTS = {"gemini": "google", "bedrock": "aws"}
REJECTIONS = {
    "prompt-blocked",
    "prompt-too-long",
    "rate-limited",
    "server-error",
    "overloaded",
    "quota-spent",
    "bad-key",
}


async def send_until(base_urls, done):
    traffic = asyncio.create_task(send_traffic(base_urls))
    async with asyncio.timeout(60):
        while not done():
            assert not traffic.done()
            await asyncio.sleep(0.05)
    traffic.cancel()
    with contextlib.suppress(asyncio.CancelledError):
        await traffic
    assert traffic.cancelled()


def test_the_first_calls_show_every_ending_and_a_client_that_leaves():
    arrived, statuses = [], {}

    @web.middleware
    async def watch(request, handler):
        arrived.append(request.headers)
        status = "left"
        try:
            response = await handler(request)
            status = response.status
            return response
        finally:
            statuses.setdefault(request.headers["x-mock-ending"], status)

    app = make_app(pace=0)
    app.middlewares.append(watch)
    with serving(app) as url:
        base_urls = {provider: f"{url}/{provider}" for provider in PROVIDERS}
        asyncio.run(send_until(base_urls, lambda: len(statuses) == len(ENDINGS)))

    assert statuses.pop("stall") == "left"
    assert {status for ending, status in statuses.items() if ending not in REJECTIONS} == {200}
    assert {ending for ending, _ in islice(_schedule(), len(ENDINGS))} == set(ENDINGS)
    # On the way, the last of them may be overtaken.
    assert {headers["x-mock-ending"] for headers in arrived[: len(ENDINGS) + 10]} == set(ENDINGS)
    assert len({headers["x-team"] for headers in arrived}) > 1
    assert 1 < len({headers["x-session-id"] for headers in arrived}) < len(arrived) / 2
    assert {"traceparent" in headers for headers in arrived} == {True, False}


def test_traffic_goes_on_when_a_provider_is_unreachable():
    endings_served = []

    @web.middleware
    async def watch(request, handler):
        endings_served.append(request.headers["x-mock-ending"])
        return await handler(request)

    app = make_app(pace=0)
    app.middlewares.append(watch)
    with serving(app) as url:
        # Only Anthropic pauses, and that call comes before the first that only OpenAI can take.
        base_urls = {"openai": url, "anthropic": f"http://127.0.0.1:{reserved_port()}"}
        asyncio.run(send_until(base_urls, lambda: "prompt-blocked" in endings_served))
    assert "paused" not in endings_served


def test_traffic_needs_a_known_provider():
    with pytest.raises(ValueError, match="No base URL"):
        asyncio.run(send_traffic({}))


def test_every_hosted_model_has_a_price():
    for target in TARGETS:
        if target.provider != "ollama":
            provider = PRICE_LISTS.get(target.provider, target.provider)
            for model in target.models:
                assert calc_price(Usage(input_tokens=1000), model, provider_id=provider).total_price > 0
