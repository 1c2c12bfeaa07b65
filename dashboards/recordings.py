"""The recorded series. Alerts read these, which are few, and not each pod's own."""

from dataclasses import dataclass

from dashboards import shares
from dashboards.promql import block, ratio, selector, sum_by
from dashboards.shares import Stops
from dashboards.sides import ERRORS, WITH_A_KIND, with_side

WINDOWS = ("2m", "10m", "1h")
NEARLY_ALL = 0.9
_ENOUGH_TO_JUDGE = 10  # answers, of a model's speed

BY_SERVICE = "cluster, job, namespace, service"
BY_MODEL = f"{BY_SERVICE}, provider, model"
# Users may keep the service off the histograms.
BY_UPSTREAM = "cluster, job, namespace, provider, model"

UNMAPPED = "raw_reason:whystop_unmapped:increase10m"
FAULTS = "dialect_fault:whystop_reader_faults:increase10m"
UNANSWERED = "model:whystop_unanswered:ratio2m"
QUICK = "model:whystop_quick:ratio1h"
# Embeddings have no stop. Of the requests that are no generation, they alone have a model.
_EMBEDDINGS = 'whystop_requests_total{dialect="other", model!="none"}'

Rule = dict[str, object]


@dataclass(frozen=True)
class Recorded:
    """The names of a count, and of its share, in each window."""

    stem: str

    def count(self, window: str) -> str:
        return f"{self.stem}:increase{window}"

    def ratio(self, window: str) -> str:
        return f"{self.stem}:ratio{window}"


_STOPS = Recorded("model_reason:whystop_stop_reasons")
FAILURES = Recorded("side:whystop_failed")


def by_model(name: str) -> Recorded:
    return Recorded(f"model:whystop_{name}")


def stops() -> list[Rule]:
    by_reason = f"{BY_MODEL}, reason, detail"
    return [_record(_STOPS.count(window), sum_by(by_reason, _increase(shares.STOPS, window))) for window in WINDOWS]


def share(name: str, part: Stops, whole: Stops) -> list[Rule]:
    recorded, rules = by_model(name), []
    for window in WINDOWS:
        total = _stops_like(whole, window)
        rules += [
            _record(recorded.count(window), f"{_stops_like(part, window)}\nor 0 * {total}"),
            _record(recorded.ratio(window), f"{recorded.count(window)}\n/ ({total} > 0)"),
        ]
    return rules


def failures() -> list[Rule]:
    rules = []
    for window in WINDOWS:
        errors = _increase(selector(ERRORS, WITH_A_KIND), window)
        too_long = selector(_STOPS.count(window), shares.PROMPT_TOO_LONG)
        calls = sum_by(BY_MODEL, _STOPS.count(window), _increase(_EMBEDDINGS, window))
        rules += [
            _record(FAILURES.count(window), sum_by(f"{BY_MODEL}, side", with_side(f"{errors} or {too_long}"))),
            _record(
                FAILURES.ratio(window),
                f"{FAILURES.count(window)}\n/ ignoring (side) group_left () {block(f'{calls} > 0')}",
            ),
        ]
    return rules


def unanswered() -> Rule:
    """A page waits for this, so it reads the pods' own series: under vmalert, each recorded step is a round late."""
    part, calls = (
        sum_by(BY_MODEL, *(_increase(selector(shares.STOPS, matchers), "2m") for matchers in alternatives))
        for alternatives in (shares.UNANSWERED, shares.ALL)
    )
    of_stops = ratio(f"{part}\nor 0 * {calls}", calls)
    of_embeddings = f"sum without (side) ({FAILURES.ratio('2m')}) > {NEARLY_ALL}"  # less would hide a hang
    return _record(UNANSWERED, f"{of_stops}\nor {of_embeddings}")


def quick() -> Rule:
    """The share of answers that began within a minute, by first output if the model is only streamed."""

    def within_a_minute(histogram: str, matchers: str = "") -> str:
        part = selector(f"{histogram}_bucket", matchers, 'le=~"60|60.0"')  # pushed metrics spell it 60
        whole = selector(f"{histogram}_count", matchers)
        quick_ones, all_of_them = (sum_by(BY_UPSTREAM, _increase(series, "1h")) for series in (part, whole))
        return f"{quick_ones}\n/ ({all_of_them} >= {_ENOUGH_TO_JUDGE})"

    streams = within_a_minute("whystop_first_output_seconds")
    answers = within_a_minute("whystop_duration_seconds", 'outcome="answered", stream="false"')
    return _record(QUICK, f"{answers}\nor {streams}")


def reading() -> list[Rule]:
    unmapped = _increase(selector(shares.STOPS, shares.UNMAPPED), "10m")
    faults = _increase("whystop_reader_faults_total", "10m")
    return [
        _record(UNMAPPED, sum_by(f"{BY_SERVICE}, provider, raw_reason", unmapped)),
        _record(FAULTS, sum_by(f"{BY_SERVICE}, dialect, fault", faults)),
    ]


def _stops_like(alternatives: Stops, window: str) -> str:
    return sum_by(BY_MODEL, *(selector(_STOPS.count(window), matchers) for matchers in alternatives))


def _increase(series: str, window: str) -> str:
    return f"increase({series}[{window}])"


def _record(name: str, expression: str) -> Rule:
    return {"record": name, "expr": expression}
