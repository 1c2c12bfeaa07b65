"""What OpenAI's APIs share: errors and headers."""

from whystop.mock.answer import Failure, Json
from whystop.mock.api import HTTP_ERRORS, Api

PROMPT_ERRORS = {
    **HTTP_ERRORS,
    "quota-spent": Failure(429, "You exceeded your current quota.", "insufficient_quota"),
    "prompt-blocked": Failure(400, "The prompt triggered the content filter.", "content_filter"),
    "prompt-too-long": Failure(400, "The prompt exceeds the model's context window.", "context_length_exceeded"),
}
_TYPES = {429: "requests", 500: "server_error", 503: "server_error"}
_CODES = {401: "invalid_api_key", 429: "rate_limit_exceeded"}


class OpenAiApi(Api):
    request_id_header = "x-request-id"
    rate_limit_header = "x-ratelimit-{figure}-{unit}"

    def error(self, failure: Failure) -> Json:
        kind = _TYPES.get(failure.status, "invalid_request_error")
        code = failure.code or _CODES.get(failure.status)
        return {"error": {"message": failure.message, "type": kind, "param": None, "code": code}}
