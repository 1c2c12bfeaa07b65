"""What each stop means and what to do about it: in a word for code, and in sentences for people."""

from typing import NamedTuple

from whystop.stops.vocabulary import Advice, Detail, ErrorKind, Reason, Stop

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
    Reason.END_TURN: "The model ended its answer.",
}


class Remedy(NamedTuple):
    advice: Advice | None
    text: str


def _no_advice(text: str) -> Remedy:
    return Remedy(None, text)


def _retry(text: str) -> Remedy:
    return Remedy(Advice.RETRY, text)


def _shorten(problem: str) -> Remedy:
    return Remedy(Advice.SHORTEN, f"{problem} Shorten the conversation, or use a model with a larger window.")


def _raise_limit(problem: str) -> Remedy:
    return Remedy(Advice.RAISE_LIMIT, f"{problem} Raise the output limit and call again.")


_AT_LIMIT = _raise_limit("It used exactly the output limit, so the server may be hiding a truncation.")
_LOOPED = _retry("The model repeated itself, so a higher limit will not help. Retry, or change the sampling settings.")
_UNFINISHED_CALL = "Do not run the unfinished tool call."

# Every pair of a reason and a detail that the rules can give. An error's kind, where known, says more than its row.
REMEDIES: dict[tuple[Reason, Detail | None], Remedy] = {
    (Reason.ERROR, Detail.HTTP): _no_advice("The provider answered with an error status."),
    (Reason.ERROR, Detail.IN_BODY): _no_advice("The failure came after a success status. Discard any partial answer."),
    (Reason.ERROR, Detail.UNREACHABLE): _retry("No upstream answered."),
    (Reason.ERROR, Detail.TIMEOUT): _retry("The upstream did not answer in time."),
    (Reason.CUT_OFF, Detail.CONNECTION): _retry("The upstream connection broke. Discard the partial answer and retry."),
    (Reason.CUT_OFF, Detail.TIMEOUT): _retry("The upstream fell silent. Discard the partial answer and retry."),
    (Reason.CUT_OFF, Detail.EARLY_END): _retry("The stream ended early, which SDKs let pass. Discard it and retry."),
    (Reason.CANCELLED, Detail.CLIENT_WAITING): _no_advice(
        "The client left before any output. If it had waited long, the provider stalled. If not, check its timeout."
    ),
    (Reason.CANCELLED, Detail.CLIENT_STREAMING): _no_advice(
        "The client left in mid-answer. A long silence_seconds points to a stall, and a short one to a user's choice."
    ),
    (Reason.CANCELLED, Detail.PROVIDER): _no_advice(
        "The provider reports an interruption. Treat the answer as partial."
    ),
    (Reason.CANCELLED, Detail.SHUTDOWN): _no_advice(
        "The call outlasted whystop's grace period. Raise --shutdown-grace."
    ),
    (Reason.CONTENT_FILTER, None): _no_advice(
        "Tell the user that the answer was withheld. A retry is likely to end alike."
    ),
    (Reason.CONTENT_FILTER, Detail.PROMPT): _no_advice(
        "The prompt was blocked before generating. Change it or the safety settings."
    ),
    (Reason.REFUSAL, None): _no_advice(
        "Show it as a refusal and do not parse it as an answer. Rephrase, or try another model."
    ),
    (Reason.MALFORMED_CALL, None): _retry("Retry. If it recurs, simplify the tool schemas."),
    (Reason.MALFORMED_CALL, Detail.IN_TEXT): _retry(
        "The model wrote a tool call as text, so no tool ran. Retry. If it recurs, check the server's tool parser."
    ),
    (Reason.MALFORMED_CALL, Detail.NO_CALL): _retry(
        "A tool call was required or announced, and none came. Retry, and check that the server honours tool_choice."
    ),
    (Reason.CONTEXT_LIMIT, None): _shorten("The answer ran out of room, and a higher output limit will not help."),
    (Reason.CONTEXT_LIMIT, Detail.PROMPT): Remedy(
        Advice.SHORTEN,
        "The request does not fit the context window. Shorten the conversation, use a model with a larger window, "
        "or lower the output limit if that takes much of it.",
    ),
    (Reason.CONTEXT_LIMIT, Detail.PROMPT_TRUNCATED): Remedy(
        Advice.SHORTEN,
        "Ollama dropped part of the prompt, so the model never saw it. Shorten the conversation, "
        "or raise num_ctx or OLLAMA_CONTEXT_LENGTH.",
    ),
    (Reason.CONTEXT_LIMIT, Detail.IN_TOOL_CALL): _shorten(_UNFINISHED_CALL),
    (Reason.CONTEXT_LIMIT, Detail.NO_OUTPUT): _shorten("No room was left for an answer."),
    (Reason.MAX_TOKENS, None): Remedy(
        Advice.CONTINUE, "The answer is truncated. Ask the model to continue, or raise the output limit."
    ),
    (Reason.MAX_TOKENS, Detail.IN_TOOL_CALL): _raise_limit(_UNFINISHED_CALL),
    (Reason.MAX_TOKENS, Detail.IN_JSON): _raise_limit("The JSON is unfinished, so do not parse it."),
    (Reason.MAX_TOKENS, Detail.NO_OUTPUT): _raise_limit("The budget went before any answer, usually on reasoning."),
    (Reason.MAX_TOKENS, Detail.REPETITION): _LOOPED,
    (Reason.UNKNOWN, None): _no_advice("The provider gave no real reason. Do not assume that the answer is whole."),
    (Reason.UNKNOWN, Detail.UNMAPPED): _no_advice(
        "Look the raw value up in the provider's docs, and map it under [reasons]."
    ),
    (Reason.UNKNOWN, Detail.MISSING): _no_advice(
        "The response had no stop value. Do not assume that the answer is whole."
    ),
    (Reason.UNKNOWN, Detail.UNREADABLE): _no_advice(
        "The body or its stop value could not be read. Check that the upstream is the API you mean."
    ),
    (Reason.CONTINUATION, None): Remedy(Advice.RESUME, "Send the continuation token back to get the rest."),
    (Reason.PAUSE_TURN, None): Remedy(Advice.RESEND, "Send the response back as it is, and the turn goes on."),
    (Reason.TOOL_USE, None): _no_advice("Run the tools and send their results."),
    (Reason.TOOL_USE, Detail.BAD_ARGUMENTS): _retry(
        "The arguments are not valid JSON and may be truncated. Do not run the call, and retry."
    ),
    (Reason.TOOL_USE, Detail.AT_LIMIT): _AT_LIMIT,
    (Reason.STOP_SEQUENCE, None): _no_advice("Nothing, if the stop string was meant to end the answer."),
    (Reason.STOP_SEQUENCE, Detail.NO_OUTPUT): _retry(
        "A stop string matched before any answer, perhaps inside the reasoning. Change the stop strings and retry."
    ),
    (Reason.STOP_SEQUENCE, Detail.BAD_JSON): _retry(
        "JSON was asked for, and a stop string cut it. Remove the stop string and retry."
    ),
    (Reason.END_TURN, None): _no_advice("Nothing."),
    (Reason.END_TURN, Detail.NO_OUTPUT): _retry(
        "The answer is empty, or holds only white space or reasoning. Handle that case, or retry."
    ),
    (Reason.END_TURN, Detail.REPETITION): _LOOPED,
    (Reason.END_TURN, Detail.BAD_JSON): _retry(
        "JSON was asked for, and the answer is not JSON. Retry, and check that the server supports the format."
    ),
    (Reason.END_TURN, Detail.AT_LIMIT): _AT_LIMIT,
}

ERROR_REMEDIES = {
    ErrorKind.AUTH: _no_advice("The key was refused or lacks a permission. Check it, as a retry will not help."),
    ErrorKind.REQUEST: _no_advice("The provider rejected the request. Fix what the error's message names."),
    ErrorKind.QUOTA: _no_advice("The credit or the allowance is spent. Pay, or wait until it is renewed."),
    ErrorKind.RATE_LIMIT: _retry("A short-term limit was hit. Retry with backoff, or send less at once."),
    ErrorKind.OVERLOADED: _retry("The provider has no capacity. Retry with backoff, or use another model."),
    ErrorKind.SERVER: _retry("The provider failed. Retry with backoff."),
    ErrorKind.TIMEOUT: _retry("The call took too long. Retry, or raise the timeout."),
    ErrorKind.NETWORK: _retry("No upstream answered. Check its URL, DNS, certificate and proxy, then retry."),
    ErrorKind.SIDECAR: _retry("whystop ran out of file descriptors or memory. Raise its limits, then retry."),
    ErrorKind.OTHER: _no_advice("Nothing says why the call failed. Read the error's message in your application."),
}
_OVER_THE_ALLOWANCE = "This one request is larger than the whole allowance. Shorten it, or lower the output limit."
_DO_NOT_RETRY = "The provider failed, and says that a retry will not help."
_STREAM_IT = "If a gateway closed it as idle, stream it."


def guidance(stop: Stop, *, stream: bool = True) -> str:
    """A few sentences on what to do."""
    if stop.error_kind is None:
        remedy = REMEDIES[stop.reason, stop.detail]
        hidden_limit = stop.advice is Advice.RAISE_LIMIT and remedy.advice is not Advice.RAISE_LIMIT
        return REMEDIES[Reason.MAX_TOKENS, stop.detail].text if hidden_limit else remedy.text
    remedy = ERROR_REMEDIES[stop.error_kind]
    if stop.advice is Advice.SHORTEN:
        return _OVER_THE_ALLOWANCE
    if remedy.advice and not stop.advice:
        return _DO_NOT_RETRY
    if stop.error_kind is ErrorKind.TIMEOUT and not stream:
        return f"{remedy.text} {_STREAM_IT}"
    return f"{remedy.text} Discard any partial answer." if stop.detail is Detail.IN_BODY else remedy.text
