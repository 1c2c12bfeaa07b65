"""PromQL that counts what a counter gained.

A series appears with its first event, already at 1, and `increase()` never counts a first sample. So we subtract
samples ourselves, and use the sidecar's ever-present series to tell a new series from one that we could not see.
"""

from dataclasses import dataclass
from textwrap import indent

_LONGEST_GAP = "1h"  # what happened during a longer gap in scraping is left out
_FIRST_SCRAPE_SECONDS = 300  # a sidecar first seen at a greater age has a past that is not news
_TARGET = "job, instance"


@dataclass(frozen=True)
class Step:
    """One length of time, spelt twice because Grafana has a variable for each spelling."""

    duration: str
    seconds: str


def selector(metric: str, *matchers: str) -> str:
    inside = ", ".join(filter(None, matchers))
    return f"{metric}{{{inside}}}" if inside else metric


def block(expression: str) -> str:
    return "(\n" + indent(expression, "  ") + "\n)" if "\n" in expression else f"({expression})"


def sum_by(labels: str, expression: str) -> str:
    return (f"sum by ({labels}) " if labels else "sum") + block(expression)


def gained(series: str, step: Step, targets: str = "") -> str:
    """What each series gained in the last step. `targets` are matchers that narrow the sidecars looked at."""
    window, earlier = f"[{step.duration}]", f"offset {step.duration}"
    scraped = selector("whystop_build_info", targets)
    start = selector("process_start_time_seconds", targets)

    def last_seen(name: str) -> str:
        return f"last_over_time({name}[{_LONGEST_GAP}] {earlier})"

    latest = f"last_over_time({series}{window})"  # also finds a pod that has gone since
    new_start = f"max by ({_TARGET}) ({start} != {last_seen(start)})"
    # Absence from a scrape that worked means zero, so an older sample serves only across a gap.
    before = f"{series} {earlier}\nor ({last_seen(series)} unless on ({_TARGET}) {scraped} {earlier})"
    young = f"last_over_time({start}{window}) > time() - {step.seconds} - {_FIRST_SCRAPE_SECONDS}"

    # If Prometheus restarted too, the old process's series linger unmarked; their timestamps give them away.
    after_a_restart = f"{series}\nand timestamp({series}) >= on ({_TARGET}) group_left ()\n{new_start}"
    grown = f"{latest} - {block(before)} >= 0"
    born = f"{latest} and on ({_TARGET}) " + block(f"{last_seen(scraped)}\nor {young}")
    first_seen_late = f"{latest} - min_over_time({series}{window})"
    return " or ".join(map(block, (after_a_restart, grown, born, first_seen_late)))


def added_up(per_step: str, step: Step, period: str) -> str:
    """Counting in short steps keeps the counts of every process that lived during the period."""
    # Steps are aligned to the clock. Looking one ahead takes in the unfinished one, so new calls show at once.
    return "sum_over_time" + block(f"{block(per_step)}[{period}:{step.duration}] offset -{step.duration}")


def sidecars_up(targets: str = "") -> str:
    """`up` of every sidecar. The job may have any name, so a sidecar is known by what it has served."""
    up = selector("up", targets)
    seen = f"last_over_time({selector('whystop_build_info', targets)}[1d])"
    same_target = "ignoring (version, python_version)"
    # One that has never answered counts too, if its job scrapes nothing but sidecars.
    strangers = f"{up} == 1 unless {same_target} {seen}"
    return block(f"{up} and {same_target} {seen}\nor {up} and on (job) {seen}\nunless on (job) ({strangers})")
