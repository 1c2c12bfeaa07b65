"""Costs, from the provider's bytes to dollars, beside what genai-prices makes of the same bytes."""

import asyncio
import random
from datetime import UTC, datetime

import pytest
from genai_prices import Usage, calc_price
from genai_prices.data import providers
from genai_prices.types import ClauseAnd, ClauseOr, ClauseRegex
from msgspec.structs import replace
from yarl import URL

from tests.dialects.bodies import CHAT, MESSAGES, RESPONSES, completion, encode, sse
from tools.playback import Playback, socket_frame
from whystop.config.routes import Route, provider_of
from whystop.config.settings import Price
from whystop.telemetry.prices import Prices

LISTED = {provider.id: provider for provider in providers}
NOON = datetime(2027, 1, 1, 12, 10, tzinfo=UTC)
USUAL_PRICES = {"input_mtok", "output_mtok", "cache_read_mtok"}
BEDROCK = "https://bedrock-runtime.us-east-1.amazonaws.com"
COUNTS = {"prompt_tokens": 10_000, "completion_tokens": 1000}


def read(path, body, model, url="http://127.0.0.1", name=None, at=NOON, **options):
    playback = Playback(route=Route(name or provider_of(URL(url)), URL(url)))
    if path.endswith("/realtime"):
        playback.converse(f"{path}?model={model}", [(False, socket_frame(encode(body)))])
    else:
        playback.call(path, encode({"model": model}), [encode(body)], **options)
    [call] = playback.generations + playback.stopless_calls
    return replace(call, ended_at=at.timestamp())


def costs_of(calls, own=None):
    async def price_all():
        passed_on = asyncio.Queue()
        prices = Prices(own or {}, lambda call, cost: passed_on.put_nowait((call, cost)))
        for call in calls:
            prices.price(call)
        results = [await passed_on.get() for _ in calls]
        await prices.close(0)
        return results

    results = asyncio.run(price_all())
    assert [call for call, _ in results] == calls
    return [cost for _, cost in results]


def cost(*arguments, own=None, **options):
    return costs_of([read(*arguments, **options)], own)[0]


def listed(model, provider_id, context=None, **usage):
    price = calc_price(
        Usage(**usage), model, provider_id=provider_id, genai_request_timestamp=NOON, price_context=context
    )
    return float(price.total_price)


def close_to(dollars):
    return pytest.approx(dollars, abs=1e-9)


# Each gives a path, a response with random usage, and the name of the extractor in genai-prices that reads it.


def chat(count, tier):
    cached, audio = count(), count()
    usage = {
        "prompt_tokens": count() + cached + audio,
        "completion_tokens": count() + audio,
        # This API does not say how much of the audio was cached, and calc_price will not guess.
        "prompt_tokens_details": {"audio_tokens": audio} if audio % 2 else {"cached_tokens": cached},
        "completion_tokens_details": {"audio_tokens": audio},
    }
    return CHAT, {**completion(usage=usage), "service_tier": tier}, ("openai", "chat")


def responses(count, tier):
    details = {"cached_tokens": count(), "cache_write_tokens": count()}
    usage = {"input_tokens": count() + sum(details.values()), "input_tokens_details": details, "output_tokens": count()}
    return RESPONSES, {"status": "completed", "usage": usage, "service_tier": tier}, ("openai", "responses")


def realtime(count, tier):
    cached = {f"{medium}_tokens": count() for medium in ("text", "audio", "image")}
    heard = {name: number + count() for name, number in cached.items()}
    said = {"text_tokens": count(), "audio_tokens": count()}
    usage = {
        "input_tokens": sum(heard.values()),
        "output_tokens": sum(said.values()),
        "input_token_details": {**heard, "cached_tokens": sum(cached.values()), "cached_tokens_details": cached},
        "output_token_details": said,
    }
    response = {"id": "r", "status": "completed", "usage": usage, "service_tier": tier}
    return "/v1/realtime", {"type": "response.done", "response": response}, ("openai", "realtime")


def messages(count, tier):
    writes = {"ephemeral_5m_input_tokens": count(), "ephemeral_1h_input_tokens": count()}
    usage = {
        "input_tokens": count(),
        "output_tokens": count(),
        "cache_read_input_tokens": count(),
        "cache_creation_input_tokens": sum(writes.values()),
        "cache_creation": writes,
        "server_tool_use": {"web_search_requests": count() % 5},
        "speed": tier,
    }
    return MESSAGES, {"type": "message", "stop_reason": "end_turn", "usage": usage}, ("anthropic", "default")


def converse(count, tier):
    writes = [{"ttl": ttl, "inputTokens": count()} for ttl in ("5m", "1h")]
    usage = {
        "inputTokens": count(),
        "outputTokens": count(),
        "cacheReadInputTokens": count(),
        "cacheWriteInputTokens": sum(write["inputTokens"] for write in writes),
        "cacheDetails": writes,
    }
    return "/model/m/converse", {"stopReason": "end_turn", "usage": usage}, ("aws", "default")


def gemini(count, tier):
    media = ("TEXT", "AUDIO", "IMAGE", "VIDEO", "DOCUMENT")
    cached = {medium: count() for medium in media}
    usage = {"thoughtsTokenCount": count(), "serviceTier": tier}
    for total, details, counts in (
        ("promptTokenCount", "promptTokensDetails", {medium: cached[medium] + count() for medium in media}),
        ("cachedContentTokenCount", "cacheTokensDetails", cached),
        ("toolUsePromptTokenCount", "toolUsePromptTokensDetails", {medium: count() for medium in media}),
        ("candidatesTokenCount", "candidatesTokensDetails", {medium: count() for medium in media}),
    ):
        usage[total] = sum(counts.values())
        usage[details] = [{"modality": medium, "tokenCount": number} for medium, number in counts.items()]
    body = {"candidates": [{"finishReason": "STOP"}], "usageMetadata": usage}
    return "/v1/models/m:generateContent", body, ("google", "default")


def cohere(count, tier):
    billed, used = ({"input_tokens": count(), "output_tokens": count()} for _ in range(2))
    body = {"id": "c", "finish_reason": "COMPLETE", "usage": {"billed_units": billed, "tokens": used}}
    return "/v2/chat", body, ("cohere", "default")


def embedding(count, tier):
    return "/v1/embeddings", {"data": [], "usage": {"prompt_tokens": count() + 1}}, ("openai", "embeddings")


def a_name_for(clause):
    if isinstance(clause, ClauseOr):
        return next(filter(None, map(a_name_for, clause.or_)), None)
    return None if isinstance(clause, ClauseAnd | ClauseRegex) else next(iter(vars(clause).values()))


def has_a_price_for(tier, model):
    return any(tier in variant.when.values() for variant in model.price_variants or ())


@pytest.mark.parametrize("kind", [chat, responses, realtime, messages, converse, gemini, cohere, embedding])
def test_every_listed_model_costs_what_calc_price_says(kind):
    chance = random.Random(kind.__name__)
    calls, expected = [], {}
    for provider in providers:
        for model in provider.models:
            name, prices = a_name_for(model.match) or model.id, model.get_prices(NOON)
            found = provider.find_model(name)
            is_sold_by_the_token = prices.input_mtok or prices.output_mtok or not vars(prices)
            # No API gives reasoning and citations a rate of their own but Perplexity's, which reports its cost.
            if found is not model or not is_sold_by_the_token or prices.output_reasoning_mtok:
                continue
            is_plain = not model.price_variants and vars(prices).keys() <= USUAL_PRICES
            if is_plain and kind is not chat:  # one API is enough for most of the list
                continue
            tier = None
            if kind in (chat, responses, messages, gemini):
                tier = chance.choice([None, "default", "priority", "flex", "fast"])
            if provider.id in ("google", "aws") and tier in ("flex", "priority") and not has_a_price_for(tier, model):
                tier = None  # where we know better than the list
            most = chance.choice([100, 20_000, 400_000])
            at = NOON.replace(hour=chance.randrange(24), minute=chance.randrange(60))
            path, body, (extractor, flavor) = kind(lambda most=most: chance.randrange(1, most), tier)
            call = read(path, body, "m", name=provider.id, at=at)
            calls.append(replace(call, model=name))
            price = calc_price(
                LISTED[extractor].extract_usage(body, api_flavor=flavor)[1],
                name,
                provider_id=provider.id,
                genai_request_timestamp=at,
                price_context={"service_tier": tier, "speed": tier} if tier else None,
            )
            expected[len(calls), provider.id, name, tier] = float(price.total_price)
    assert len(calls) > 300
    found = dict(zip(expected, costs_of(calls), strict=True))
    assert {key: (found[key], dollars) for key, dollars in expected.items() if found[key] != close_to(dollars)} == {}


@pytest.mark.parametrize(
    ("path", "body"),
    [
        (CHAT, completion(usage={**COUNTS, "cost": 0.25, "cost_details": {"upstream_inference_cost": 0.25}})),
        (
            CHAT,
            completion(
                usage={**COUNTS, "cost": 0.05, "is_byok": True, "cost_details": {"upstream_inference_cost": 0.2}}
            ),
        ),
        (CHAT, completion(usage={**COUNTS, "cost": {"request_cost": 0.005, "total_cost": 0.25}})),
        (CHAT, completion(usage={**COUNTS, "estimated_cost": 0.25})),
        (CHAT, {**completion(usage=COUNTS), "cost": {"usd": 0.25, "diem": 0}}),
        (RESPONSES, {"status": "completed", "usage": {"input_tokens": 1, "cost_in_usd_ticks": 2_500_000_000}}),
        (MESSAGES, {"stop_reason": "end_turn", "usage": {"input_tokens": 1, "cost": 0.25}}),
        ("/v1/embeddings", {"usage": {"prompt_tokens": 1, "cost": 0.25}}),
    ],
    ids=["openrouter", "own key", "perplexity", "deepinfra", "venice", "xai", "messages", "embedding"],
)
def test_a_reported_cost_wins_over_the_list(path, body):
    assert cost(path, body, "gpt-5") == 0.25


@pytest.mark.parametrize("reported", [-1, 1e300, 10**400, "free", True, [], {"total_cost": None}])
def test_a_reported_cost_that_is_no_amount_is_passed_over(reported):
    call = read(CHAT, completion(usage={**COUNTS, "cost": reported}), "gpt-5")
    assert costs_of([call]) == [close_to(listed("gpt-5", "openai", input_tokens=10_000, output_tokens=1000))]


def test_a_call_that_is_reported_as_free_is_free():
    assert cost(CHAT, completion(usage={**COUNTS, "cost": 0}), "gpt-5") == 0


def test_own_prices_win_over_a_reported_cost_and_a_tier():
    body = {**completion(usage={**COUNTS, "cost": 9}), "service_tier": "priority"}
    assert cost(CHAT, body, "gpt-5", own={"gpt-5": Price(1, 10)}) == 0.02


def test_more_cached_tokens_than_input_are_all_paid_for():
    usage = {"prompt_tokens": 10, "prompt_tokens_details": {"cached_tokens": 1_000_000}}
    assert cost(CHAT, completion(usage=usage), "m", own={"m": Price(10, 10, cache_read=1)}) == 1


@pytest.mark.parametrize(
    ("url", "asked", "served", "seller"),
    [
        ("http://gateway", "gpt-5", None, "openai"),
        ("http://gateway", "o3", None, "openai"),
        ("http://gateway", "anthropic/claude-sonnet-4-5", None, "anthropic"),
        ("http://gateway", "smart", "gemini-2.5-pro", "google"),
        ("http://gateway", "grok-3", None, "x-ai"),
        ("http://gateway", "ft:gpt-4o-mini-2024-07-18:acme:distilled-8b:Ab12Cd34", None, "openai"),
        ("http://gateway", "gemini-1.5-flash-8b", None, "google"),
        ("http://gateway", "gpt-oss-120b", None, None),
        ("http://gateway", "deepseek-r1-distill-qwen-7b", None, None),
        ("http://gateway", "claude-3.7-sonnet-reasoning-gemma3-12b", None, None),
        ("http://gateway", "gemini-2.5-pro-distilled-qwen3", None, None),
        ("http://gateway", "gpt-4o", "llama-3.gguf", None),
        ("http://mistral.internal", "mistral-large-latest", None, None),
        ("http://127.0.0.1:11434", "gpt-4o", None, None),
        ("https://api.mistral.ai", "mistral-large-latest", None, "mistral"),
        ("https://api.deepseek.com", "deepseek-chat", None, "deepseek"),
        ("https://router.huggingface.co/groq", "openai/gpt-oss-120b", None, "huggingface_groq"),
    ],
)
def test_only_a_known_host_or_a_closed_model_has_a_price(url, asked, served, seller):
    model = (served or asked).removeprefix("anthropic/")
    expected = seller and close_to(listed(model, seller, input_tokens=10_000, output_tokens=1000))
    assert cost(CHAT, {**completion(usage=COUNTS), "model": served}, asked, url) == expected


def test_billed_units_show_that_a_gateway_leads_to_cohere():
    counts = {"input_tokens": 120, "output_tokens": 25}
    body = {"id": "c", "finish_reason": "COMPLETE", "usage": {"billed_units": counts}}
    assert cost("/v2/chat", body, "command-a-03-2025") == close_to(listed("command-a-03-2025", "cohere", **counts))


def test_a_model_that_is_sold_by_the_minute_is_unpriced_and_not_free():
    assert cost(CHAT, completion(usage=COUNTS), "whisper-1", "https://api.openai.com") is None


def test_each_iteration_is_priced_by_its_own_model():
    runs = [
        {"type": "compaction", "input_tokens": 100, "cache_creation_input_tokens": 50_000, "output_tokens": 130},
        {"type": "advisor_message", "model": "claude-opus-4-8", "input_tokens": 2500, "output_tokens": 20},
        {"type": "message", "input_tokens": 200, "output_tokens": 5},
    ]
    usage = {**runs[-1], "iterations": runs, "server_tool_use": {"web_search_requests": 2}}
    call = read(MESSAGES, {"stop_reason": "end_turn", "usage": usage}, "claude-haiku-4-5")
    assert (call.input_tokens, call.cache_write_tokens, call.output_tokens) == (52_800, 50_000, 155)
    own = {"input_tokens": 50_300, "cache_write_tokens": 50_000, "output_tokens": 135, "web_searches": 2}
    advice = listed("claude-opus-4-8", "anthropic", input_tokens=2500, output_tokens=20)
    assert costs_of([call]) == [close_to(listed("claude-haiku-4-5", "anthropic", **own) + advice)]


def test_your_own_price_for_the_model_that_was_asked_for_does_not_apply_to_its_fallback():
    runs = [{"model": name, "input_tokens": 10**6, "output_tokens": 0} for name in ("first", "claude-haiku-4-5")]
    body = {"model": "claude-haiku-4-5", "stop_reason": "end_turn", "usage": {"input_tokens": 9, "iterations": runs}}
    first, second = Price(input=100, output=0), Price(input=7, output=0)
    assert cost(MESSAGES, body, "first", own={"first": first, "claude-haiku-4-5": second}) == 107
    haiku = listed("claude-haiku-4-5", "anthropic", input_tokens=10**6)
    assert cost(MESSAGES, body, "first", own={"first": first}) == close_to(100 + haiku)


def test_what_only_the_start_of_a_stream_says_still_counts():
    usage = {
        "input_tokens": 0,
        "cache_creation_input_tokens": 1000,
        "cache_creation": {"ephemeral_1h_input_tokens": 1000},
        "speed": "fast",
    }
    start = {"type": "message_start", "message": {"usage": usage}}
    end = {"type": "message_delta", "delta": {"stop_reason": "end_turn"}, "usage": {"output_tokens": 50}}
    counts = {"input_tokens": 1000, "cache_write_tokens": 1000, "cache_write_1h_tokens": 1000, "output_tokens": 50}
    expected = listed("claude-opus-5", "anthropic", {"speed": "fast"}, **counts)
    assert cost(MESSAGES, sse(start, end), "claude-opus-5") == close_to(expected)


def test_vertex_and_interactions_name_tiers_and_media_in_their_own_way():
    counts = {"input_tokens": 1000, "output_tokens": 100}
    flex = listed("gemini-4-argon", "google", {"service_tier": "flex"}, **counts)
    assert flex < listed("gemini-4-argon", "google", **counts)
    usage = {"promptTokenCount": 1000, "candidatesTokenCount": 100, "trafficType": "ON_DEMAND_FLEX"}
    assert cost("/v1/models/gemini-4-argon:generateContent", {"usageMetadata": usage}, None) == close_to(flex)

    usage = {"total_input_tokens": 1000, "total_output_tokens": 100}
    interaction = {"status": "completed", "usage": usage}
    assert cost("/v1/interactions", {**interaction, "service_tier": "flex"}, "gemini-4-argon") == close_to(flex)
    usage["output_tokens_by_modality"] = [{"modality": "image", "tokens": 90}]
    image = listed("gemini-2.5-flash-image", "google", output_image_tokens=90, **counts)
    assert cost("/v1/interactions", interaction, "gemini-2.5-flash-image") == close_to(image)


@pytest.mark.parametrize(
    ("tier", "on_google", "on_bedrock"), [("standard", 1, 1), ("flex", 0.5, 0.5), ("priority", 1.8, 1.75)]
)
def test_tiers_that_the_list_leaves_out(tier, on_google, on_bedrock):
    counts, nova = {"input_tokens": 1000, "output_tokens": 100}, "us.amazon.nova-pro-v1:0"
    usage = {"promptTokenCount": 1000, "candidatesTokenCount": 100, "serviceTier": tier}
    conversed = {"usage": {"inputTokens": 1000, "outputTokens": 100}, "serviceTier": {"type": tier}}
    calls = [
        read("/v1/models/gemini-3.5-flash:generateContent", {"usageMetadata": usage}, None),
        read(f"/model/{nova}/converse", conversed, None, BEDROCK),
        read(
            f"/model/{nova}/invoke",
            {"stopReason": "end_turn", "usage": conversed["usage"]},
            None,
            BEDROCK,
            headers={"x-amzn-bedrock-service-tier": tier},
        ),
    ]
    gemini_price, nova_price = listed("gemini-3.5-flash", "google", **counts), listed(nova, "aws", **counts)
    assert costs_of(calls) == close_to([on_google * gemini_price, on_bedrock * nova_price, on_bedrock * nova_price])


@pytest.mark.parametrize(("region", "factor"), [("global", 1), ("us", 1.1)])
def test_keeping_claude_in_the_us_costs_a_tenth_more_for_tokens_alone(region, factor):
    counts, searches = {"input_tokens": 1000, "output_tokens": 100}, {"web_search_requests": 2}
    usage = {**counts, "speed": "fast", "inference_geo": region, "server_tool_use": searches}
    expected = factor * listed("claude-opus-5", "anthropic", {"speed": "fast"}, **counts) + 0.02
    assert cost(MESSAGES, {"stop_reason": "end_turn", "usage": usage}, "claude-opus-5") == close_to(expected)


def test_a_cache_write_for_twelve_hours_costs_twice_the_input():
    details = {"cache_write_tokens": 3000, "cache_write_tokens_details": {"ttl_12h_tokens": 1000}}
    body = {"status": "completed", "usage": {"input_tokens": 3000, "input_tokens_details": details}}
    brief = listed("gpt-6.2-sol", "openai", input_tokens=2000, cache_write_tokens=2000)
    assert cost(RESPONSES, body, "gpt-6.2-sol") == close_to(brief + listed("gpt-6.2-sol", "openai", input_tokens=2000))


def test_a_gateways_long_cache_writes_and_images_cost_what_they_do_at_the_provider():
    details = {"cache_creation_token_details": {"ephemeral_1h_input_tokens": 9000}}
    usage = {**COUNTS, "cache_creation_input_tokens": 9000, "prompt_tokens_details": details}
    counts = {"input_tokens": 10_000, "output_tokens": 1000}
    cached = listed("claude-sonnet-4-6", "anthropic", cache_write_tokens=9000, cache_write_1h_tokens=9000, **counts)
    assert cost(CHAT, completion(usage=usage), "claude-sonnet-4-6") == close_to(cached)

    usage = {**COUNTS, "completion_tokens_details": {"image_tokens": 900}}
    drawn = listed("gemini-2.5-flash-image", "google", output_image_tokens=900, **counts)
    assert cost(CHAT, completion(usage=usage), "gemini-2.5-flash-image") == close_to(drawn)


def test_an_embedding_of_sound_has_its_own_price():
    usage = {"promptTokenCount": 1000, "promptTokenDetails": [{"modality": "AUDIO", "tokenCount": 1000}]}
    expected = listed("gemini-embedding-2", "google", input_tokens=1000, input_audio_tokens=1000)
    assert cost("/v1beta/models/gemini-embedding-2:embedContent", {"usageMetadata": usage}, None) == close_to(expected)
