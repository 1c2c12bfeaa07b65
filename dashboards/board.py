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


def board(uid: str, title: str, description: str, rows: Mapping[str, Sequence[Panel]]) -> model.Dashboard:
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
