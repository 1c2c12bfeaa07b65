"""Holds an answer against what was asked, since the stop value is only the provider's opinion."""

from whystop.stops.choice import Choice
from whystop.stops.facts import Facts
from whystop.stops.vocabulary import Detail, Reason

Finding = tuple[Reason, Detail | None]

ANSWERED = (Reason.END_TURN, Reason.STOP_SEQUENCE, Reason.TOOL_USE, Reason.MAX_TOKENS, Reason.CONTEXT_LIMIT)

_LIMITS = (Reason.MAX_TOKENS, Reason.CONTEXT_LIMIT)
_MAY_LOOP = (Reason.MAX_TOKENS, Reason.END_TURN)
_SHORTEST_PROMPT = 2048  # bytes; in a shorter one the ratio of bytes to tokens says little
_MOST_BYTES_A_TOKEN = 12
_USUAL_BYTES_A_TOKEN = 5  # prose has about four, and code fewer
_WINDOW_STEP = 512
_WINDOW_SLACK = 2
_USUAL_WINDOWS = [2**power for power in range(9, 21)]
_SMALLEST_DEFAULT_WINDOW = 2048
_OUTPUT_CAP_STEPS = (1000, 1024)


def examine(reason: Reason, choice: Choice, facts: Facts, *, announced_a_call: bool) -> Finding:
    """For a reason in ANSWERED. The first check that fits decides; docs/reasons.md lists them in this order."""
    at_a_limit = reason in _LIMITS or used_the_whole_limit(facts)
    # What went unread may have held the output, the call or the rest of the JSON.
    read_whole = not (facts.has_gaps or choice.lost_text)
    if read_whole and not at_a_limit and (problem := _missing_call(choice, facts, announced_a_call)):
        return Reason.MALFORMED_CALL, problem
    if _prompt_was_cut(facts):
        return Reason.CONTEXT_LIMIT, Detail.PROMPT_TRUNCATED
    if reason is Reason.MAX_TOKENS and (facts.filled_the_window or _counts_fill_a_window(facts)):
        reason = Reason.CONTEXT_LIMIT
    if reason is Reason.TOOL_USE:
        bad_arguments = read_whole and choice.has_bad_arguments
        return reason, Detail.BAD_ARGUMENTS if bad_arguments else Detail.AT_LIMIT if at_a_limit else None
    if choice.ends_in_client_call and reason in _LIMITS:
        return reason, Detail.IN_TOOL_CALL
    if reason in _MAY_LOOP and _loops(choice, at_a_limit):
        return reason, Detail.REPETITION
    if read_whole and not choice.has_output:
        return reason, Detail.NO_OUTPUT
    if read_whole and reason is not Reason.CONTEXT_LIMIT and _is_broken_json(choice):
        return (Reason.MAX_TOKENS, Detail.IN_JSON) if at_a_limit else (reason, Detail.BAD_JSON)
    return reason, Detail.AT_LIMIT if at_a_limit and reason is Reason.END_TURN else None


def used_the_whole_limit(facts: Facts) -> bool:
    """With several choices, the count does not say whose tokens they were."""
    return len(facts.choices) <= 1 and bool(facts.max_tokens) and facts.all_output_tokens == facts.max_tokens


def _missing_call(choice: Choice, facts: Facts, announced: bool) -> Detail | None:
    if choice.has_client_call:
        return None
    # JSON that was asked for, and given, may quote a marker or look like a call.
    if facts.offers_tools and choice.transcript.holds_a_call() and not _is_whole_json(choice):
        return Detail.IN_TEXT
    if (announced or facts.forces_call) and not choice.has_server_call:
        return Detail.NO_CALL
    return None


def _prompt_was_cut(facts: Facts) -> bool:
    size, tokens = facts.prompt_bytes, facts.input_tokens
    if size is None or not tokens:
        return False
    if facts.window and facts.window - 1 <= tokens <= facts.window:
        return True
    if size < _SHORTEST_PROMPT:
        return False
    # An honest prompt can have such a count by chance, so it must also be too low for the text.
    windows = [facts.window] if facts.window else _USUAL_WINDOWS
    has_the_count_of_a_cut = any(tokens in (full, full - 1, full // 2 + 2, full // 2 + 3) for full in windows)
    return size > tokens * (_USUAL_BYTES_A_TOKEN if has_the_count_of_a_cut else _MOST_BYTES_A_TOKEN)


def _counts_fill_a_window(facts: Facts) -> bool:
    prompt, output, limit = facts.all_input_tokens, facts.all_output_tokens, facts.max_tokens
    # A round count of output tokens is a cap of the provider's own.
    if not (prompt and output and all(output % step for step in _OUTPUT_CAP_STEPS)) or len(facts.choices) > 1:
        return False
    total = prompt + output
    if limit:
        return output < 0.9 * limit and (total + _WINDOW_SLACK) % _WINDOW_STEP <= 2 * _WINDOW_SLACK
    # With no limit asked for, a default one may have been hit, so only a likely size of window counts.
    windows = [facts.window] if facts.window else [size for size in _USUAL_WINDOWS if size >= _SMALLEST_DEFAULT_WINDOW]
    return facts.has_request and any(abs(total - window) <= _WINDOW_SLACK for window in windows)


def _loops(choice: Choice, at_a_limit: bool) -> bool:
    passage = choice.transcript.answer or choice.transcript.thought
    unit = passage.repeated_unit() if passage else None
    if unit is None:
        return False
    # An answer that ended by itself may close with a long rule, blank lines, a run of numbers or equal rows.
    is_layout = not any(map(str.isalpha, unit)) or ("|" in unit and "\n" in unit)
    return at_a_limit or not is_layout


def _is_broken_json(choice: Choice) -> bool:
    answer = choice.transcript.answer
    return answer is not None and not choice.has_client_call and answer.is_broken_json()


def _is_whole_json(choice: Choice) -> bool:
    answer = choice.transcript.answer
    return answer is not None and answer.json is not None and not answer.is_broken_json()
