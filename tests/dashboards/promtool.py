"""Made-up histories, one sample a minute, checked by `promtool test rules`."""

import json
import subprocess
from dataclasses import dataclass

from dashboards.outputs import FOLDER
from tests.rig.programs import require

RULES = FOLDER / "prometheus" / "rules.yaml"
LONG_AGO = -86400


def promtool(*arguments, text=None):
    """What it printed, once it has succeeded."""
    command = [require("promtool"), *map(str, arguments)]
    done = subprocess.run(command, input=text, capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout + done.stderr


def series_name(metric, **labels):
    return metric + "{" + ",".join(f"{name}={json.dumps(value)}" for name, value in labels.items()) + "}"


@dataclass
class Pod:
    """Its methods give series in promtool's notation, where `1+2x3` is 1 3 5 7 and `_x3` is three missed samples."""

    instance: str = "a"
    job: str = "apps/llm"

    def series(self, metric, values, **labels):
        return [{"series": series_name(metric, job=self.job, instance=self.instance, **labels), "values": values}]

    def scraped(self, up="1x130", *, started=None):
        """`up` is 1 at each scrape that worked. By default the process is a day old."""
        return [
            *self.series("up", up),
            *self.series("whystop_build_info", up, version="1", python_version="3"),
            *self.series("process_start_time_seconds", started or _with_value(up, LONG_AGO)),
        ]

    def stops(self, reason, values, detail="none", raw_reason="none", model="m"):
        labels = {"provider": "p", "model": model, "reason": reason, "detail": detail, "raw_reason": raw_reason}
        return self.series("whystop_stop_reasons_total", values, **labels)


def _with_value(up, value):
    return " ".join(f"{value}+0{run[1:]}" if run.startswith("1x") else run for run in up.split())


def gives(query, minute, samples):
    """`samples` maps each series that the query must give to its value."""
    expected = [{"labels": labels, "value": value} for labels, value in samples.items()]
    return {"expr": query, "eval_time": f"{minute}m", "exp_samples": expected}


def verify(folder, series, *query_checks, alert_checks=()):
    case = {"input_series": series, "promql_expr_test": query_checks, "alert_rule_test": alert_checks}
    tests = {"rule_files": [str(RULES)], "evaluation_interval": "1m", "tests": [{"interval": "1m", **case}]}
    (folder / "case.yaml").write_text(json.dumps(tests))
    assert "SUCCESS" in promtool("test", "rules", folder / "case.yaml")
