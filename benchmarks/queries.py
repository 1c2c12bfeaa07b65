"""What the dashboards and rules cost each server on 200 pods, and how far their totals are off over a week."""

import os
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import yaml

from benchmarks.fleet import Fleet
from dashboards.outputs import FOLDER
from tools.grafana import BOARDS, Json, interpolate, panels, query_of
from tools.metric_stores import Prometheus, started

_HOUR, _DAY = 3600, 86400
_REPEATS = 3
_TOTALS = {"Stops": "stop_reasons_total", "Errors": "errors_total", "Estimated cost": "estimated_cost_usd_total"}


def _servers(fleet: Fleet) -> Iterator[tuple[str, Prometheus, int]]:
    with tempfile.TemporaryDirectory() as folder:
        fleet.store_for_prometheus(Path(folder))
        with started("prometheus", Path(folder), {}) as (server, pid):
            yield "Prometheus", server, pid
    with tempfile.TemporaryDirectory() as folder, started("victoria-metrics", Path(folder), {}) as (server, pid):
        fleet.send_to_victoria_metrics(server.url)
        yield "VictoriaMetrics", server, pid


def _cpu_seconds(pid: int) -> float:
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def _cost(server: Prometheus, pid: int, targets: list[Json], times: range) -> float:
    """The least of a few tries, which leaves out the server's work in the background."""
    tries = []
    for _ in range(_REPEATS):
        before = _cpu_seconds(pid)
        for target in targets:
            query = interpolate(target["expr"], step=times.step, seconds=_HOUR)
            if target.get("range"):
                server.api("query_range", query=query, start=times[-1] - _HOUR, end=times[-1], step=times.step)
            else:
                server.api("query", query=query, time=times[-1])
        tries.append(_cpu_seconds(pid) - before)
    return min(tries)


def _scrapes(seconds: int, interval: int) -> range:
    end = int(time.time()) - _DAY  # Prometheus keeps recent hours for what it scrapes itself
    return range(end - seconds, end + 1, interval)


def _time_queries() -> None:
    fleet = Fleet(pods=200, times=_scrapes(_HOUR, 15))
    print(f"CPU seconds for the last hour of {fleet.pods} pods, {len(fleet.series):,} series")
    groups = yaml.safe_load((FOLDER / "prometheus/rules.yaml").read_text())["groups"]
    for name, server, pid in _servers(fleet):
        for board in BOARDS.values():
            costs = {panel["title"]: _cost(server, pid, panel["targets"], fleet.times) for panel in panels(board)}
            worst = max(costs, key=costs.__getitem__)
            print(f"  {name}, {board['title']}: {sum(costs.values()):.2f}, of which {worst} {costs[worst]:.2f}")
        rules = [rule for group in groups for rule in group["rules"]]
        print(f"  {name}, a round of the rules that read the pods: {_cost(server, pid, rules, fleet.times):.2f}")


def _check_totals() -> None:
    fleet = Fleet(pods=5, times=_scrapes(8 * _DAY, 30), restarts=8, histograms=False)
    print(f"Totals against the truth, for {fleet.pods} pods that restart about daily")
    for name, server, _ in _servers(fleet):
        for seconds in (_HOUR, _DAY, 7 * _DAY):
            errors = []
            for title, metric in _TOTALS.items():
                query = interpolate(query_of(title), seconds=seconds)
                [row] = server.api("query", query=query, time=fleet.times[-1])["result"]
                errors.append(f"{title} {float(row['value'][1]) / fleet.total(metric, seconds) - 1:+.2%}")
            print(f"  {name}, {seconds // _HOUR} h: {', '.join(errors)}")


if __name__ == "__main__":
    _time_queries()
    _check_totals()
