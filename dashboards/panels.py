"""The kinds of panel. None renders HTML or builds a link, so a label from the wire is only ever text."""

from collections.abc import Mapping
from typing import NamedTuple, TypeVar

from grafana_foundation_sdk.builders import common as options
from grafana_foundation_sdk.builders import dashboard, prometheus, stat, table, timeseries
from grafana_foundation_sdk.models import common
from grafana_foundation_sdk.models import dashboard as model
from grafana_foundation_sdk.models.prometheus import PromQueryFormat

from dashboards.colours import COLOURS
from dashboards.queries import Count, or_zero, share_in_range
from dashboards.shares import Share

DATA_SOURCE = model.DataSourceRef(type_val="prometheus", uid="${datasource}")
SHARE = "percentunit"

Panel = stat.Panel | table.Panel | timeseries.Panel
P = TypeVar("P", stat.Panel, table.Panel, timeseries.Panel)


class Column(NamedTuple):
    title: str
    query: str
    unit: str = "short"


def number(title: str, description: str, query: str, unit: str, *, limit: float | None = None) -> stat.Panel:
    """One figure, which turns red at `limit`."""
    steps = [model.Threshold(None, "text")]
    if limit is not None:
        steps = [model.Threshold(None, "green"), model.Threshold(limit, "red")]
    return (
        _described(stat.Panel(), title, description, unit)
        .span(4)
        .height(4)
        .with_target(_query(query, 0).instant())
        .reduce_options(options.ReduceDataOptions().calcs(["lastNotNull"]))
        .graph_mode(common.BigValueGraphMode.NONE)
        .color_mode(common.BigValueColorMode.VALUE)
        .thresholds(dashboard.ThresholdsConfig().mode(model.ThresholdsMode.ABSOLUTE).steps(steps))
    )


def total(title: str, description: str, count: Count, *, limit: float | None = None) -> stat.Panel:
    return number(title, description, or_zero(count.rounded()), "short", limit=limit)


def headline(share: Share) -> stat.Panel:
    description = f"This share of {share.meaning} in the time range. {share.advice}"
    return number(share.title, description, share_in_range(share), SHARE, limit=share.limit).no_value("No calls")


def graph(
    title: str, description: str, lines: Mapping[str, str], unit: str, *, stacked: bool = False, exemplars: bool = False
) -> timeseries.Panel:
    """`lines` maps each legend to its query."""
    panel = (
        _described(timeseries.Panel(), title, description, unit)
        .min(0)
        .legend(options.VizLegendOptions().show_legend(True).placement(common.LegendPlacement.BOTTOM))
        .tooltip(options.VizTooltipOptions().mode(common.TooltipDisplayMode.MULTI).sort(common.SortOrder.DESCENDING))
    )
    if stacked:
        panel.stacking(options.StackingConfig().mode(common.StackingMode.NORMAL)).fill_opacity(60)
    for index, (legend, query) in enumerate(lines.items()):
        panel.with_target(_query(query, index).range().legend_format(legend).exemplar(exemplars))
    for label, colours in COLOURS.items():
        if "{{" + label + "}}" in lines:
            for value, colour in colours.items():
                fixed = model.DynamicConfigValue("color", {"mode": "fixed", "fixedColor": colour})
                panel.override_by_name(value, [fixed])
    return panel


def ranking(title: str, description: str, labels: str, *columns: Column) -> table.Panel:
    """A row for each combination of `labels`, sorted by the first column. The last must never be blank."""
    label_names = labels.split(", ")
    titles = {f"Value #{_ref_id(index)}": column.title for index, column in enumerate(columns)}
    titles["Value"] = columns[-1].title  # Grafana's name for it when only one query has rows
    arrangement = {
        "excludeByName": {"Time": True},
        "indexByName": {name: index for index, name in enumerate([*label_names, *titles])},
        "renameByName": titles,
    }
    panel = (
        _described(table.Panel(), title, description, "string")  # or a model named 3.10 would show as a number
        .filterable(True)
        .with_transformation(model.DataTransformerConfig(id_val="merge", options={}))
        .with_transformation(model.DataTransformerConfig(id_val="organize", options=arrangement))
        .sort_by([options.TableSortByFieldState().display_name(columns[0].title).desc(True)])
    )
    for index, column in enumerate(columns):
        panel.with_target(_query(column.query, index).instant().format(PromQueryFormat.TABLE))
        panel.override_by_name(column.title, [model.DynamicConfigValue("unit", column.unit)])
    for label in (name for name in label_names if name in COLOURS):
        colours = {value: {"color": colour} for value, colour in COLOURS[label].items()}
        mappings = model.DynamicConfigValue("mappings", [{"type": "value", "options": colours}])
        as_colour = model.DynamicConfigValue("custom.cellOptions", {"type": "color-text"})
        panel.override_by_name(label, [mappings, as_colour])
    return panel


def _described(panel: P, title: str, description: str, unit: str) -> P:
    return panel.title(title).description(description).datasource(DATA_SOURCE).unit(unit).span(12).height(9)


def _ref_id(index: int) -> str:
    return chr(ord("A") + index)


def _query(expression: str, index: int) -> prometheus.Dataquery:
    return prometheus.Dataquery().datasource(DATA_SOURCE).ref_id(_ref_id(index)).expr(expression)
