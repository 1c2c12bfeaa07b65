"""Judges each choice by itself. The first rule that fits decides; docs/reasons.md gives them in words."""

from whystop.stops import answers
from whystop.stops.answers import Finding
from whystop.stops.choice import Choice
from whystop.stops.codes import may_hold_a_key
from whystop.stops.errors import diagnose
from whystop.stops.facts import Ending, Facts
from whystop.stops.failure import Failure
from whystop.stops.guidance import REMEDIES
from whystop.stops.table import BUILT_IN, Table
from whystop.stops.vocabulary import SEVERITY, Advice, Detail, ErrorKind, Reason, Stop
from whystop.text import clip

_MAX_STOP_STRING = 64
_OWN_TROUBLE = "descriptors"  # the cause that the proxy gives when it could open no connection at all
_DETAIL_OF_A_VALUE = {Reason.ERROR: Detail.IN_BODY, Reason.CANCELLED: Detail.PROVIDER, Reason.CUT_OFF: Detail.EARLY_END}
_UNREADABLE: Finding = Reason.UNKNOWN, Detail.UNREADABLE


def judge(facts: Facts, ending: Ending, table: Table) -> tuple[Stop, ...]:
    """One stop for each choice, in index order; none if the exchange was not a generation.

    Also notes in `facts.fault` if a stop value could not be read or a check had to be skipped.
    """
    if not _is_generation(facts):
        return ()
    stops = []
    for choice in _choices_to_judge(facts):
        choice.finish()
        stops.append(_stop_of(choice, facts, ending, table))
        if choice.has_odd_value:
            facts.lose_field()
        if choice.went_unchecked:
            facts.skip_check()
    return tuple(stops)


def _is_generation(facts: Facts) -> bool:
    if not facts.answered or facts.has_error_status:
        return True
    if facts.status is not None and facts.status >= 300:
        return False
    unfinished_job = facts.unfinished and (facts.background or not facts.streamed)
    return facts.failure is not None or (facts.is_generation and not unfinished_job)


def _choices_to_judge(facts: Facts) -> list[Choice]:
    choices = [facts.choices[index] for index in sorted(facts.choices)]
    some_never_began = facts.streamed and not facts.closed and len(choices) < (facts.choices_asked or 1)
    # A choice that never began must not hide behind those that finished.
    if not choices or (some_never_began and all(choice.values for choice in choices)):
        choices.append(facts.new_choice())
    return choices


def _stop_of(choice: Choice, facts: Facts, ending: Ending, table: Table) -> Stop:
    if not facts.answered and ending in (Ending.BROKEN, Ending.STALLED):
        return _unanswered(facts.failure, ending)
    value = _standing_value(choice.values, table)
    raw, native = table.recordable(value), table.recordable(choice.native_value)
    failure = choice.failure or facts.failure
    if failure or facts.has_error_status:
        return _failed(failure or Failure(), facts, raw, native, table)

    finding = _cut(facts, ending)
    if finding is None and (finding := _blocked(facts, table)) and facts.block_reason:
        raw = table.recordable(facts.block_reason)
    reason, detail = finding or _by_value(value, choice, table) or _without_a_value(facts, ending, table)
    if reason is Reason.ERROR:
        return _failed_by_value(raw, native, table)
    if reason is Reason.END_TURN or detail is Detail.MISSING:
        reason, detail = _by_content(choice) or (reason, detail)
    stop_string = _stop_string(choice) if reason is Reason.STOP_SEQUENCE else None
    if reason in answers.ANSWERED and finding is None:
        # A user who files another known value under tool_use does not expect a call to come with it.
        announced = reason is Reason.TOOL_USE and BUILT_IN.reason_for(value or "") in (None, Reason.TOOL_USE)
        reason, detail = answers.examine(reason, choice, facts, announced_a_call=announced)
    advice = REMEDIES[reason, detail].advice
    if detail is Detail.NO_OUTPUT and advice is Advice.RETRY and answers.used_the_whole_limit(facts):
        advice = Advice.RAISE_LIMIT  # the server hides the limit, and a retry would hit it again
    return Stop(reason, raw, detail, advice, native, None, stop_string)


def _unanswered(failure: Failure | None, ending: Ending) -> Stop:
    """The failure is the proxy's own account of why no upstream answered."""
    timed_out = ending is Ending.STALLED
    detail, kind = (Detail.TIMEOUT, ErrorKind.TIMEOUT) if timed_out else (Detail.UNREACHABLE, ErrorKind.NETWORK)
    cause = failure.names[0] if failure and failure.names else detail.value
    kind = ErrorKind.SIDECAR if cause == _OWN_TROUBLE else kind
    return Stop(Reason.ERROR, None, detail, Advice.RETRY, error_type=cause, error_kind=kind)


def _failed(failure: Failure, facts: Facts, raw: str | None, native: str | None, table: Table) -> Stop:
    error_status = facts.status if facts.has_error_status else failure.status
    # A saved body may not show its status. If it holds nothing but the error, it came with an error status.
    holds_only_the_error = not (facts.streamed or facts.response_id or raw)
    over_http = holds_only_the_error if facts.status is None else facts.has_error_status
    status = error_status or facts.status
    error_type = next(filter(table.recordable, failure.names), None) or (str(status) if status else None)
    outcome, advice, code, blames_the_output = diagnose(failure, error_status, table)
    if facts.should_retry or (facts.should_retry is False and advice is Advice.RETRY):
        advice = Advice.RETRY if facts.should_retry else None
    if isinstance(outcome, Reason) and outcome is not Reason.ERROR:
        about_the_prompt = outcome in (Reason.CONTENT_FILTER, Reason.CONTEXT_LIMIT) and not blames_the_output
        detail = Detail.PROMPT if over_http and about_the_prompt else _DETAIL_OF_A_VALUE.get(outcome)
        return Stop(outcome, code or raw, detail, advice, native, error_type)
    kind = outcome if isinstance(outcome, ErrorKind) else ErrorKind.OTHER
    detail = Detail.HTTP if over_http else Detail.IN_BODY
    return Stop(Reason.ERROR, raw, detail, advice, native, error_type, error_kind=kind)


def _failed_by_value(raw: str | None, native: str | None, table: Table) -> Stop:
    names = tuple(filter(None, (native, raw)))
    outcome, advice, _, _ = diagnose(Failure(names), None, table)
    if not isinstance(outcome, ErrorKind):
        outcome, advice = ErrorKind.OTHER, None
    return Stop(Reason.ERROR, raw, Detail.IN_BODY, advice, native, native or raw, error_kind=outcome)


def _cut(facts: Facts, ending: Ending) -> Finding | None:
    if facts.closed and facts.streamed:
        return None
    if ending is Ending.COMPLETE:
        return (Reason.CUT_OFF, Detail.EARLY_END) if facts.ends_inside_an_event else None
    if ending is Ending.BROKEN:
        return Reason.CUT_OFF, Detail.CONNECTION
    return (Reason.CUT_OFF, Detail.TIMEOUT) if ending is Ending.STALLED else None


def _blocked(facts: Facts, table: Table) -> Finding | None:
    if not (facts.block_reason or facts.guardrail):
        return None
    reason = table.blocks.get((facts.block_reason or "guardrail_intervened").lower(), Reason.CONTENT_FILTER)
    about_the_prompt = facts.block_reason and reason is Reason.CONTENT_FILTER
    return reason, Detail.PROMPT if about_the_prompt else _DETAIL_OF_A_VALUE.get(reason)


def _by_value(value: str | None, choice: Choice, table: Table) -> Finding | None:
    findings = []
    if value := value or choice.implied_value:
        findings.append(_look_up(value, table))
    # A router's own word stands, unless the provider's is listed and worse, or is no code at all.
    if choice.native_value and (native := _look_up(choice.native_value, table))[1] is not Detail.UNMAPPED:
        findings.append(native)
    if choice.has_odd_value:
        findings.append(_UNREADABLE)
    if len(findings) < 2:
        return findings[0] if findings else None
    return max(findings, key=lambda finding: SEVERITY[finding[0]])


def _look_up(value: str, table: Table) -> Finding:
    if not table.recordable(value):
        return _UNREADABLE
    reason = table.reason_for(value)
    return (reason, _DETAIL_OF_A_VALUE.get(reason)) if reason else (Reason.UNKNOWN, Detail.UNMAPPED)


def _without_a_value(facts: Facts, ending: Ending, table: Table) -> Finding:
    if ending is Ending.SHUTDOWN:
        return Reason.CANCELLED, Detail.SHUTDOWN
    if facts.missed_the_end:
        return _UNREADABLE
    # Several SDKs hang up at the closing marker, which cancels nothing.
    if ending is Ending.CLIENT_LEFT and not facts.closed:
        return Reason.CANCELLED, Detail.CLIENT_STREAMING if facts.has_begun else Detail.CLIENT_WAITING
    if facts.streamed and not facts.closed:
        return Reason.CUT_OFF, Detail.EARLY_END
    if facts.has_gaps or not facts.has_document:
        return _UNREADABLE
    reason = table.stop_values.get("", Reason.UNKNOWN)
    return reason, Detail.MISSING if reason is Reason.UNKNOWN else _DETAIL_OF_A_VALUE.get(reason)


def _standing_value(values: tuple[str, ...], table: Table) -> str | None:
    if len(values) < 2:
        return values[0] if values else None

    def weight(value: str) -> tuple[bool, int]:
        return not value.lower().endswith("unspecified"), SEVERITY[_look_up(value, table)[0]]

    return max(values, key=weight)


def _by_content(choice: Choice) -> Finding | None:
    if choice.refused:
        return Reason.REFUSAL, None
    if choice.has_client_call:
        return Reason.TOOL_USE, None
    if choice.stop_string:
        return Reason.STOP_SEQUENCE, None
    return None


def _stop_string(choice: Choice) -> str | None:
    matched = choice.stop_string
    return clip(matched, _MAX_STOP_STRING) if matched and not may_hold_a_key(matched) else None
