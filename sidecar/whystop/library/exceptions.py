"""What an SDK's exception says about a call. Classes are known by name and attribute, so that none is imported."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any, NamedTuple

from whystop.library.frameworks import field
from whystop.saved.response import NotAResponseError

_LONGEST_CHAIN = 16
# Base classes of httpx, requests, urllib3, aiohttp, botocore, the standard library and the SDKs built on them.
_TIMEOUTS = {
    "APITimeoutError",
    "ConnectTimeoutError",
    "ReadTimeoutError",
    "Timeout",
    "TimeoutError",
    "TimeoutException",
}
_CUTS = {"ChunkedEncodingError", "ClientPayloadError", "IncompleteRead", "ResponseStreamingError"}
_CAUSES = {
    "gaierror": "dns",
    "SSLError": "tls",
    "ProxyError": "proxy",
    "ProxyConnectionError": "proxy",
    "ConnectionResetError": "disconnected",
    "RemoteProtocolError": "disconnected",
    "ServerDisconnectedError": "disconnected",
    "ProtocolError": "disconnected",
    "APIConnectionError": "connect",
    "ClientConnectionError": "connect",
    "ConnectionError": "connect",
    "NetworkError": "connect",
    "URLError": "connect",
}
_CONNECTION_ERRORS = {*_TIMEOUTS, *_CUTS, *_CAUSES}
_HTTPX_CUT = "without sending complete message body"


class Rejection(NamedTuple):
    """The provider's error. It has no status if it came inside a response."""

    body: object
    status: int | None = None
    headers: Mapping[str, str] = {}


class Breakdown(NamedTuple):
    """The connection's failure."""

    cause: str
    answered: bool


class Held(NamedTuple):
    """The response that the SDK or the framework would not accept."""

    response: object


def read_exception(error: BaseException) -> Rejection | Breakdown | Held:
    chain = list(_chain(error))
    # LiteLLM makes up a status and a response for every failure, so what it caught is the better witness.
    own = [each for each in chain if _package_of(type(each).__module__) == "litellm"]
    for each in (*(each for each in chain if each not in own), *reversed(own)):
        if value := field(each, "body", "native_finish_reason"):  # LiteLLM raises for some of Gemini's stop values
            return Held({"choices": [{"message": {}, "finish_reason": value}]})
        if found := _breakdown(each, chain) or _rejection(each):
            return found
    for each in chain:
        if (response := _held_by(each)) is not None:
            return Held(response)
        if code := field(each, "provider_error_code"):  # pydantic-ai, for an error inside a response
            return Rejection({"code": code, "message": str(each)})
    raise NotAResponseError(f"this {type(error).__name__} holds no response, and is no failure of a connection")


def _chain(error: BaseException | None) -> Iterator[BaseException]:
    for _ in range(_LONGEST_CHAIN):
        if not isinstance(error, BaseException):
            return
        yield error
        grouped = error.exceptions[0] if isinstance(error, BaseExceptionGroup) else None
        error = grouped or field(error, "original_exception") or error.__cause__ or _wrapped_by(error)


def _wrapped_by(error: BaseException) -> BaseException | None:
    """The context counts only if the same package caught it. Otherwise it may be an earlier call's failure."""
    inner = error.__context__
    catcher = inner.__traceback__.tb_frame.f_globals.get("__name__", "") if inner and inner.__traceback__ else ""
    return inner if _package_of(catcher) == _package_of(type(error).__module__) else None


def _package_of(module: str) -> str:
    return module.partition(".")[0]


def _class_names(*errors: BaseException) -> set[str]:
    return {base.__name__ for error in errors for base in type(error).__mro__}


def _breakdown(error: BaseException, chain: list[BaseException]) -> Breakdown | None:
    # urllib's HTTPError is a kind of URLError.
    if not _class_names(error) & _CONNECTION_ERRORS or type(error).__name__ == "HTTPError":
        return None
    names = _class_names(*chain)
    answered = bool(names & _CUTS) or any(_HTTPX_CUT in str(each) or field(each, "generated_content") for each in chain)
    cause = next((cause for name, cause in _CAUSES.items() if name in names), "disconnected")
    timed_out = names & _TIMEOUTS and "NewConnectionError" not in names  # which urllib3 makes a kind of timeout
    return Breakdown("timeout" if timed_out else cause, answered)


def _rejection(error: BaseException) -> Rejection | None:
    response = field(error, "response")
    if isinstance(response, Mapping) and "Error" in response:  # botocore
        metadata = response.get("ResponseMetadata") or {}
        body = {"type": field(response, "Error", "Code"), "message": field(response, "Error", "Message")}
        return Rejection(body, metadata.get("HTTPStatusCode"), metadata.get("HTTPHeaders") or {})
    places = (response, "status_code"), (error, "status_code"), (error, "status"), (error, "code")
    statuses = (field(*place) for place in places)  # one at a time, as aiohttp warns about `code`
    status = next((each for each in statuses if type(each) is int and (each == -1 or 200 <= each < 600)), None)
    body = field(error, "body") or field(error, "details") or field(error, "error")
    if status is not None and status >= 400:
        headers = field(response, "headers") or field(error, "headers") or {}
        return Rejection(_content_of(response) or body or str(error), status, headers)
    # Inside a stream, OpenAI's SDK gives no status, Ollama's gives -1, and the others give the stream's own.
    if (body and status) or "APIError" in _class_names(error):
        return Rejection(body or str(error))
    # LangChain raises a ValueError around an error that came under a 200.
    inner = error.args[0] if type(error) is ValueError and error.args else None
    return Rejection(inner) if field(inner, "message") and (field(inner, "code") or field(inner, "type")) else None


def _content_of(response: Any) -> bytes | None:
    with suppress(RuntimeError):  # httpx raises for a body that was never read
        return content if isinstance(content := field(response, "content"), bytes) else None
    return None


def _held_by(error: BaseException) -> object:
    messages = field(error, "conversation", "messages") or [None]  # pydantic-ai
    last_answer = messages[-1] if field(messages[-1], "kind") == "response" else None
    return field(error, "completion") or field(error, "last_completion") or last_answer
