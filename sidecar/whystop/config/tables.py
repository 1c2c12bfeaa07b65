"""A user's additions to the tables of stop values, errors and call markers."""

from collections.abc import Iterable, Mapping

import msgspec

from whystop.config.errors import UserError, require_one_of
from whystop.dialects.registry import DIALECTS, OTHER
from whystop.stops.markup import LONGEST_MARKER
from whystop.stops.signatures import Outcome
from whystop.stops.table import Table, as_words
from whystop.stops.vocabulary import ErrorKind, Reason

_OUTCOMES: dict[str, Outcome] = {
    str(outcome): outcome
    for outcome in (Reason.CONTEXT_LIMIT, Reason.CONTENT_FILTER, Reason.MALFORMED_CALL, *ErrorKind)
}


class ErrorOptions(msgspec.Struct, forbid_unknown_fields=True, frozen=True):
    codes: dict[str, str] = {}
    phrases: dict[str, str] = {}


def tables_from(
    reasons: Mapping[str, str | Mapping[str, str]], errors: ErrorOptions, markers: Iterable[str]
) -> dict[str, Table]:
    """A table for each dialect."""
    codes, phrases = _outcomes(errors.codes, "errors.codes"), _outcomes(errors.phrases, "errors.phrases")
    for marker in markers:
        if not marker.strip("`~ \n") or len(marker.encode()) > LONGEST_MARKER:
            raise UserError(f"call_markers: each must be visible text of at most {LONGEST_MARKER} bytes")
    shared = _reasons({value: reason for value, reason in reasons.items() if isinstance(reason, str)})
    tables = dict.fromkeys(DIALECTS, Table(shared, codes, phrases, markers))
    for dialect, overrides in reasons.items():
        if not isinstance(overrides, str):
            require_one_of(dialect, DIALECTS, "reasons: unknown dialect")
            tables[dialect] = Table(shared | _reasons(overrides), codes, phrases, markers)
    tables[OTHER.name] = tables["openai_chat"]  # a saved error of no particular dialect is in that shape, or close
    return tables


def _reasons(overrides: Mapping[str, str]) -> dict[str, Reason]:
    for value, reason in overrides.items():
        require_one_of(reason, map(str, Reason), f"reasons: '{value}' is mapped to the unknown reason")
    return {value.lower(): Reason(reason) for value, reason in overrides.items()}


def _outcomes(given: Mapping[str, str], place: str) -> dict[str, Outcome]:
    for text, outcome in given.items():
        if not as_words(text):
            raise UserError(f"{place}: a blank key would match every error")
        require_one_of(outcome, _OUTCOMES, f"{place}: '{text}' is mapped to the unknown kind")
    return {text: _OUTCOMES[outcome] for text, outcome in given.items()}
