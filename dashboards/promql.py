"""Pieces of PromQL that dashboards and rules share."""

from textwrap import indent

TARGET = "cluster, job, namespace, pod, instance"  # clusters reuse each other's pod addresses, and pods do too


def selector(metric: str, *matchers: str) -> str:
    inside = ", ".join(filter(None, matchers))
    return f"{metric}{{{inside}}}" if inside else metric


def block(expression: str) -> str:
    return "(\n" + indent(expression, "  ") + "\n)" if "\n" in expression else f"({expression})"


def sum_by(labels: str, *alternatives: str) -> str:
    """A series that several alternatives give counts once."""
    return (f"sum by ({labels}) " if labels else "sum") + block("\nor ".join(alternatives))


def ratio(part: str, whole: str) -> str:
    """With no traffic there is no value: 0% would claim that all is well."""
    return f"{block(part)}\n/ {block(f'{whole} > 0')}"


def sidecars_up(targets: str = "") -> str:
    """`up` of every sidecar, with its service. The job may have any name, so a sidecar is known by what it served."""
    up = selector("up", targets)
    seen = f"last_over_time({selector('whystop_build_info', targets)}[1d])"
    known = f"{up} * on ({TARGET}) group_left (service)\ntopk by ({TARGET}) (1, {seen})"
    # One that has never answered counts too, if its job scrapes nothing but sidecars.
    strangers = f"{up} == 1 unless on ({TARGET}) {seen}"
    return block(f"{known}\nor on ({TARGET}) {up} and on (job) {seen}\nunless on (job) ({strangers})")
