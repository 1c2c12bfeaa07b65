"""The words of a stop. Each is an enum that equals its string."""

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


class Detail(StrEnum):
    """Narrows a reason. A normal reason has one only when something is wrong with the answer."""

    HTTP = "http"
    IN_BODY = "in_body"
    UNREACHABLE = "unreachable"
    TIMEOUT = "timeout"
    CONNECTION = "connection"
    EARLY_END = "early_end"
    CLIENT_WAITING = "client_waiting"
    CLIENT_STREAMING = "client_streaming"
    PROVIDER = "provider"
    SHUTDOWN = "shutdown"
    PROMPT = "prompt"
    PROMPT_TRUNCATED = "prompt_truncated"
    IN_TEXT = "in_text"
    NO_CALL = "no_call"
    IN_TOOL_CALL = "in_tool_call"
    IN_JSON = "in_json"
    NO_OUTPUT = "no_output"
    REPETITION = "repetition"
    BAD_JSON = "bad_json"
    BAD_ARGUMENTS = "bad_arguments"
    AT_LIMIT = "at_limit"
    UNMAPPED = "unmapped"
    MISSING = "missing"
    UNREADABLE = "unreadable"


class Advice(StrEnum):
    """What code can do next."""

    RETRY = "retry"
    CONTINUE = "continue"
    RAISE_LIMIT = "raise_limit"
    SHORTEN = "shorten"
    RESUME = "resume"
    RESEND = "resend"


class ErrorKind(StrEnum):
    """What an error comes to, whatever its provider called it."""

    AUTH = "auth"
    REQUEST = "request"
    QUOTA = "quota"
    RATE_LIMIT = "rate_limit"
    OVERLOADED = "overloaded"
    SERVER = "server"
    TIMEOUT = "timeout"
    NETWORK = "network"
    SIDECAR = "sidecar"
    OTHER = "other"


SEVERITY = {reason: len(Reason) - position for position, reason in enumerate(Reason)}
# With any detail, a stop is abnormal too.
ABNORMAL_REASONS = frozenset(reason for reason in Reason if SEVERITY[reason] >= SEVERITY[Reason.CONTINUATION])
# A stop is truncated if it has one of these reasons and is not about the prompt, or if it has the detail `at_limit`.
TRUNCATING_REASONS = frozenset({Reason.CONTEXT_LIMIT, Reason.MAX_TOKENS, Reason.CONTINUATION})
ABOUT_THE_PROMPT = frozenset({Detail.PROMPT, Detail.PROMPT_TRUNCATED})


class Stop(msgspec.Struct, frozen=True, gc=False):
    """Why one choice stopped."""

    reason: Reason
    raw_reason: str | None = None
    detail: Detail | None = None
    advice: Advice | None = None
    native_reason: str | None = None
    error_type: str | None = None
    stop_sequence: str | None = None
    error_kind: ErrorKind | None = None

    @property
    def abnormal(self) -> bool:
        return self.detail is not None or self.reason in ABNORMAL_REASONS

    @property
    def truncated(self) -> bool:
        if self.reason in TRUNCATING_REASONS:
            return self.detail not in ABOUT_THE_PROMPT
        return self.detail is Detail.AT_LIMIT


def severity_of(stop: Stop) -> tuple[bool, int]:
    """A key for sorting, by which no normal stop hides an abnormal one."""
    return stop.abnormal, SEVERITY[stop.reason]
