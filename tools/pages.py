"""Rewrites the generated tables in docs/reasons.md from the code: python -m tools.pages"""

import re
from collections.abc import Iterable, Mapping
from pathlib import Path

from whystop.stops import signatures
from whystop.stops.guidance import ERROR_REMEDIES, MEANINGS, REMEDIES
from whystop.stops.markup import BARE_CALLS, CALL_MARKERS, THOUGHT_TAGS
from whystop.stops.signatures import Outcome, Signature
from whystop.stops.table import STOP_VALUES
from whystop.stops.vocabulary import ErrorKind, Reason

PAGE = Path(__file__).parents[1] / "docs" / "reasons.md"
_GENERATED = re.compile(r"(<!-- generated: (\w+) -->\n).*?(<!-- end -->)", re.DOTALL)


def _table(header: tuple[str, ...], rows: Iterable[tuple[str, ...]]) -> str:
    return "".join(f"| {' | '.join(row)} |\n" for row in (header, ("---",) * len(header), *rows))


def _code(*texts: object) -> str:
    spans = (f"`` {text} ``" if "`" in str(text) else f"`{text}`" for text in texts if text)
    return ", ".join(spans).replace("|", r"\|").replace("\n", " ")


def _grouped(header: tuple[str, str], outcomes: Mapping[str, Outcome]) -> str:
    listed = {each: sorted(key for key in outcomes if outcomes[key] is each) for each in (*Reason, *ErrorKind)}
    return _table(header, ((_code(outcome), _code(*keys)) for outcome, keys in listed.items() if keys))


def _phrases(listed: Iterable[Signature]) -> str:
    rows = ((_code(each.outcome), _code(*each.phrases), _code(*each.unless)) for each in listed)
    return _table(("Gives", "Phrases", "Unless the status gives"), rows)


def _tables() -> dict[str, str]:
    guidance = ((_code(reason), _code(detail), _code(to.advice), to.text) for (reason, detail), to in REMEDIES.items())
    kinds = ((_code(kind), _code(to.advice), to.text) for kind, to in ERROR_REMEDIES.items())
    markers = [(marker.models, _code(marker.example)) for marker in CALL_MARKERS]
    markers += [(f"{call.models}, as the whole answer", _code(call.example)) for call in BARE_CALLS]
    return {
        "reasons": _table(("Reason", "Meaning"), ((_code(reason), MEANINGS[reason]) for reason in Reason)),
        "guidance": _table(("Reason", "Detail", "Advice", "What to do"), guidance),
        "stop_values": _grouped(("Reason", "Raw values"), STOP_VALUES),
        "markers": _table(("Models", "Example"), markers),
        "thought_tags": _code(*THOUGHT_TAGS) + "\n",
        "kinds": _table(("Kind", "Advice", "What to do"), kinds),
        "codes": _grouped(("Gives", "Codes"), signatures.CODES),
        "phrases": _phrases((*signatures.SIGNATURES, *signatures.VAGUE_SIGNATURES)),
        "status_words": _phrases(signatures.STATUS_WORDS),
        "statuses": _grouped(("Gives", "Statuses"), {str(code): kind for code, kind in signatures.STATUSES.items()}),
    }


def with_current_tables(page: str) -> str:
    tables = _tables()
    return _GENERATED.sub(lambda found: found[1] + tables[found[2]] + found[3], page)


if __name__ == "__main__":
    PAGE.write_text(with_current_tables(PAGE.read_text(encoding="utf-8")), encoding="utf-8")
