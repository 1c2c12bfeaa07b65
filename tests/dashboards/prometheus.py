"""A real Prometheus or VictoriaMetrics that scrapes sidecars every second."""

import json
from contextlib import contextmanager
from urllib.parse import urlsplit

from tests.dashboards.promtool import GROUPS
from tests.rig.programs import require
from tools.metric_stores import started


@contextmanager
def scraping(folder, job, sidecars, *, program="prometheus", labels=(), rules=False):
    require(program)
    targets = [{"targets": [urlsplit(sidecar.admin_url).netloc for sidecar in sidecars], "labels": dict(labels)}]
    config = {"global": {"scrape_interval": "1s"}, "scrape_configs": [{"job_name": job, "static_configs": targets}]}
    if rules:
        (folder / "rules.yaml").write_text(json.dumps({"groups": [group | {"interval": "2s"} for group in GROUPS]}))
        config["rule_files"] = [str(folder / "rules.yaml")]
    with started(program, folder / program, config) as (server, _):
        yield server
