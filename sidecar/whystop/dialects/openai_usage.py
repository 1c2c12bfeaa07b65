"""The `usage` of Chat Completions, in the spellings of OpenAI, compatible servers and gateways."""

from whystop.dialects.costs import CacheWrites, CostedUsage
from whystop.stops.facts import Facts
from whystop.wire.decoding import Shape


class _Details(Shape):
    cached_tokens: int | None = None
    cache_write_tokens: int | None = None
    cache_creation_token_details: CacheWrites | None = None  # LiteLLM
    reasoning_tokens: int | None = None
    audio_tokens: int | None = None
    image_tokens: int | None = None


class Usage(CostedUsage):
    prompt_tokens: int | None = None
    completion_tokens: int | None = None
    total_tokens: int | None = None
    prompt_tokens_details: _Details | None = None
    completion_tokens_details: _Details | None = None
    prompt_cache_hit_tokens: int | None = None  # DeepSeek
    num_cached_tokens: int | None = None  # Mistral
    cached_tokens: int | None = None  # Together, Moonshot
    cache_read_input_tokens: int | None = None  # Databricks and LiteLLM, as is the next
    cache_creation_input_tokens: int | None = None
    reasoning_tokens: int | None = None  # SGLang, Perplexity
    citation_tokens: int | None = None  # shows Perplexity, which leaves reasoning out of the total too


_NO_DETAILS = _Details()


def read_usage(facts: Facts, usage: Usage) -> None:
    prompt, completion = usage.prompt_tokens_details or _NO_DETAILS, usage.completion_tokens_details or _NO_DETAILS
    cached = _first_known(
        prompt.cached_tokens,
        usage.prompt_cache_hit_tokens,
        usage.num_cached_tokens,
        usage.cached_tokens,
        usage.cache_read_input_tokens,
    )
    written = usage.cache_creation_input_tokens or prompt.cache_write_tokens
    reasoning = _first_known(completion.reasoning_tokens, usage.reasoning_tokens)
    # A total can hold more: the cache, which some gateways leave out of the prompt, or xAI's and Google's reasoning.
    rest = usage.total_tokens and usage.total_tokens - (usage.prompt_tokens or 0) - (usage.completion_tokens or 0)
    if rest and usage.prompt_tokens and rest != reasoning:
        facts.input_excludes_cache = rest == (cached or 0) + (written or 0)
        if reasoning is None and not facts.input_excludes_cache:
            reasoning = rest  # Gemini shows it nowhere else
    facts.count(usage.prompt_tokens, usage.completion_tokens, cached, written, reasoning)
    if reasoning and rest is not None:
        facts.output_excludes_reasoning = rest == reasoning or usage.citation_tokens is not None
    usage.note_cost(facts.bill)
    if prompt.audio_tokens or completion.audio_tokens or completion.image_tokens:
        facts.bill.note_units("input_audio_tokens", prompt.audio_tokens)
        facts.bill.note_units("output_audio_tokens", completion.audio_tokens)
        facts.bill.note_units("output_image_tokens", completion.image_tokens)
    if prompt.cache_creation_token_details:
        prompt.cache_creation_token_details.note(facts.bill)


def _first_known(*counts: int | None) -> int | None:
    for count in counts:
        if count is not None:
            return count
    return None
