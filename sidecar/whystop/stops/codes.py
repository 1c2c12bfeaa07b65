"""Tells a code from a message or a key, which servers also put where a code belongs."""

import re
from collections.abc import Container
from functools import lru_cache

_LONGEST_TOKEN = 64
_KEY_PREFIX = re.compile(
    r"(?<![A-Za-z])(?:(?:sk|pk|rk|ak|gsk|csk|xai|pplx|nvapi|hf|fw|tgp|gh[opsu]|r8|ya29)[-_.]|AIza|AKIA|ASIA|ABSK|eyJ)"
)
# All of a key. Those with the later prefixes, which begin models' names too, have no separators.
_KEY = re.compile(
    r"(?<![\w-])(?:(?:sk-|gsk_|csk-|nvapi-|tgp_|gh[opsu]_|github_pat_|r8_|bedrock-api-key-|AIza|ABSK|eyJ|ya29(?:\.c)?\.)[\w-]{20}"
    r"|(?:xai-|pplx-|hf_|fw_)[A-Za-z0-9]{22}).*"
)
# Words in lower, upper or camel case, with a small number at most. The random part of a key is no such thing.
_WORD = re.compile(r"(?:(?>[A-Z]{0,6}+[a-z]{2,26}+)++[A-Z]{0,6}+|[A-Z]{0,26}+|[a-z])\d{0,6}+")
_MOST_DIGITS = 8
_LONG_RUN = re.compile(r"[A-Za-z0-9]{8,}")


def is_code(text: str, listed: Container[str]) -> bool:
    """Whether `text` is listed, or is one plain token, or is a listed value, a colon and such a token."""
    if text.lower() in listed:
        return True
    value, colon, rest = text.partition(":")
    return _is_token(rest.removeprefix(" ")) and value.lower() in listed if colon else _is_token(text)


def without_a_key(name: str) -> str:
    """For a name that may well look random, so only a provider's prefix shows a key."""
    return _KEY.sub("redacted", name)


def may_hold_a_key(text: str) -> bool:
    return bool(_KEY_PREFIX.search(text)) or not all(map(_WORD.fullmatch, _LONG_RUN.findall(text)))


@lru_cache(maxsize=256)
def _is_token(text: str) -> bool:
    if not 0 < len(text) <= _LONGEST_TOKEN or not text.isascii() or _KEY_PREFIX.search(text):
        return False
    return sum(map(str.isdigit, text)) <= _MOST_DIGITS and all(map(_WORD.fullmatch, re.split("[-_.]", text)))
