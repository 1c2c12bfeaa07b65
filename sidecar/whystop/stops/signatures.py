"""How providers word and code their errors. docs/errors.md is generated from these tables."""

from typing import NamedTuple

from whystop.stops.vocabulary import ErrorKind, Reason

Outcome = Reason | ErrorKind  # a reason that stands in place of `error`, or the kind of an `error`


def _by_code(codes_by_outcome: dict[Outcome, str]) -> dict[str, Outcome]:
    return {code: outcome for outcome, codes in codes_by_outcome.items() for code in codes.split()}


# Codes that mean one thing, whatever the message says. The numbers are Zhipu's and MiniMax's, where no one shares them.
CODES = _by_code(
    {
        Reason.CONTENT_FILTER: """
            content_filter content_policy_violation image_content_policy_violation bio_policy cyber_policy
            misalignment_policy_violation content_blocked safety recitation language prohibited_content spii blocklist
            image_safety image_prohibited_content image_recitation moderation_blocked responsibleaipolicyviolation
            data_inspection_failed datainspectionfailed 1026 1027 1301
        """,
        Reason.REFUSAL: "refusal",
        Reason.MALFORMED_CALL: """
            malformed_function_call malformed_tool_call unexpected_tool_call too_many_tool_calls tool_use_failed
            invalid_tool_generation
        """,
        Reason.CONTEXT_LIMIT: """
            context_length_exceeded context_window_exceeded model_context_window_exceeded exceed_context_size_error
            model_max_prompt_tokens_exceeded tokens_too_long characters_too_long 1261
        """,
        ErrorKind.AUTH: "invalid_api_key api_key_invalid authentication 1004 2049",
        ErrorKind.QUOTA: """
            usage_limit_reached credit_balance_exhausted enforced_spend_limit_reached billing_error payment_required
            billing_hard_limit_reached billing_not_active access_terminated token_limit_exceeded arrearage
            insufficient_user_quota setlimitexceeded 1008 1113 1304 1308 1309 1310 2056
        """,
        ErrorKind.RATE_LIMIT: "1039 1041 1302 1303 2045 2062",
        ErrorKind.OVERLOADED: "1305 1312",
    }
)


class Signature(NamedTuple):
    """Phrases are regular expressions in which `…` stands for a few words.

    They are matched against lower case, with no quotes, and with spaces for underscores.
    """

    outcome: Outcome
    phrases: tuple[str, ...]


_INPUT = "(prompt|input|request|conversation|messages?)"
_EXCEEDS = "(exceed|(longer|greater|larger|more) than|too (long|large|big)|beyond|overflow)"
_WINDOW = "(context (window|length|size|limit)|max(imum)? (context|(model|prompt|sequence|seq) len|allowed input))"

# The first that fits decides. They are tried on the message, and then on the codes as if those were words.
SIGNATURES = (
    # These come first, since they go on to quote the model's output.
    Signature(
        Reason.MALFORMED_CALL,
        (
            "(error|failed|unable) (parsing|to parse) (the )?(tool|function) call",
            "tool call validation failed",
            "failed to call a function",
            "invalid (tool generation|sequence as part of tool)",
            "model (did not call a tool|(generated|produced) (an? )?(invalid|malformed) (tool|function))",
            "xml syntax error",
        ),
    ),
    Signature(
        ErrorKind.QUOTA,
        (
            r"(per|/)[ -]?(day|week|month)(\b|per)|\b[rt]pd\b",
            r"(daily|weekly|monthly)…(limit|quota|\bcap\b|credit|allocation|allowance|budget)",
            "free (allocated )?(quota|credits?|allocation|allowance)|free tier…(exhausted|used up)",
            r"limit: 0\b",
            "(usage|spend(ing)?|credit|billing|budget|plan) (hard )?(limit|cap)",
            "(insufficient|not enough|out of|no|more|run out of)( \\w+)? (credits?|funds|balance)",
            "(credits?|balance|budget|funds)…(too low|insufficient|exhausted|depleted|exceeded|used up|negative)",
            "payment required|overdue|in arrears|(subscription|plan|trial)…expired",
            "余额不足|欠费|额度不足|额度已用|使用上限|套餐已到期|今日调用",
        ),
    ),
    Signature(
        ErrorKind.RATE_LIMIT,
        (
            r"(per|/)[ -]?(min(ute)?|sec(ond)?)(\b|per)|\b([rt]pm|qp[ms])\b",
            r"(retry|try again) (in|after) [\d.]+ ?(ms|s|seconds?)\b",
            "concurren(t|cy)…(limit|exceeded|quota)|too many (concurrent )?requests",
            "increase your quota limit",
            "速率限制|频率过高|并发数过高|请求过于频繁",
        ),
    ),
    Signature(
        Reason.CONTENT_FILTER,
        (
            "(block|flagg|filter|reject|restrict|refus)ed…(content|usage|safety) (management |filtering )?"
            "(polic|filter|system|reason|guideline)",
            "violat…(content|usage|safety) (polic|guideline)|(content|usage) policy violation",
            "(flagged|blocked|rejected|failed)…moderation|moderation…(flagged|blocked|failed)",
            "(contains?|includes?|detected) (potentially )?(inappropriate|sensitive|unsafe|prohibited|harmful)",
            "sensitive content detected|(input|output) new sensitive|text risk detection",
            "content exists risk|considered high risk",
            "敏感|不安全|违规",
        ),
    ),
    Signature(
        Reason.CONTEXT_LIMIT,
        (
            f"{_EXCEEDS}…{_WINDOW}",
            f"context(?! deadline| cancel)…{_EXCEEDS}",
            f"(maximum|configured) (context|prompt) (length|size|window) (is|of)|fit…{_WINDOW}|out of context",
            f"{_INPUT}( tokens?)?( length)? (is |are |was )?too long|prompt (is )?too large",
            f"(prompt|input|total|requested) (tokens?|length)…{_EXCEEDS}",
            f"{_INPUT}…exceed…(token limit|max(imum)?( \\w+)? tokens|max(imum)? length)",
            "too many (input )?tokens|tokens in request more than|input token count is",
            "reduce the length of (the|your) (messages|prompt|input)|range of input length",
            r"tokens \+ max new tokens must be <=|max tokens must be at least 1, got -\d\d",
            "trying to keep the first|cannot truncate prompt",
            "(prompt|输入|上下文).{0,8}(超长|过长|超过|超出)",
        ),
    ),
    Signature(
        ErrorKind.AUTH,
        (
            "(invalid|incorrect|wrong|missing|expired|revoked|no) (x-)?(api[ -]?key|access token|credentials)",
            "(api[ -]?key|(access|security|bearer|auth) token)…(not valid|invalid|incorrect|expired|missing|revoked)",
            "unauthenticated|unauthori[sz]ed|authentication|permission (denied|error)|access denied",
        ),
    ),
    Signature(ErrorKind.QUOTA, ("insufficient quota",)),
    Signature(
        ErrorKind.OVERLOADED,
        (
            "overload|(at|no|over) capacity|capacity exceeded|high (demand|load|traffic)|server (is )?busy",
            "model (is )?(not ready|(currently )?loading)|loading model",
            "访问量过大|负载已饱和|繁忙",
        ),
    ),
    Signature(ErrorKind.RATE_LIMIT, ("rate[ -]?limit|throttl|resource exhausted|connection limit",)),
    Signature(ErrorKind.TIMEOUT, ("timed out|time ?out|deadline exceeded",)),
)

# Google says this of a minute's limit too, so it counts only if no code says otherwise.
VAGUE_SIGNATURES = (Signature(ErrorKind.QUOTA, ("quota…(exceeded|exhausted|reached)|(exceeded|exhausted)…quota",)),)

# Words that stand in for the status, where an error has none.
STATUS_WORDS = (
    Signature(ErrorKind.OVERLOADED, ("unavailable|insufficient system resource",)),
    Signature(ErrorKind.SERVER, (r"internal|server error|^server$|api error|stream error|network error|\babort",)),
    Signature(ErrorKind.REQUEST, ("invalid|bad request|not found|validation|unprocessable|too (long|large)",)),
)

# Any other 4xx is `request`, and any other 5xx is `server`.
STATUSES = {
    401: ErrorKind.AUTH,
    402: ErrorKind.QUOTA,
    403: ErrorKind.AUTH,
    408: ErrorKind.TIMEOUT,
    424: ErrorKind.SERVER,  # Bedrock: the model failed
    429: ErrorKind.RATE_LIMIT,
    498: ErrorKind.OVERLOADED,  # Groq: no flex capacity
    501: ErrorKind.REQUEST,
    503: ErrorKind.OVERLOADED,
    504: ErrorKind.TIMEOUT,
    505: ErrorKind.REQUEST,
    524: ErrorKind.TIMEOUT,  # Cloudflare
    529: ErrorKind.OVERLOADED,  # Anthropic
}
