"""The committed dashboards, and what Grafana does to a query before it sends it."""

import json
import re

from dashboards.outputs import FOLDER

BOARDS = {path.stem: json.loads(path.read_text()) for path in sorted((FOLDER / "grafana").glob("*.json"))}


def panels(board):
    return [panel for panel in board["panels"] if panel["type"] != "row"]


def query_of(title, column=0):
    [panel] = [panel for board in BOARDS.values() for panel in panels(board) if panel["title"] == title]
    return panel["targets"][column]["expr"]


def interpolate(query, *, step=30, seconds=3600, **chosen):
    """Every variable is at All, unless it is chosen."""
    rate_interval = 4 * step
    values = {
        "__range": f"{seconds}s",
        "__interval": f"{step}s",
        "__interval_ms": step * 1000,
        "__rate_interval": f"{rate_interval}s",
        "__rate_interval_ms": rate_interval * 1000,
    }
    for board in BOARDS.values():
        values |= {variable["name"]: variable.get("allValue") for variable in board["templating"]["list"]}
    values |= chosen
    return re.sub(r"\$(\w+)", lambda variable: str(values[variable[1]]), query)
