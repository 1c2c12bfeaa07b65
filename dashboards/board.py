"""What every dashboard has: variables, links to the others, and rows of panels."""

from collections.abc import Mapping, Sequence
from itertools import count

from grafana_foundation_sdk.builders import dashboard
from grafana_foundation_sdk.models import dashboard as model

from dashboards.panels import DATA_SOURCE, Panel
from dashboards.queries import TARGETS

_TAGS = ["whystop"]
_VARIABLES = {
    "job": "whystop_build_info",
    "namespace": 'whystop_build_info{job=~"$job"}',
    "provider": f"whystop_requests_total{{{TARGETS}}}",
    "model": f'whystop_requests_total{{{TARGETS}, provider=~"$provider"}}',
}
# Requests, stops, tokens and cost have all other labels in common.
_ONLY_ON_REQUESTS = ("__name__", "dialect", "status", "stream")


def board(
    uid: str, title: str, description: str, rows: Mapping[str, Sequence[Panel]], *, about_calls: bool = True
) -> model.Dashboard:
    """A board about calls can be grouped and filtered by any label that calls carry."""
    others = dashboard.DashboardLink("whystop").type(model.DashboardLinkType.DASHBOARDS).tags(_TAGS)
    builder = (
        dashboard.Dashboard(f"whystop / {title}")
        .uid(uid)
        .description(description)
        .tags(_TAGS)
        .time("now-1h", "now")
        .refresh("1m")
        .tooltip(model.DashboardCursorSync.CROSSHAIR)
        .link(others.include_vars(True).keep_time(True))
        .with_variable(dashboard.DatasourceVariable("datasource").label("Data source").type("prometheus"))
    )
    for label, series in _VARIABLES.items():
        builder.with_variable(_variable(label, series))
    if about_calls:
        builder.with_variable(_group())
        builder.with_variable(dashboard.AdHocVariable("filters").label("Filter").datasource(DATA_SOURCE))
    ids = count(1)
    for heading, panels in rows.items():
        builder.with_row(dashboard.Row(heading).id(next(ids)))
        for panel in panels:
            builder.with_panel(panel.id(next(ids)))
    return builder.build()


def _variable(label: str, series: str) -> dashboard.QueryVariable:
    return (
        dashboard.QueryVariable(label)
        .label(label.capitalize())
        .datasource(DATA_SOURCE)
        .query(f"label_values({series}, {label})")
        .refresh(model.VariableRefresh.ON_TIME_RANGE_CHANGED)
        .sort(model.VariableSort.ALPHABETICAL_ASC)
        .multi(True)
        .include_all(True)
        .all_value(".*")  # also matches where the label is absent, as namespace is outside Kubernetes
        .current(model.VariableOption(selected=True, text="All", value="$__all"))
    )


def _group() -> dashboard.QueryVariable:
    return (
        dashboard.QueryVariable("group")
        .label("Group by")
        .description("Any label of the calls. Add your own with --label or --label-header.")
        .datasource(DATA_SOURCE)
        .query("label_names(whystop_requests_total)")
        .regex(f"/^(?!(?:{'|'.join(_ONLY_ON_REQUESTS)})$).+/")
        .refresh(model.VariableRefresh.ON_TIME_RANGE_CHANGED)
        .sort(model.VariableSort.ALPHABETICAL_ASC)
        .current(model.VariableOption(selected=True, text="service", value="service"))
    )
