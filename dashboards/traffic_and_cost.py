"""The second dashboard: how much, how fast and at what price."""

from grafana_foundation_sdk.models.dashboard import Dashboard

from dashboards.board import board
from dashboards.panels import SHARE, Column, Panel, graph, number, ranking, total
from dashboards.promql import ratio, selector
from dashboards.queries import CALLS, COST, GROUP, Count, or_zero, quantile
from dashboards.sides import ERRORS

_BY_MODEL = "provider, model"
_REQUESTS = Count("whystop_requests_total")
_ERRORS = Count(ERRORS)
_TOKENS = Count("whystop_tokens_total")
_CACHE_READS = _TOKENS.where('type="cache_read"')
_INPUT = _TOKENS.where('type=~"input|cache_read|cache_write"')
_HEADROOM = selector("whystop_rate_limit_remaining_ratio", CALLS)


def build() -> Dashboard:
    rows = {"Totals": _totals(), "Status and errors": _statuses(), "Latency": _latency(), "Tokens and cost": _usage()}
    return board("whystop-traffic", "Traffic and cost", "Volume, errors, latency, tokens and cost of LLM calls.", rows)


def _totals() -> list[Panel]:
    return [
        total(
            "Requests",
            "Exchanges relayed in the time range. If you expected more, check that callers use the sidecar's URL.",
            _REQUESTS,
        ),
        total(
            "Errors",
            "Generations and embeddings that the provider rejected or that failed. Read their types below.",
            _ERRORS,
        ),
        total(
            "Tokens",
            "Tokens of every type. If there are none, have OpenAI streams set stream_options.include_usage.",
            _TOKENS,
        ),
        number(
            "Cache hits",
            "The share of input tokens read from the provider's cache. To raise it, keep the start of prompts stable.",
            ratio(or_zero(_CACHE_READS.in_range()), _INPUT.in_range()),
            SHARE,
        ),
        number(
            "Estimated cost",
            "The cost that providers report, or else tokens at list prices. Check how many calls are unpriced.",
            or_zero(COST.in_range()),
            "currencyUSD",
        ),
        total(
            "Unpriced calls",
            "Calls with no price or incomplete usage, as most failures are. Add missing models under [prices].",
            Count("whystop_unpriced_total"),
        ),
    ]


def _statuses() -> list[Panel]:
    return [
        graph(
            "Requests by status",
            "Requests a minute. At none, no upstream answered: check the network. At 429, check the headroom.",
            {"{{status}}": _REQUESTS.per_minute("status")},
            "cpm",
            stacked=True,
        ).span(8),
        graph(
            "Errors by type",
            "Errors a minute, those inside a 200 included. Retry transient types with backoff, and fix the rest.",
            {"{{provider}} {{error_type}}": _ERRORS.per_minute("provider, error_type")},
            "cpm",
            stacked=True,
        ).span(8),
        graph(
            "Rate-limit headroom",
            "The share of each limit left, if the provider reports it. Near zero, slow down or raise the quota.",
            {"{{provider}} {{model}} {{limit}}": f"min by ({_BY_MODEL}, limit) ({_HEADROOM})"},
            SHARE,
        )
        .span(8)
        .max(1),
    ]


def _latency() -> list[Panel]:
    def percentiles(histogram: str, *matchers: str) -> dict[str, str]:
        return {f"p{rank}": quantile(rank / 100, histogram, CALLS, *matchers) for rank in (50, 95, 99)}

    answered = 'outcome="answered"'
    return [
        graph(
            "Duration",
            "Request to last byte, for answered calls only, so that fast failures do not flatter it. "
            "Keep client timeouts above p99.",
            percentiles("whystop_duration_seconds", answered),
            "s",
            exemplars=True,
        ).span(8),
        graph(
            "Duration by model, 95th percentile",
            "Which model is slow. If its output tokens did not grow too, check the provider's status page.",
            {"{{provider}} {{model}}": quantile(0.95, "whystop_duration_seconds", CALLS, answered, by=_BY_MODEL)},
            "s",
        ).span(8),
        graph(
            "First output",
            "How long a stream's user waits for anything. If it grows, check prompt size and cache hits.",
            percentiles("whystop_first_output_seconds"),
            "s",
            exemplars=True,
        ).span(8),
    ]


def _usage() -> list[Panel]:
    return [
        graph(
            "Tokens by type",
            "Tokens a minute; the types do not overlap. If reasoning dominates, lower the reasoning effort.",
            {"{{type}}": _TOKENS.per_minute("type")},
            "cpm",
            stacked=True,
        ),
        graph(
            "Cache hits over time",
            "The share of input tokens read from the cache. After a drop, look for a change at the start of a prompt.",
            {"Cache hits": ratio(or_zero(_CACHE_READS.per_second()), _INPUT.per_second())},
            SHARE,
        ).max(1),
        graph(
            "Cost an hour by reason",
            "The rate of spending; the reason none is embeddings. Red, yellow and purple bought no whole answer.",
            {"{{reason}}": f"{COST.per_second('reason')} * 3600"},
            "currencyUSD",
            stacked=True,
        ),
        graph(
            f"Cost an hour by {GROUP}",
            "Who is spending. Choose the label under Group by.",
            {"{{" + GROUP + "}}": f"{COST.per_second(GROUP)} * 3600"},
            "currencyUSD",
            stacked=True,
        ),
        _costs_by("Cost by model", "For a model with tokens and no cost, add a price under [prices].", _BY_MODEL),
        _costs_by(f"Cost and tokens by {GROUP}", "Choose the label under Group by.", GROUP),
    ]


def _costs_by(title: str, advice: str, labels: str) -> Panel:
    return ranking(
        title,
        f"Where the money and tokens went. {advice}",
        labels,
        Column("Cost", f"{COST.in_range(labels)} > 0", "currencyUSD"),
        Column("Tokens", f"{_TOKENS.rounded(labels)} > 0"),
        Column("Requests", f"{_REQUESTS.rounded(labels)} > 0"),
    )
