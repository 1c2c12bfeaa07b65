"""The third dashboard: can the other two be trusted, and does the sidecar cost the calls anything?"""

from grafana_foundation_sdk.models.dashboard import Dashboard

from dashboards.board import board
from dashboards.panels import SHARE, Column, Panel, graph, headline, number, ranking, total
from dashboards.promql import TARGET, selector, sidecars_up
from dashboards.queries import MISROUTED, TARGETS, Count, or_zero, quantile
from dashboards.shares import UNREAD

_BUILD = selector("whystop_build_info", TARGETS)
_FAULTS = Count("whystop_reader_faults_total", scope=TARGETS)
_DROPPED = Count("whystop_telemetry_dropped_total", scope=TARGETS)
_OVERFLOWS = Count("whystop_label_overflow_total", scope=TARGETS)


def build() -> Dashboard:
    rows = {"Are the sidecars well?": _totals(), "Routing, reading and telemetry": _reading(), "Load": _load()}
    description = "Whether the sidecars are up, reading and keeping pace."
    return board("whystop-health", "Sidecar health", description, rows, about_calls=False)


def _totals() -> list[Panel]:
    return [
        number(
            "Up",
            "Sidecars that answered the last scrape. If some are missing, check Prometheus' list of targets.",
            or_zero(f"sum{sidecars_up(TARGETS)}"),
            "short",
        ),
        number(
            "Down",
            "Sidecars that did not. Check the container's state and stderr, and that the admin port is reachable.",
            or_zero(f"count({sidecars_up(TARGETS)} == 0)"),
            "short",
            limit=1,
        ),
        headline(UNREAD),
        total(
            "Reader faults",
            "Events or bodies left unread in the time range; they were still relayed. Read their kinds below.",
            _FAULTS,
            limit=1,
        ),
        total(
            "Telemetry dropped",
            "Log lines and spans lost in the time range; metrics are unaffected. See below which output is stuck.",
            _DROPPED,
            limit=1,
        ),
        total(
            "Label overflows",
            "Label values replaced by overflow in the time range; totals stay right. See below which label is full.",
            _OVERFLOWS,
            limit=1,
        ),
    ]


def _reading() -> list[Panel]:
    return [
        graph(
            "Misrouted calls by cause",
            "Requests that whystop refused to relay. Compare the caller's base URL with the sidecar's routes.",
            {"{{service}} {{cause}}": MISROUTED.per_minute("service, cause")},
            "cpm",
        ).span(6),
        graph(
            "Reader faults by kind",
            "For invalid, encoding or too_large, check what the upstream sends. For bug, report the line on stderr.",
            {"{{dialect}} {{fault}}": _FAULTS.per_minute("dialect, fault")},
            "cpm",
        ).span(6),
        graph(
            "Telemetry dropped by signal",
            "For logs, check whatever reads stdout. For spans, check the OTLP endpoint.",
            {"{{signal}}": _DROPPED.per_minute("signal")},
            "cpm",
        ).span(6),
        graph(
            "Overflows by label",
            "A label reached its ceiling. Find the caller that sends ever-new values; a restart frees the room.",
            {"{{label}}": _OVERFLOWS.per_minute("label")},
            "cpm",
        ).span(6),
    ]


def _load() -> list[Panel]:
    def each_sidecar(title: str, description: str, query: str, unit: str) -> Panel:
        # Other programs export process_* too.
        busiest = f"topk(10, {query} and on ({TARGET}) {_BUILD})"
        return graph(title, f"{description} Shows the ten highest.", {"{{pod}} {{instance}}": busiest}, unit).span(8)

    def series(metric: str) -> str:
        return selector(metric, TARGETS)

    return [
        each_sidecar(
            "Event-loop lag, 99th percentile",
            "The delay that a sidecar adds to every stream. Above 50 ms, give it more CPU or add replicas.",
            quantile(0.99, "whystop_event_loop_lag_seconds", TARGETS, by=TARGET),
            "s",
        ),
        each_sidecar(
            "CPU",
            "The share of one core, which is all that a sidecar can use. Add replicas well before 100%.",
            f"rate({series('process_cpu_seconds_total')}[$__rate_interval])",
            SHARE,
        ),
        each_sidecar(
            "Memory",
            "Resident memory. Keep the container's limit well above the peaks.",
            series("process_resident_memory_bytes"),
            "bytes",
        ),
        each_sidecar(
            "Requests in flight",
            "Open exchanges, WebSockets included. If they climb while traffic does not, look for a stalled upstream.",
            series("whystop_requests_in_flight"),
            "short",
        ),
        each_sidecar(
            "File descriptors used",
            "Each call in flight takes two. Raise the limit before this reaches 100%.",
            f"{series('process_open_fds')} / {series('process_max_fds')}",
            SHARE,
        ),
        ranking(
            "Versions",
            "Sidecars by version. If several remain after a rollout, restart the pods that run the old one.",
            "version, python_version",
            Column("Sidecars", f"count by (version, python_version) ({_BUILD})"),
        ).span(8),
    ]
