"""Judges each choice by itself. The first rule that fits decides; docs/reasons.md gives them in words."""

import re

from whystop.stops.facts import MAX_VALUE_LENGTH, Choice, Ending, Facts, Failure, is_code
from whystop.stops.table import Table
from whystop.stops.vocabulary import SEVERITY, Reason, Stop
from whystop.text import clip

_Verdict = tuple[Reason, str | None, str | None]  # reason, raw value, detail

_MAX_STOP_STRING = 64
_LIMITS = (Reason.MAX_TOKENS, Reason.CONTEXT_LIMIT)
_DETAIL_OF_A_VALUE = {Reason.ERROR: "in_body", Reason.CANCELLED: "provider", Reason.CUT_OFF: "early_end"}
_ADVICE = {
    Reason.CUT_OFF: "retry",
    Reason.MALFORMED_CALL: "retry",
    Reason.CONTEXT_LIMIT: "shorten",
    Reason.MAX_TOKENS: "continue",
    Reason.CONTINUATION: "resume",
    Reason.PAUSE_TURN: "resend",
}
_TRANSIENT_STATUSES = {408, 409, 425, 429, *range(500, 600)} - {501, 505}
_TRANSIENT_NAME = re.compile(
    r"overloaded|rate_?limit|throttl|unavailable|time_?out|deadline_exceeded|internal|server_?error|^api_error"
    r"|resource_exhausted|system_resource|network_error|abort|modelstreamerror|notready|connection_limit",
    re.IGNORECASE,
)
_LASTING_NAME = re.compile(r"insufficient_quota|billing", re.IGNORECASE)  # sent as 429, but waiting does not help


def judge(facts: Facts, ending: Ending, table: Table) -> tuple[Stop, ...]:
    """One stop for each choice, in index order; none if the exchange was not a generation."""
    if not _is_generation(facts):
        return ()
    choices = [choice for _, choice in sorted(facts.choices.items())] or [Choice()]
    if facts.streamed and not facts.closed and len(choices) < (facts.choices_asked or 1):
        # A choice that never began must not hide behind those that finished.
        choices += [Choice()] * all(choice.values for choice in choices)
    output_tokens = facts.all_output_tokens
    at_limit = len(choices) == 1 and bool(output_tokens) and output_tokens == facts.max_tokens
    return tuple([_stop_of(choice, facts, ending, table, at_limit) for choice in choices])


def _is_generation(facts: Facts) -> bool:
    if facts.status is None or facts.status >= 400:
        return True
    unfinished_job = facts.unfinished and (facts.background or not facts.streamed)
    return facts.status < 300 and (facts.failure is not None or (facts.is_generation and not unfinished_job))


def _stop_of(choice: Choice, facts: Facts, ending: Ending, table: Table, at_limit: bool) -> Stop:
    raw = _standing_value(choice.values, table)
    failure = choice.failure or facts.failure
    if facts.status is None and ending in (Ending.BROKEN, Ending.STALLED):
        detail = "timeout" if ending is Ending.STALLED else "unreachable"
        return Stop(Reason.ERROR, None, detail, "retry", error_type=failure.names[0] if failure else detail)
    if failure or (facts.status or 0) >= 400:
        return _failed(failure or Failure(), facts.status or 0, raw, choice, table)

    reason, raw, found_detail = _decide(raw, choice, facts, ending, table)
    if reason is Reason.END_TURN or found_detail == "missing":
        reason, found_detail = _refine(choice) or (reason, found_detail)
    found_detail = found_detail or _detail_from_content(reason, choice, facts, at_limit)

    advice = "raise_limit" if reason is Reason.MAX_TOKENS and found_detail else _ADVICE.get(reason)
    error_type = None
    if reason is Reason.ERROR:
        error_type = choice.native_value or raw
        advice = "retry" if _TRANSIENT_NAME.search(f"{raw} {error_type}") else None
    matched = choice.stop_string if reason is Reason.STOP_SEQUENCE else None
    stop_sequence = clip(matched, _MAX_STOP_STRING) if matched else None
    return Stop(reason, raw, found_detail, advice, choice.native_value, error_type, stop_sequence)


def _failed(failure: Failure, status: int, raw: str | None, choice: Choice, table: Table) -> Stop:
    over_http = status >= 400
    # After a success status, the one that the error carries says more.
    status = status if over_http else failure.status or status
    error_type = failure.names[0] if failure.names else str(status)
    reason, detail = Reason.ERROR, None
    raw = raw if raw and is_code(raw) else None  # a `status` in an error body may be its message
    if listed := table.error_codes.get(error_type.lower()):
        reason, raw = listed, error_type
        if over_http and reason in (Reason.CONTENT_FILTER, Reason.CONTEXT_LIMIT):
            detail = "prompt"
    advice = _ADVICE.get(reason)
    if reason is Reason.ERROR:
        detail = "http" if over_http else "in_body"
        names = " ".join(failure.names)
        transient = status in _TRANSIENT_STATUSES or (status < 400 and _TRANSIENT_NAME.search(names))
        advice = "retry" if transient and not _LASTING_NAME.search(names) else None
    return Stop(reason, raw, detail, advice, choice.native_value, error_type)


def _decide(raw: str | None, choice: Choice, facts: Facts, ending: Ending, table: Table) -> _Verdict:
    if ending in (Ending.BROKEN, Ending.STALLED) and not (facts.closed and facts.streamed):
        return Reason.CUT_OFF, raw, "connection" if ending is Ending.BROKEN else "timeout"
    if facts.block_reason:
        reason = table.blocks.get(facts.block_reason.lower(), Reason.CONTENT_FILTER)
        detail = "prompt" if reason is Reason.CONTENT_FILTER else None
        return reason, clip(facts.block_reason, MAX_VALUE_LENGTH), detail
    if facts.guardrail:
        return table.blocks.get("guardrail_intervened", Reason.CONTENT_FILTER), raw, None
    if verdict := _look_up(raw, choice, table):
        return verdict
    if ending is Ending.SHUTDOWN:
        return Reason.CANCELLED, None, "shutdown"
    if facts.blind:
        return Reason.UNKNOWN, None, "unreadable"
    # Several SDKs hang up at the closing marker, which cancels nothing.
    if ending is Ending.CLIENT_LEFT and not facts.closed:
        begun = any(each.first_output_at for each in facts.choices.values())
        return Reason.CANCELLED, None, "client_streaming" if begun else "client_waiting"
    if facts.streamed and not facts.closed:
        return Reason.CUT_OFF, None, "early_end"
    if facts.skipped or not facts.has_document:
        return Reason.UNKNOWN, None, "unreadable"
    reason = table.stop_values.get("", Reason.UNKNOWN)
    return reason, None, "missing" if reason is Reason.UNKNOWN else _DETAIL_OF_A_VALUE.get(reason)


def _look_up(raw: str | None, choice: Choice, table: Table) -> _Verdict | None:
    value = raw or choice.implied_value
    listed = table.stop_values.get(value.lower()) if value else None
    native = table.stop_values.get(choice.native_value.lower()) if choice.native_value else None
    if native and (not value or SEVERITY[native] > SEVERITY[listed or Reason.UNKNOWN]):
        listed = native
    if listed:
        return listed, raw, _DETAIL_OF_A_VALUE.get(listed)
    return (Reason.UNKNOWN, raw, "unmapped") if value else None


def _standing_value(values: tuple[str, ...], table: Table) -> str | None:
    if len(values) < 2:
        return values[0] if values else None

    def weight(value: str) -> tuple[bool, int]:
        value = value.lower()
        return not value.endswith("unspecified"), SEVERITY[table.stop_values.get(value, Reason.UNKNOWN)]

    return max(values, key=weight)


def _refine(choice: Choice) -> tuple[Reason, None] | None:
    if choice.refused:
        return Reason.REFUSAL, None
    if choice.has_client_call:
        return Reason.TOOL_USE, None
    if choice.stop_string:
        return Reason.STOP_SEQUENCE, None
    return None


def _detail_from_content(reason: Reason, choice: Choice, facts: Facts, at_limit: bool) -> str | None:
    # An event that was skipped may have held the output, or a part of the arguments.
    empty = not choice.has_output and not facts.skipped
    if reason is Reason.END_TURN:
        return "no_output" if empty else "at_limit" if at_limit else None
    if reason is Reason.TOOL_USE:
        bad_arguments = not facts.skipped and choice.has_bad_arguments()
        return "bad_arguments" if bad_arguments else "at_limit" if at_limit else None
    if reason in _LIMITS:
        return "in_tool_call" if choice.ends_in_client_call else "no_output" if empty else None
    return None
