"""Each alert has an entry in docs/alerts.md, whose command finds the calls in a real log."""

import json
import re
import subprocess
from functools import partial
from pathlib import Path

from dashboards import shares
from tests.dashboards.calls import send_what_the_demo_lacks
from tests.dashboards.promtool import ALERTS
from tests.rig.process import running_demo
from tests.rig.programs import eventually, require

PAGE = (Path(__file__).parents[2] / "docs/alerts.md").read_text()
ENTRIES = dict(re.findall(r"^### (\w+)\n(.*?)(?=^##)", PAGE, re.DOTALL | re.MULTILINE))
NOT_IN_THE_LOG = {"WhystopDown", "WhystopCallsMisrouted"}


def test_every_alert_points_at_its_entry():
    assert set(ENTRIES) == set(ALERTS)
    for name, rule in ALERTS.items():
        assert rule["annotations"]["runbook"] == f"docs/alerts.md#{name.lower()}"


def test_the_page_gives_each_shares_name_and_limit():
    for share in (*shares.HEADLINES, shares.UNREAD):
        assert re.search(rf"^\| {share.title} \| `{share.name}` \|.* {share.limit:.0%} \|$", PAGE, re.MULTILINE)


def test_every_command_finds_some_calls_of_the_demo_and_not_all(tmp_path):
    require("jq")

    def found_by(name):
        [command] = re.findall(r"```sh\n(.*?)```", ENTRIES[name], re.DOTALL)
        records = demo.records()
        (tmp_path / "calls.jsonl").write_text("".join(f"{json.dumps(record)}\n" for record in records))
        found = subprocess.run(command, shell=True, cwd=tmp_path, capture_output=True, check=True).stdout
        return 0 < len(found.splitlines()) < len(records) / 2

    with running_demo() as demo:
        send_what_the_demo_lacks(demo)
        for name in sorted(set(ALERTS) - NOT_IN_THE_LOG):
            eventually(partial(found_by, name))
