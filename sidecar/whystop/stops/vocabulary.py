"""The canonical reasons, and what to do about each."""

from enum import StrEnum

import msgspec


class Reason(StrEnum):
    """From most to least severe."""

    ERROR = "error"
    CUT_OFF = "cut_off"
    CANCELLED = "cancelled"
    CONTENT_FILTER = "content_filter"
    REFUSAL = "refusal"
    MALFORMED_CALL = "malformed_call"
    CONTEXT_LIMIT = "context_limit"
    MAX_TOKENS = "max_tokens"
    UNKNOWN = "unknown"
    CONTINUATION = "continuation"
    PAUSE_TURN = "pause_turn"
    TOOL_USE = "tool_use"
    STOP_SEQUENCE = "stop_sequence"
    END_TURN = "end_turn"


SEVERITY = {reason: len(Reason) - position for position, reason in enumerate(Reason)}
ABNORMAL = frozenset(reason for reason in Reason if SEVERITY[reason] >= SEVERITY[Reason.UNKNOWN])


class Stop(msgspec.Struct, frozen=True, gc=False):
    """Why one choice stopped."""

    reason: Reason
    raw_reason: str | None = None
    detail: str | None = None
    advice: str | None = None
    native_reason: str | None = None
    error_type: str | None = None
    stop_sequence: str | None = None


MEANINGS = {
    Reason.ERROR: "The call failed.",
    Reason.CUT_OFF: "The response stopped short.",
    Reason.CANCELLED: "Someone stopped the call on purpose.",
    Reason.CONTENT_FILTER: "The provider's filter withheld output.",
    Reason.REFUSAL: "The model declined.",
    Reason.MALFORMED_CALL: "The model made an unusable tool call.",
    Reason.CONTEXT_LIMIT: "The context window filled.",
    Reason.MAX_TOKENS: "The output limit was hit.",
    Reason.UNKNOWN: "No table says why the call stopped.",
    Reason.CONTINUATION: "The answer was cut, with a token to resume from.",
    Reason.PAUSE_TURN: "A long server-side turn paused.",
    Reason.TOOL_USE: "The model waits for the client's tool results.",
    Reason.STOP_SEQUENCE: "A stop string matched.",
    Reason.END_TURN: "The answer came to its natural end.",
}

_RAISE_LIMIT = "Raise the output limit and call again."
_SHORTEN = "Shorten the conversation, or use a model with a larger window."
_AT_LIMIT = "It used exactly the output limit, so the server may be hiding a truncation. Raise the limit."

# What to do, by reason and detail. The entry with no detail also serves details that have none of their own.
GUIDANCE: dict[tuple[Reason, str | None], str] = {
    (Reason.ERROR, "http"): "Read error_type: retry a transient failure with backoff, and otherwise fix the request.",
    (Reason.ERROR, "in_body"): "The failure came after a success status. Discard any partial answer.",
    (Reason.ERROR, "unreachable"): "No upstream answered. Check its URL, DNS, certificate and proxy, then retry.",
    (Reason.ERROR, "timeout"): "The upstream did not answer in time. Retry, or raise the timeout.",
    (Reason.CUT_OFF, "connection"): "The upstream connection broke. Discard the partial answer and retry.",
    (Reason.CUT_OFF, "timeout"): "The upstream fell silent. Discard the partial answer and retry.",
    (Reason.CUT_OFF, "early_end"): "The stream ended with no stop value, which SDKs let pass. Discard it and retry.",
    (Reason.CANCELLED, "client_waiting"): "The client left before any output. Check its timeout.",
    (Reason.CANCELLED, "client_streaming"): "The client left in mid-answer. If no user did that, check its timeout.",
    (Reason.CANCELLED, "provider"): "The provider reports an interruption. Treat the answer as partial.",
    (Reason.CANCELLED, "shutdown"): "The call outlasted whystop's grace period. Raise --shutdown-grace.",
    (Reason.CONTENT_FILTER, None): "Tell the user that the answer was withheld. A retry is likely to end alike.",
    (Reason.CONTENT_FILTER, "prompt"): "The prompt was blocked before generating. Change it or the safety settings.",
    (Reason.REFUSAL, None): "Show it as a refusal and do not parse it as an answer. Rephrase, or try another model.",
    (Reason.MALFORMED_CALL, None): "Retry. If it recurs, simplify the tool schemas.",
    (Reason.CONTEXT_LIMIT, None): _SHORTEN,
    (Reason.CONTEXT_LIMIT, "prompt"): f"The prompt alone is too long. {_SHORTEN}",
    (Reason.CONTEXT_LIMIT, "in_tool_call"): f"Do not run the unfinished tool call. {_SHORTEN}",
    (Reason.CONTEXT_LIMIT, "no_output"): f"No room was left for an answer. {_SHORTEN}",
    (Reason.MAX_TOKENS, None): "The answer is truncated. Ask the model to continue, or raise the output limit.",
    (Reason.MAX_TOKENS, "in_tool_call"): f"Do not run the unfinished tool call. {_RAISE_LIMIT}",
    (Reason.MAX_TOKENS, "no_output"): f"The budget went before any answer, usually on reasoning. {_RAISE_LIMIT}",
    (Reason.UNKNOWN, None): "The provider gave no real reason. Do not assume that the answer is whole.",
    (Reason.UNKNOWN, "unmapped"): "Look the raw value up in the provider's docs, and map it under [reasons].",
    (Reason.UNKNOWN, "missing"): "The response had no stop value. Do not assume that the answer is whole.",
    (Reason.UNKNOWN, "unreadable"): "The body could not be read. Check that the upstream is the API you mean.",
    (Reason.CONTINUATION, None): "Send the continuation token back to get the rest.",
    (Reason.PAUSE_TURN, None): "Send the response back as it is, and the turn goes on.",
    (Reason.TOOL_USE, None): "Run the tools and send their results.",
    (Reason.TOOL_USE, "bad_arguments"): "The arguments are not valid JSON and may be truncated. Do not run the call.",
    (Reason.TOOL_USE, "at_limit"): _AT_LIMIT,
    (Reason.STOP_SEQUENCE, None): "Nothing, if the stop string was meant to end the answer.",
    (Reason.END_TURN, None): "Nothing.",
    (Reason.END_TURN, "no_output"): "The answer is empty. Handle that case, or call again.",
    (Reason.END_TURN, "at_limit"): _AT_LIMIT,
}


def guidance(reason: Reason, detail: str | None) -> str:
    """A sentence or two on what to do."""
    return GUIDANCE.get((reason, detail)) or GUIDANCE.get((reason, None)) or MEANINGS[reason]
