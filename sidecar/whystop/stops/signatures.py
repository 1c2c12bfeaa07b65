"""How providers word and code their errors."""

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
            data_inspection_failed datainspectionfailed customroleblocked faqruleblocked ipinfringementsuspect
            1026 1027 1301
        """,
        Reason.REFUSAL: "refusal",
        Reason.MALFORMED_CALL: """
            malformed_function_call malformed_tool_call unexpected_tool_call too_many_tool_calls tool_use_failed
            invalid_tool_generation output_parse_failed
        """,
        Reason.CONTEXT_LIMIT: """
            context_length_exceeded context_window_exceeded model_context_window_exceeded exceed_context_size_error
            model_max_prompt_tokens_exceeded tokens_too_long characters_too_long 1261
        """,
        ErrorKind.AUTH: "invalid_api_key api_key_invalid authentication 1004 2049",
        ErrorKind.QUOTA: """
            usage_limit_reached credit_balance_exhausted enforced_spend_limit_reached billing_error payment_required
            billing_hard_limit_reached billing_not_active access_terminated token_limit_exceeded arrearage
            insufficient_user_quota setlimitexceeded blocked_api_access 1008 1113 1304 1308 1309 1310 2056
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
    unless: tuple[ErrorKind, ...] = ()  # it does not count under a status that gives one of these


_REJECTED = (ErrorKind.REQUEST, ErrorKind.AUTH)
_LIMITED = (ErrorKind.RATE_LIMIT, ErrorKind.QUOTA)
_FAILED = (ErrorKind.SERVER, ErrorKind.OVERLOADED, ErrorKind.TIMEOUT)
_ALL_BUT_REQUEST = (ErrorKind.AUTH, *_LIMITED, *_FAILED)

# In an error that has no status, this stands for a 429.
THROTTLE = "rate[ -]?limit|throttl|too many (concurrent )?requests|resource (has been )?exhausted|connection limit"

_CALL = "(tool|function)[ -]?(call|use)"
_MONEY = "(credits?|funds|balance)"
_SPENT = "(too low|insufficient|not enough|exhausted|depleted|exceeded|used up|negative|below)"
_HARMFUL = "(inappropriate|sensitive|unsafe|prohibited|harmful|nsfw|disallowed)"
_BLOCKED = "(block|flagg|filter|reject|restrict|refus)ed"
_INPUT = "(prompt|inputs?|(?<!bad )request|conversation|history|messages?)"
_EXCEEDS = "(exceed|(longer|greater|larger|more) than|too (long|large|big)|beyond|overflow|(be|have) (less|fewer|<))"
_WINDOW = "(context (window|length|size|limit)|max(imum)?( \\w+)? (context|(model|prompt|sequence|seq|input) len))"
_NOT_OUTPUT = r"(?!output|completion|new)\w+"
_KEY = "(api[ -]?(key|token)|(access|security|bearer|auth) token|credentials|authorization header)"

# The first that fits decides. They are tried on the message, and then on the codes as if those were words.
SIGNATURES = (
    # The first two go on to quote the request or the output, in which any words may stand.
    Signature(
        ErrorKind.REQUEST,
        (
            "invalid schema|extra inputs are not permitted|(unknown|unsupported|unrecognized) (parameter|field)",
            r"model (\S+ )?(does not exist|not found)",
            rf"{_CALL}( \w+)? in messages",
        ),
        unless=_ALL_BUT_REQUEST,
    ),
    Signature(
        Reason.MALFORMED_CALL,
        (
            f"(error|failed|unable|could not) (parsing|(to )?(parse|generate)) (the |a )?{_CALL}",
            "tool call validation failed|failed to call a function",
            "invalid (tool generation|sequence as part of tool|(tool|function) calling output)",
            "model (did not call|called) a tool",
            "model (generated|produced|returned) (an? )?((invalid|malformed|unknown) (tool|function)|tool call)",
            "xml syntax error",
        ),
    ),
    # How long a limit lasts says more than any talk of money, which may only be an offer.
    Signature(
        ErrorKind.QUOTA,
        (
            r"(per|/)[ -]?(day|week|month|86400)(s?\b|per)|\b[rt]pd\b|for today|(hour|session) limit…(reached|resets)",
            r"(daily|weekly|monthly)…(limit|quota|\bcap\b|credit|allocation|allowance|budget)",
            r"(retry|try again|wait|resets?)( in| after)? (\d{5,9} ?s|\d{1,3} ?(h(\b|\d)|hours|days?)|tomorrow)",
            r"limit: 0\b",
        ),
    ),
    Signature(
        ErrorKind.RATE_LIMIT,
        (
            r"(per|/)[ -]?(min(ute)?|sec(ond)?)(\b|per)|\b([rt]pm|qp[ms])\b",
            "concurren(t|cy)…(limit|exceeded|quota)|slow down",
            "increase your quota limit",
            "速率限制|频率过高|并发数过高|请求过于频繁",
        ),
    ),
    Signature(
        ErrorKind.QUOTA,
        (
            "free (allocated )?(quota|credits?|allocation|allowance)|free (tier|tokens|trial)…(exhausted|used up)",
            "(?<!not your )(usage|spend(ing)?|credit|billing|budget|plan|inference) (hard )?(limit|cap)",
            "key limit exceeded|extra usage|enable overages|credits required",
            rf"(insufficient|(not|have) enough|out of|(requires?|needs?) more)( \w+){{0,3}} {_MONEY}\b",
            r"\bno( \w+)? (credits?|funds)\b|\bno balance",
            f"{_MONEY}…{_SPENT}|no (remaining (tokens|quota)|quota)|\\btop up|recharge",
            "(?<!thinking )(?<!token )(?<!context )budget( has been| is| was)? (exceeded|exhausted)|over budget",
            "exceeded( your| the| its)? ?budget",
            "payment required|overdue|in arrears|unpaid|(subscription|plan|trial)…expired",
            "enable billing|billing…(disabled|not (enabled|active))",
            "余额不足|欠费|额度(不足|已用|用尽)|使用上限|套餐已到期|今日调用",
        ),
    ),
    Signature(
        Reason.CONTENT_FILTER,
        (
            f"{_BLOCKED}…(content|usage|safety) (management |filtering )?(polic|filter|system|reason|guideline)",
            "violat…(content|usage|safety|guardrail) (polic|guideline)|(content|usage) ?policy ?violation",
            f"{_BLOCKED}…(moderation|guardrail)|(moderation|guardrail)…{_BLOCKED}|failed (content )?moderation",
            f"(prompt|content|output|response)( was| is| has been)? (blocked|flagged)|\\bcensor|{_HARMFUL} content",
            f"(contains?|includes?|detected) (potentially )?{_HARMFUL}",
            "(input|output) new sensitive|risk detection|content exists risk|considered high risk",
            "敏感|不安全|违规",
        ),
    ),
    Signature(
        Reason.CONTEXT_LIMIT,
        (
            f"{_INPUT}…{_EXCEEDS}…{_WINDOW}|(exceed|(longer|greater|larger) than|too (long|large))…{_WINDOW}",
            f"total tokens…{_WINDOW}|{_WINDOW}(gth)?( of \\d+)?( is| was)? (full|reached)|reached…{_WINDOW}",
            "context(?! deadline| cancel)…(exceed|too (long|large|big)|overflow)|model max length exceeded",
            f"(maximum|configured)( \\w+)? (context|prompt|sequence) (length|size|window) (is|of)|fit…{_WINDOW}",
            f"{_INPUT}( tokens?)?( length)?( \\([^()]{{1,24}}\\))? (is |are |was )?too long",
            "(prompt|input) (is )?too large|^token limit exceeded",
            f"(prompt|input|total|requested|sequence) (tokens?|length)…{_EXCEEDS}",
            f"{_INPUT}…exceed…(token limit|max(imum)?( number of)?( {_NOT_OUTPUT})? tokens|max(imum)? length)",
            rf"{_INPUT} (must have less than|has|have|contains?) [\d,]+ tokens|requested [\d,]+ tokens[,.]",
            "too many (input |prompt )?tokens|too many total text bytes|tokens in request more than",
            "input token count is|out of context|max size: [\\d,]+ tokens",
            "reduce the length of (the|your) (messages|prompt|input)|range of input length",
            r"tokens \+ max new tokens must be <=|max tokens must be at least 1, got -(\d\d|[2-9])",
            "trying to keep the first|cannot truncate prompt",
            "(prompt|输入|上下文).{0,8}(超长|过长|超过|超出)",
        ),
        unless=_LIMITED,  # a throttle speaks of too many tokens as well
    ),
    Signature(
        ErrorKind.AUTH,
        (
            f"(invalid|incorrect|wrong|missing|expired|revoked|bad|no|not validate) (x-)?{_KEY}|^invalid token$",
            f"{_KEY}…(not valid|invalid|incorrect|expired|missing|not found|badly)",
            "(key|account|organization)( has been| is| was)? (revoked|disabled|deactivated|restricted|banned)",
            "unauthenticated|unauthori[sz]ed|authentication ?(error|fail|required)",
            "^access denied|accessdenied|must be verified",
            "permission (denied|error)|no permission|not (allowed|authorized) to (use (?!with)|access)",
        ),
    ),
    Signature(
        ErrorKind.OVERLOADED,
        (
            "overload|(at|no|over|out of|insufficient) capacity|capacity exceeded|high (demand|load|traffic)",
            "(server|service|system|model)s? (is |are )?(too )?busy|queue (is )?full|no (free )?slots? available",
            "model (is )?(not ready|(currently )?loading)|loading model",
            "访问量过大|负载已饱和|繁忙",
        ),
        unless=_REJECTED,
    ),
    Signature(ErrorKind.OVERLOADED, ("^overloaded( error)?$",)),
    Signature(ErrorKind.SERVER, ("degraded function",)),  # NVIDIA says so under a 400
    Signature(ErrorKind.RATE_LIMIT, (r"(retry|try again) (in|after) [\d.]+ ?(ms|s|seconds?)\b",), unless=_FAILED),
    Signature(ErrorKind.QUOTA, ("insufficient quota",)),
    Signature(ErrorKind.RATE_LIMIT, (THROTTLE,)),
    # A rejection may name a setting called timeout.
    Signature(ErrorKind.TIMEOUT, ("timed out|time ?out|deadline exceeded",), unless=_REJECTED),
)

# These count only if no code says otherwise.
VAGUE_SIGNATURES = (
    Signature(ErrorKind.REQUEST, ("^max( completion| output)? tokens must be",), unless=_ALL_BUT_REQUEST),
    Signature(Reason.CONTEXT_LIMIT, ("context (window|length)|tokens of context|上下文",), unless=_ALL_BUT_REQUEST),
    # Google says this of a minute's limit too.
    Signature(ErrorKind.QUOTA, ("exceeded your( current)? quota",)),  # also when Gemini Live closes with 1011
    Signature(ErrorKind.QUOTA, ("quota…(exceeded|exhausted|reached)|(exceeded|exhausted)…quota",), unless=_FAILED),
)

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
