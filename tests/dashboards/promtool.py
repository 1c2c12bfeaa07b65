"""Made-up histories, checked by `promtool test rules`. Times are in seconds."""

import json
from bisect import bisect_right
from dataclasses import dataclass, field

import yaml

from dashboards.outputs import FOLDER
from tests.rig.programs import output_of

RULES = FOLDER / "prometheus" / "rules.yaml"
GROUPS = yaml.safe_load(RULES.read_text())["groups"]
ALERTS = {rule["alert"]: rule for group in GROUPS for rule in group["rules"] if "alert" in rule}
MINUTE, HOUR = 60, 3600


def series_name(metric, **labels):
    return metric + "{" + ",".join(f"{name}={json.dumps(value)}" for name, value in labels.items()) + "}"


def every(seconds, start, end):
    return [start + seconds * index for index in range(int((end - start) / seconds))]


@dataclass
class Series:
    name: str
    value_at: object  # from a time to the value then, or None while the series is absent
    is_counter: bool = False

    def scraped(self, interval, end):
        """In promtool's notation. As the sidecar does, it shows a new counter at zero once."""
        values, present = [], False
        for time in range(0, int(end) + 1, interval):
            value = self.value_at(time)
            if value is None:
                values.append("stale" if present else "_")
            else:
                values.append(str(0 if self.is_counter and not present else value))
            present = value is not None
        return {"series": self.name, "values": " ".join(values)}


@dataclass
class Pod:
    """Each method gives a list of series, so that a history is their sum."""

    instance: str = "a"
    job: str = "apps/llm"
    labels: dict = field(default_factory=dict)

    def gauge(self, metric, value_at, **labels):
        return [Series(self._name(metric, labels), value_at)]

    def counter(self, metric, times, **labels):
        times = sorted(times)
        return [Series(self._name(metric, labels), lambda now: bisect_right(times, now) or None, is_counter=True)]

    def stops(self, reason, times, detail="none", raw_reason="none", model="m"):
        labels = {"provider": "p", "model": model, "reason": reason, "detail": detail, "raw_reason": raw_reason}
        return self.counter("whystop_stop_reasons_total", times, **labels)

    def answers(self, times, *, quick=True):
        labels = {"provider": "p", "model": "m", "outcome": "answered", "stream": "false"}
        return (
            self.stops("end_turn", times)
            + self.counter("whystop_duration_seconds_count", times, **labels)
            + self.counter("whystop_duration_seconds_bucket", times if quick else times[:1], le="60.0", **labels)
        )

    def errors(self, kind, times):
        errors = self.counter("whystop_errors_total", times, provider="p", model="m", error_kind=kind)
        return errors + self.stops("error", times, "http", raw_reason=kind)

    def embeddings(self, times, failed_at=(), model="e"):
        labels = {"provider": "p", "model": model}
        return (
            self.counter("whystop_requests_total", times, dialect="other", status="200", **labels)
            + self.counter("whystop_requests_total", failed_at, dialect="other", status="500", **labels)
            + self.counter("whystop_errors_total", failed_at, error_kind="server", **labels)
        )

    def _name(self, metric, labels):
        return series_name(metric, job=self.job, instance=self.instance, **self.labels, **labels)


def gives(query, time, samples):
    """`samples` maps each series that the query must give to its value."""
    expected = [{"labels": labels, "value": value} for labels, value in samples.items()]
    return {"expr": query, "eval_time": f"{int(time)}s", "exp_samples": expected}


def verify(folder, history, *query_checks, alert_checks=(), scrape=15, rounds="30s"):
    """promtool runs every group at the one interval `rounds`. A short one makes a test slow."""
    end = max(int(check["eval_time"].removesuffix("s")) for check in (*query_checks, *alert_checks))
    case = {
        "interval": f"{scrape}s",
        "input_series": [series.scraped(scrape, end) for series in history],
        "promql_expr_test": query_checks,
        "alert_rule_test": alert_checks,
    }
    tests = {"rule_files": [str(RULES)], "evaluation_interval": rounds, "tests": [case]}
    (folder / "case.yaml").write_text(json.dumps(tests))
    assert "SUCCESS" in output_of("promtool", "test", "rules", folder / "case.yaml")


def fired_by(time, *alerts, severity=".*"):
    """Exactly these have fired at some point. Each is a name, or a name and a side."""
    return _alerts(f'max_over_time(ALERTS{{alertstate="firing", severity=~"{severity}"}}[1d])', time, alerts)


def paged_by(time, *alerts):
    return fired_by(time, *alerts, severity="critical")


def firing_at(time, *alerts):
    return _alerts('ALERTS{alertstate="firing"}', time, alerts)


def _alerts(query, time, alerts):
    labels = (dict(zip(("alertname", "side"), alert.split(), strict=False)) for alert in alerts)
    return gives(f"count by (alertname, side) ({query})", time, {series_name("", **each): 1 for each in labels})
