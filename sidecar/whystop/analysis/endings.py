"""The endings of many calls for a person: a row for each reason, and what to do about the abnormal ones."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from textwrap import fill

from whystop.analysis.tally import MORE_VALUES, Ending, Tally
from whystop.analysis.wording import share, stop_name
from whystop.stops.guidance import MEANINGS, guidance
from whystop.stops.vocabulary import SEVERITY, Stop, severity_of
from whystop.telemetry.terminal import fit, paint

REASON_HEADING = ("  reason", "count", " share", "raw value")

_MAX_RAW_VALUES = 3  # shown in one row
_REASON_WIDTH = 14
_RAW_WIDTH = 32
_TEXT_WIDTH = 100


def reason_rows(tally: Tally, *, colour: bool) -> list[tuple[str, str, str, str]]:
    """From most to least severe, under REASON_HEADING."""
    alike = defaultdict[Stop, list[Ending]](list)
    for ending in tally.endings():
        alike[Stop(ending.stop.reason, None, ending.stop.detail)].append(ending)
    rows = []
    for stop in sorted(alike, key=severity_of, reverse=True):
        label = f"{'!' if stop.abnormal else ' '} {stop_name(stop, colour=False):<{_REASON_WIDTH}}"
        count = sum(ending.choices for ending in alike[stop])
        label = paint(label, stop) if colour else label
        rows.append((label, f"{count:,}", share(count, tally.choices), _raw_values(alike[stop])))
    return rows


def remedies(endings: Iterable[Ending]) -> list[tuple[Stop, str, int]]:
    """Each abnormal stop with its guidance and its count, the most severe first."""
    abnormal = [ending for ending in endings if ending.stop.abnormal]
    unstreamed = {ending.stop for ending in abnormal if not ending.stream}
    advised = Counter[tuple[Stop, str]]()
    for stop, _, _, choices in abnormal:
        named = Stop(stop.reason, None, stop.detail, error_kind=stop.error_kind)
        advised[named, _guidance(stop, stream=stop not in unstreamed)] += choices
    rows = [(stop, text, count) for (stop, text), count in advised.most_common()]
    return sorted(rows, key=lambda row: -SEVERITY[row[0].reason])


def remedies_text(endings: Iterable[Ending], *, colour: bool) -> str:
    return "\n".join(
        f"{stop_name(stop, colour=colour)} ({count:,})\n{paragraph(text, indent='  ')}"
        for stop, text, count in remedies(endings)
    )


def paragraph(text: str, indent: str = "") -> str:
    return fill(text, _TEXT_WIDTH, initial_indent=indent, subsequent_indent=indent)


def _guidance(stop: Stop, *, stream: bool) -> str:
    try:
        return guidance(stop, stream=stream)
    except KeyError:  # a log can hold a reason and a detail that only another release pairs
        return MEANINGS[stop.reason]


def _raw_values(endings: list[Ending]) -> str:
    values = list(dict.fromkeys(ending.raw for ending in endings if ending.raw))
    if len(values) > _MAX_RAW_VALUES:
        values[_MAX_RAW_VALUES:] = [MORE_VALUES]
    return ", ".join(fit(value, _RAW_WIDTH).rstrip() for value in values)
