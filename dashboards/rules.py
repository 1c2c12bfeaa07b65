"""The alerts, in groups with the series that they read. docs/alerts.md is their runbook."""

from dashboards import recordings, shares
from dashboards.conditions import MIN_IN_AN_OUTAGE, any_of, hang, lasting, outage
from dashboards.promql import block, selector, sidecars_up, sum_by
from dashboards.recordings import BY_MODEL, BY_SERVICE, FAILURES, FAULTS, UNMAPPED, Rule, by_model
from dashboards.shares import Share
from dashboards.sides import QUOTA

LOW_HEADROOM = 0.1
# vmalert reads data 30 seconds late, and each recorded series one round later still. Longer rounds page too late.
PAGING_INTERVAL = "10s"

# Services, models and raw values can come from the wire, so messages quote them.
_SERVICE = '{{ if $labels.service }}Service {{ $labels.service | printf "%q" }}{{ else }}Job {{ $labels.job }}{{ end }}'
_MODEL = _SERVICE + ', {{ $labels.provider }} model {{ $labels.model | printf "%q" }}'
_RAW_REASON = '{{ $labels.raw_reason | printf "%q" }}'
_PERCENT = "{{ $value | humanizePercentage }}"

_WARNINGS = (
    ("WhystopTruncationHigh", shares.TRUNCATED, "Many answers are truncated."),
    ("WhystopRefusalsHigh", shares.REFUSED, "Many calls are filtered or refused."),
    ("WhystopCutOffHigh", shares.CUT_OFF, "Many answers are cut off."),
    ("WhystopCancellationsHigh", shares.GIVEN_UP, "Many callers give up waiting."),
    ("WhystopToolCallsBroken", shares.BROKEN_CALLS, "Many tool calls are broken."),
    ("WhystopAnswersGarbled", shares.GARBLED, "Many answers loop or are not valid JSON."),
    ("WhystopPromptsCut", shares.PROMPT_CUT, "The server drops part of many prompts."),
    ("WhystopNotReading", shares.UNREAD, "The sidecar cannot tell why calls stop."),
)


def groups() -> list[dict[str, object]]:
    rules = {"whystop-sidecars": _sidecars()}
    for share in (shares.FAILED, shares.EMPTY):
        rules[f"whystop-{share.name}"] = _recordings(share)
    for name, share, summary in _WARNINGS:
        rules[f"whystop-{share.name}"] = [*_recordings(share), _warning(name, share, summary)]
    # A rule sees what those before it in its group recorded in the same round, so the pages share one group.
    return [_group("whystop", _pages(), PAGING_INTERVAL), *(_group(name, members) for name, members in rules.items())]


def _group(name: str, rules: list[Rule], interval: str = "30s") -> dict[str, object]:
    return {"name": name, "interval": interval, "rules": rules}


def _pages() -> list[Rule]:
    assert shares.FAILED.limit
    failing = block(any_of(*outage(FAILURES), *lasting(FAILURES, shares.FAILED.limit)))
    spent = selector(FAILURES.count("1h"), f'side="{QUOTA}"')
    return [
        *recordings.stops(),
        *recordings.failures(),
        *recordings.share("stalled", shares.STALLED, shares.ALL),
        recordings.unanswered(),
        recordings.quick(),
        _alert(
            "WhystopErrorsHigh",
            f"{failing}\nunless {spent}",
            "Many calls fail.",
            f"{_MODEL}: {_PERCENT} of recent calls failed. The cause is on the {{{{ $labels.side }}}} side.",
            severity="critical",
        ),
        _alert(
            "WhystopQuotaSpent",
            f"{failing}\nand {spent}",
            "The credit or the allowance is spent.",
            f"{_MODEL}: {_PERCENT} of recent calls were refused for quota. Retries will not help: pay, or switch keys.",
            severity="critical",
        ),
        _alert(
            "WhystopNoAnswers",
            any_of(*outage(by_model("stalled")), hang()),
            "Calls hang or break off.",
            f"{_MODEL}: next to no call is answered. They hang, or break off. Check the provider and the network.",
            severity="critical",
        ),
    ]


def _sidecars() -> list[Rule]:
    def misrouted(window: str) -> str:
        return sum_by(f"{BY_SERVICE}, cause", f"increase(whystop_refused_requests_total[{window}])")

    # A value is new once for the whole fleet, and the alert names each service that meets it in that hour.
    known = f"max_over_time({UNMAPPED}[7d] offset 1h) > 0"
    return [
        *recordings.reading(),
        _alert(
            "WhystopDown",
            f"{sidecars_up()} == 0",
            "A sidecar does not answer scrapes.",
            f"{_SERVICE}: {{{{ $labels.instance }}}} is down or unreachable. If it is down, calls through it fail.",
            severity="critical",
            hold="2m",
        ),
        _alert(
            "WhystopCallsMisrouted",
            f"{misrouted('1h')} >= {MIN_IN_AN_OUTAGE}\nand {misrouted('10m')} > 0",
            "The sidecar refuses requests that it has no route for.",
            f"{_SERVICE}: requests are refused as {{{{ $labels.cause }}}}. Compare the base URL with the routes.",
        ),
        _alert(
            "WhystopRateLimitLow",
            f"min by ({BY_MODEL}, limit) (whystop_rate_limit_remaining_ratio) < {LOW_HEADROOM}",
            "A rate limit is nearly used up.",
            f"{_MODEL}: {_PERCENT} of the limit on {{{{ $labels.limit }}}} is left. Slow down or raise the quota.",
            hold="5m",
        ),
        _alert(
            "WhystopReaderBug",
            selector(FAULTS, 'fault="bug"') + " > 0",
            "The sidecar's reader raised an exception.",
            f"{_SERVICE}: reading {{{{ $labels.dialect }}}} failed. Calls were relayed. Report its line on stderr.",
        ),
        _alert(
            "WhystopNewUnmappedValue",
            f"max_over_time({UNMAPPED}[1h]) > 0\nunless on (provider, raw_reason) {known}",
            "A provider sent a stop value that no table lists.",
            f"{_SERVICE}: {{{{ $labels.provider }}}} sent {_RAW_REASON}. Look it up and map it under [reasons].",
            severity="info",
        ),
    ]


def _recordings(share: Share) -> list[Rule]:
    return recordings.share(share.name, share.part, share.whole)


def _warning(name: str, share: Share, summary: str) -> Rule:
    assert share.limit
    description = f"{_MODEL}: {_PERCENT} of recent {share.meaning}. {share.advice}"
    return _alert(name, any_of(*lasting(by_model(share.name), share.limit)), summary, description)


def _alert(
    name: str, expression: str, summary: str, description: str, *, severity: str = "warning", hold: str = "0s"
) -> Rule:
    return {
        "alert": name,
        "expr": expression,
        "for": hold,
        "labels": {"severity": severity},
        "annotations": {"summary": summary, "description": description, "runbook": f"docs/alerts.md#{name.lower()}"},
    }
