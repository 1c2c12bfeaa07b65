"""What an error comes to: first by its codes, then by its wording, and last by its status."""

import re
from collections.abc import Iterable
from functools import cache, lru_cache
from typing import NamedTuple

from whystop.stops.failure import Failure
from whystop.stops.guidance import ERROR_REMEDIES, REMEDIES
from whystop.stops.signatures import SIGNATURES, STATUS_WORDS, STATUSES, THROTTLE, VAGUE_SIGNATURES, Outcome, Signature
from whystop.stops.table import Table, as_words
from whystop.stops.vocabulary import Advice, ErrorKind, Reason

_GAP = ".{0,80}?"
_CAMEL_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])")
_ECHO = re.compile(r"\b(?:input: |input value=|raw=|failed generation)")  # from here on it quotes the call
_LIMIT_AND_REQUESTED = re.compile(r"too large.{0,200}?limit:? ([\d,]{1,15})\W+requested:? ([\d,]{1,15})")
_ABOUT_THE_OUTPUT = re.compile(r"\boutput|\bgenerat(?:ed|ion)|^1027$")
_RETRIED_STATUSES = (409, 425)  # as the SDKs do


class Diagnosis(NamedTuple):
    outcome: Outcome
    advice: Advice | None
    code: str | None = None  # the listed code that decided
    blames_the_output: bool = False  # a filter stopped the answer, and not the prompt


def diagnose(failure: Failure, status: int | None, table: Table) -> Diagnosis:
    """`status` is an error status, if there is one."""
    message = _ECHO.split(as_words(failure.message), maxsplit=1)[0]
    codes = (*failure.hints, *failure.names)
    code = next((code for code in codes if code.lower() in table.error_codes), None)
    own = next((outcome for phrase, outcome in table.own_phrases.items() if phrase in message), None)
    if own and not (code and code.lower() in table.own_codes):
        outcome, code = own, None
    elif code:
        outcome = table.error_codes[code.lower()]
    elif _exceeds_the_allowance(message):
        return Diagnosis(ErrorKind.QUOTA, Advice.SHORTEN)
    else:
        outcome = _by_wording(message, _spelt_out(codes), status) or _by_status(status)
    if isinstance(outcome, Reason):
        about_output = any(map(_ABOUT_THE_OUTPUT.search, (message, *_spelt_out(codes))))
        return Diagnosis(outcome, _advice_for(outcome), code, about_output and outcome is Reason.CONTENT_FILTER)
    retried = outcome is ErrorKind.REQUEST and status in _RETRIED_STATUSES
    return Diagnosis(outcome, Advice.RETRY if retried else ERROR_REMEDIES[outcome].advice, code)


def _advice_for(reason: Reason) -> Advice | None:
    return next(remedy.advice for (listed, _), remedy in REMEDIES.items() if listed is reason)


def _exceeds_the_allowance(message: str) -> bool:
    """Waiting does not help a request that is larger than all that a minute allows."""
    found = _LIMIT_AND_REQUESTED.search(message)
    if found is None:
        return False
    limit, requested = (int("0" + number.replace(",", "")) for number in found.groups())
    return requested > limit


@lru_cache(maxsize=256)
def _spelt_out(codes: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(as_words(_CAMEL_HUMP.sub(" ", code)) for code in codes)


def _by_wording(message: str, codes: tuple[str, ...], status: int | None) -> Outcome | None:
    weak = VAGUE_SIGNATURES if status else (*VAGUE_SIGNATURES, *STATUS_WORDS)
    by_status = _by_status(status) if status else _in_place_of_a_status(message, codes)
    return (
        _first_fit(SIGNATURES, (message,), by_status)
        or _first_fit(SIGNATURES, codes, by_status)
        or _first_fit(weak, codes, by_status)
        or _first_fit(weak, (message,), by_status)
    )


def _in_place_of_a_status(message: str, codes: tuple[str, ...]) -> ErrorKind:
    if any(re.search(THROTTLE, text) for text in (message, *codes)):
        return ErrorKind.RATE_LIMIT
    by_code = _first_fit(STATUS_WORDS, codes, ErrorKind.OTHER)
    return ErrorKind.SERVER if by_code is ErrorKind.SERVER else ErrorKind.OTHER


def _first_fit(signatures: Iterable[Signature], texts: tuple[str, ...], by_status: ErrorKind) -> Outcome | None:
    for signature in signatures:
        if by_status not in signature.unless and any(map(_pattern_of(signature).search, texts)):
            return signature.outcome
    return None


@cache
def _pattern_of(signature: Signature) -> re.Pattern[str]:
    """Compiled at the first error, which spares start-up."""
    return re.compile("|".join(signature.phrases).replace("…", _GAP))


def _by_status(status: int | None) -> ErrorKind:
    if status is None:
        return ErrorKind.OTHER
    return STATUSES.get(status) or (ErrorKind.REQUEST if status < 500 else ErrorKind.SERVER)
