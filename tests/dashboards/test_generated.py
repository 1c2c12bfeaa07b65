"""The committed files are current and well formed."""

import json
import re
from itertools import combinations
from pathlib import Path

import pytest
from grafana_foundation_sdk.cog.encoder import JSONEncoder
from grafana_foundation_sdk.cog.plugins import register_default_plugins
from grafana_foundation_sdk.models.dashboard import Dashboard

from dashboards.colours import REASON_COLOURS, SIDE_COLOURS
from dashboards.outputs import FOLDER, outputs
from dashboards.sides import SIDES
from tests.dashboards.promtool import GROUPS
from tools.grafana import BOARDS, panels
from whystop.stops.vocabulary import ErrorKind, Reason

QUERIES = [
    *(target["expr"] for board in BOARDS.values() for panel in panels(board) for target in panel["targets"]),
    *(rule["expr"] for group in GROUPS for rule in group["rules"]),
]
every_board = pytest.mark.parametrize("board", BOARDS.values(), ids=BOARDS)


def test_the_files_are_current():
    committed = {str(p.relative_to(FOLDER)): p.read_text() for p in FOLDER.rglob("*") if p.suffix in (".json", ".yaml")}
    generated = outputs()
    stale = sorted(name for name in committed | generated if committed.get(name) != generated.get(name))
    assert not stale, "run: python -m dashboards"


@every_board
def test_the_sdks_models_read_it_back_unchanged(board):
    register_default_plugins()

    # The models drop what they do not know, and give a stat panel an empty `custom`.
    def without_empty_custom(fields):
        return {key: value for key, value in fields.items() if (key, value) != ("custom", {})}

    assert json.loads(JSONEncoder().encode(Dashboard.from_json(board)), object_hook=without_empty_custom) == board


@every_board
def test_panels_fill_the_grid_without_overlap(board):
    def cells(x, y, w, h, **_):
        return {(column, row) for column in range(x, x + w) for row in range(y, y + h)}

    areas = [(panel["title"], cells(**panel["gridPos"])) for panel in board["panels"]]
    assert [(a, b) for (a, first), (b, second) in combinations(areas, 2) if first & second] == []
    covered = set().union(*(area for _, area in areas))
    assert covered == cells(0, 0, 24, len(covered) // 24)
    assert len({panel["id"] for panel in board["panels"]}) == len(areas)


@every_board
def test_every_panel_has_a_description_and_a_unit(board):
    for panel in panels(board):
        assert len(panel["description"].split(". ")) > 1, panel["title"]
        assert panel["fieldConfig"]["defaults"]["unit"], panel["title"]


@every_board
def test_every_query_obeys_the_variables_and_needs_no_rule(board):
    names = [variable["name"] for variable in board["templating"]["list"]]
    about_calls = [] if board["uid"] == "whystop-health" else ["group", "filters"]
    assert names == ["datasource", "job", "namespace", "provider", "model", *about_calls]
    for panel in panels(board):
        for target in panel["targets"]:
            assert target["datasource"]["uid"] == panel["datasource"]["uid"] == "${datasource}"
            assert ":whystop_" not in target["expr"]
            assert not re.search(r'\b(whystop_\w+|process_\w+|up)\b(?!\{job=~"\$job", namespace=)', target["expr"])


@every_board
def test_no_panel_can_turn_a_label_into_markup_or_a_link(board):
    assert {panel["type"] for panel in panels(board)} <= {"stat", "table", "timeseries"}
    assert '"links"' not in json.dumps(panels(board))


def test_each_reason_has_one_colour_of_its_own():
    assert set(REASON_COLOURS) == set(Reason)
    assert len(set(REASON_COLOURS.values())) == len(Reason)
    everywhere = [panel for board in BOARDS.values() for panel in panels(board)]
    graphs = [panel for panel in everywhere if panel["targets"][0].get("legendFormat") == "{{reason}}"]
    assert graphs
    for graph in graphs:
        overrides = graph["fieldConfig"]["overrides"]
        assert {o["matcher"]["options"]: o["properties"][0]["value"]["fixedColor"] for o in overrides} == REASON_COLOURS


def test_every_kind_of_error_is_on_one_side():
    assert sorted(kind for kinds in SIDES.values() for kind in kinds) == sorted(ErrorKind)
    assert set(SIDE_COLOURS) == set(SIDES)


def test_every_series_that_a_query_reads_exists():
    served = {line.split()[0] for line in (Path(__file__).parent / "metrics.golden").read_text().splitlines()}
    recorded = {rule.get("record") for group in GROUPS for rule in group["rules"]}
    assert set(re.findall(r"[\w:]*whystop_[\w:]+", " ".join(QUERIES))) - served - recorded == set()


def test_every_query_is_short_and_ordinary():
    for query in QUERIES:
        assert len(query) <= 800, query
        assert not re.search(r"\[[^\]]*:|offset -| @ ", query), query  # a subquery, or a look ahead


def test_the_groups_fit_mimirs_default_limit():
    assert max(len(group["rules"]) for group in GROUPS) <= 20


def test_released_series_keep_their_names():
    shares = ("truncated", "refused", "cut_off", "failed", "empty", "unread")
    assert {rule.get("record") for group in GROUPS for rule in group["rules"]} >= {
        "model_reason:whystop_stop_reasons:increase10m",
        "raw_reason:whystop_unmapped:increase10m",
        "dialect_fault:whystop_reader_faults:increase10m",
        *(f"model:whystop_{share}:ratio10m" for share in shares),
    }
