"""The committed dashboards, and what Grafana does to a query before it sends it."""

import json
import re
from typing import Any

from dashboards.outputs import FOLDER

Json = dict[str, Any]

BOARDS: dict[str, Json] = {path.stem: json.loads(path.read_text()) for path in sorted(FOLDER.glob("grafana/*.json"))}


def panels(board: Json) -> list[Json]:
    return [panel for panel in board["panels"] if panel["type"] != "row"]


def query_of(title: str, column: int = 0) -> str:
    [panel] = [panel for board in BOARDS.values() for panel in panels(board) if panel["title"] == title]
    return str(panel["targets"][column]["expr"])


def interpolate(query: str, *, step: int = 30, seconds: int = 3600, **chosen: str) -> str:
    """Every variable is at its default, unless it is chosen."""
    values = {"__range": f"{seconds}s", "__rate_interval": f"{4 * step}s"}
    for board in BOARDS.values():
        for variable in board["templating"]["list"]:
            values[variable["name"]] = variable.get("allValue") or variable.get("current", {}).get("value")
    values |= chosen
    return re.sub(r"\$(\w+)", lambda variable: values[variable[1]], query)
