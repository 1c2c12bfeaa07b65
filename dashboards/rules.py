"""Recording and alert rules. docs/alerts.md is their runbook."""

from dashboards import shares
from dashboards.counting import Step, added_up, block, gained, selector, sidecars_up, sum_by
from dashboards.shares import Share, Stops

MIN_CALLS = 20
MIN_AFFECTED = 3  # so that one unlucky call in a quiet period wakes nobody
LOW_HEADROOM = 0.1

_PERIOD = "10m"
_STEP = Step("30s", "30")
_HOLD = "5m"
_BY_MODEL = "job, namespace, provider, model"

_STOPS = f"model_reason:whystop_stop_reasons:increase{_PERIOD}"
_UNMAPPED = f"raw_reason:whystop_unmapped:increase{_PERIOD}"
_FAULTS = f"dialect_fault:whystop_reader_faults:increase{_PERIOD}"

# Models and raw values come from the wire, so messages quote them.
_MODEL = '{{ $labels.provider }} model {{ $labels.model | printf "%q" }}'
_RAW_REASON = '{{ $labels.raw_reason | printf "%q" }}'
_PERCENT = "{{ $value | humanizePercentage }}"

Rule = dict[str, object]


def groups() -> list[dict[str, object]]:
    # One group, so that each rule sees what those before it recorded in the same round.
    return [{"name": "whystop", "rules": [*_recordings(), *_alerts()]}]


def _recordings() -> list[Rule]:
    def count(series: str, labels: str) -> str:
        return added_up(sum_by(labels, gained(series, _STEP)), _STEP, _PERIOD)

    expressions = {
        _STOPS: count(shares.STOPS, f"{_BY_MODEL}, reason, detail"),
        _UNMAPPED: count(selector(shares.STOPS, shares.UNMAPPED), "job, namespace, provider, raw_reason"),
        _FAULTS: count("whystop_reader_faults_total", "job, namespace, dialect, fault"),
    }
    for share in shares.SHARES:
        part, whole = _recorded(share.part), _recorded(share.whole)
        expressions[_ratio(share)] = block(f"{part}\nor 0 * {whole}") + f"\n/ ({whole} > 0)"
    return [{"record": name, "expr": expression} for name, expression in expressions.items()]


def _alerts() -> list[Rule]:
    return [
        _share_alert("WhystopTruncationHigh", shares.TRUNCATED, "Many answers are truncated."),
        _share_alert("WhystopRefusalsHigh", shares.REFUSED, "Many calls are filtered or refused."),
        _share_alert("WhystopCutOffHigh", shares.CUT_OFF, "Many answers are cut off."),
        _share_alert("WhystopErrorsHigh", shares.FAILED, "Many calls fail.", severity="critical"),
        _alert(
            "WhystopNewUnmappedValue",
            f"max_over_time({_UNMAPPED}[1h]) > 0\nunless max_over_time({_UNMAPPED}[7d] offset 1h) > 0",
            "A provider sent a stop value that no table lists.",
            f"{{{{ $labels.provider }}}} sent {_RAW_REASON}. Look it up and map it under [reasons].",
            severity="info",
            hold="0s",
        ),
        _alert(
            "WhystopRateLimitLow",
            f"min by ({_BY_MODEL}, limit) (whystop_rate_limit_remaining_ratio) < {LOW_HEADROOM}",
            "A rate limit is nearly used up.",
            f"{_MODEL}: {_PERCENT} of the limit on {{{{ $labels.limit }}}} is left. Slow down or raise the quota.",
        ),
        _alert(
            "WhystopDown",
            f"{sidecars_up()} == 0",
            "A sidecar does not answer scrapes.",
            "{{ $labels.instance }} is down or unreachable. If it is down, calls through it fail.",
            severity="critical",
            hold="2m",
        ),
        _share_alert("WhystopNotReading", shares.UNREAD, "The sidecar cannot tell why calls stop."),
        _alert(
            "WhystopReaderBug",
            selector(_FAULTS, 'fault="bug"') + " > 0",
            "The sidecar's reader raised an exception.",
            "Reading {{ $labels.dialect }} failed; the calls were relayed all the same. Report the trace from stderr.",
            hold="0s",
        ),
    ]


def _ratio(share: Share) -> str:
    return f"model:whystop_{share.name}:ratio{_PERIOD}"


def _recorded(stops: Stops) -> str:
    return sum_by(_BY_MODEL, " or ".join(selector(_STOPS, matchers) for matchers in stops))


def _share_alert(name: str, share: Share, summary: str, severity: str = "warning") -> Rule:
    conditions = (
        f"{_ratio(share)} > {share.limit}",
        f"{_recorded(share.whole)} >= {MIN_CALLS}",
        f"{_recorded(share.part)} >= {MIN_AFFECTED}",
    )
    description = f"{_MODEL}: {_PERCENT} of {share.meaning} in {_PERIOD}. {share.advice}"
    return _alert(name, "\nand ".join(conditions), summary, description, severity=severity)


def _alert(
    name: str, expression: str, summary: str, description: str, *, severity: str = "warning", hold: str = _HOLD
) -> Rule:
    return {
        "alert": name,
        "expr": expression,
        "for": hold,
        "labels": {"severity": severity},
        "annotations": {"summary": summary, "description": description, "runbook": f"docs/alerts.md#{name.lower()}"},
    }
