"""Making up a string that a regular expression matches. Lookarounds and back references are passed over."""

import re
import string
from collections.abc import Iterator
from functools import lru_cache

_TOKEN = re.compile(
    r"""(?P<atom> \((?:\?(?:P?<\w+>|<?[=!]|[a-z]*:?))? | \[\^?\]?(?:\\.|[^\]\\])*\] | \\(?:x..|u....|p\{\w+\}|.) | . )
        (?: (?P<repeat> [*+?] | \{(?P<least>\d+)(?P<open>,(?P<most>\d*))?\} ) \?? )?""",
    re.VERBOSE | re.DOTALL,
)
_SILENT = ("^", "$", r"\A", r"\Z", r"\z", r"\b", r"\B")
_LOOKAROUNDS = ("(?=", "(?!", "(?<=", "(?<!")
_ALPHABET = string.ascii_letters + "123456789" + string.printable
_LONGEST = 10_000


def matching(pattern: str, shortest: int = 0) -> str:
    tokens = list(_TOKEN.finditer(pattern[:_LONGEST]))
    # Repeats grow one step at a time at first, so that a narrow range of lengths is not jumped over.
    for stretch in (*range(64), min(shortest, _LONGEST)):
        text, _ = _group(iter(tokens), stretch)
        if len(text) >= max(shortest, 1):
            break
    return text


def _group(tokens: Iterator[re.Match[str]], stretch: int) -> tuple[str, int]:
    """The text of the first alternative up to the closing bracket, and how often that asks to be repeated."""
    alternatives = [""]
    for token in tokens:
        atom, times = token["atom"], _times(token, stretch)
        if atom == ")":
            return alternatives[0], times
        if atom == "|":
            alternatives.append("")
        elif atom not in _SILENT:
            text, times = _group(tokens, stretch) if atom.startswith("(") else (_character(atom), times)
            if atom not in _LOOKAROUNDS:
                alternatives[-1] = (alternatives[-1] + text * min(times, _LONGEST // (len(text) or 1)))[:_LONGEST]
    return alternatives[0], 1


def _times(token: re.Match[str], stretch: int) -> int:
    if token["least"]:
        least = int(token["least"])
        return min(least + stretch, int(token["most"] or _LONGEST)) if token["open"] else least
    return {"*": stretch, "+": 1 + stretch, "?": min(stretch, 1)}.get(token["repeat"], 1)


@lru_cache(maxsize=256)
def _character(atom: str) -> str:
    try:
        fits = re.compile(atom).fullmatch
    except re.error:  # a class such as \p{L}, which Python lacks
        return "a"
    return next(filter(fits, _ALPHABET + atom), "")
