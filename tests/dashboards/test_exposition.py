"""/metrics is a public contract. A change to metrics.golden is a change that users will feel."""

from pathlib import Path

from prometheus_client.parser import text_string_to_metric_families

from tests.dashboards import manual
from tests.dashboards.calls import READER_FAULT, send
from tests.rig.client import connect, post
from tests.rig.process import patched, serve
from tests.rig.programs import eventually, output_of
from whystop.dialects.registry import DIALECTS
from whystop.stops.guidance import REMEDIES
from whystop.stops.vocabulary import ErrorKind
from whystop.telemetry import labels, metrics

GOLDEN = (Path(__file__).parent / "metrics.golden").read_text()


def shape_of(exposition):
    """A line for each of our series' names, with its type, labels and buckets."""
    buckets = {}
    for family in text_string_to_metric_families(exposition):
        for sample in family.samples:
            bounds = buckets.setdefault(f"{sample.name} {family.type} {{{','.join(sorted(sample.labels))}}}", {})
            if "le" in sample.labels:
                bounds[sample.labels["le"]] = None
    lines = (" ".join([name, *bounds]) for name, bounds in buckets.items() if name.startswith("whystop_"))
    return "".join(f"{line}\n" for line in sorted(lines))


def test_names_and_labels_are_pinned_and_pass_promtools_lint(mock_url):
    impatient = patched("from whystop.telemetry import metrics; metrics.STALL_SECONDS = 0")
    with serve(mock_url, "--label-header", "team=x-team", command=impatient) as sidecar:
        send(sidecar, {"normal": 1, "server-error": 1})
        send(sidecar, {"normal": 1}, headers=READER_FAULT)
        send(sidecar, {"truncated": 1}, model='a"b\\c\n<i>', stream=True, headers={"x-team": "search"})
        sidecar.call(mock_url.removeprefix("http://"), method="CONNECT")
        with connect(sidecar, post()[:-1]):
            eventually(lambda: sidecar.samples("whystop_stalled_calls"))
            exposition = sidecar.admin("/metrics")
    assert shape_of(exposition) == GOLDEN
    assert exposition.count("# TYPE whystop_") == GOLDEN.count("\n") - 2 * GOLDEN.count("_bucket ")
    output_of("promtool", "check", "metrics", input=exposition)  # it fails on any finding


def test_the_reference_lists_every_metric_with_its_labels():
    for line in GOLDEN.splitlines():
        name, kind, carried, *_ = line.split()
        name = name.rpartition("_")[0] if kind == "histogram" else name
        [row] = [row for row in manual.TEXT.splitlines() if row.startswith(f"| `{name}` | {kind} |")]
        own_labels = set(carried.strip("{}").split(",")) - {"", "provider", "model", "team", "le"}
        assert set(row.split("|")[3].replace("`", "").replace(",", "").split()) == own_labels


def test_the_reference_gives_the_worst_case_that_the_ceilings_allow():
    def histogram(name):
        [line] = [line for line in GOLDEN.splitlines() if line.startswith(f"whystop_{name}_bucket ")]
        return len(line.split()[3:]) + len(("sum", "count"))

    streams, outcomes, token_types, limits, unpriced, statuses, health = 2, 3, 5, 2, 1, 20, 87
    timings = streams * outcomes * histogram("duration_seconds") + histogram("first_output_seconds")
    costs = len(REMEDIES) + 1  # embeddings have no stop
    per_caller = timings + histogram("output_limit_ratio") + costs + token_types + limits + unpriced + streams
    callers = labels.MAX_MODELS + labels.MAX_UNPROVEN + len((labels.NONE, labels.OVERFLOW))
    stops = metrics.MAX_STOP_SERIES + len(DIALECTS) * len(REMEDIES)
    requests = metrics.MAX_REQUEST_SERIES + len([*DIALECTS, "other"]) * streams * statuses
    errors = metrics.MAX_ERROR_SERIES + len([*ErrorKind, labels.NONE])
    plain = callers * per_caller + stops + requests + errors + health
    assert f"{plain:,} series, or {plain + labels.MAX_LABELLED * per_caller:,} with header labels" in manual.TEXT
