from collections.abc import Iterable
from difflib import get_close_matches


class UserError(Exception):
    """A mistake that the user can fix. The command prints its message as one line, with no traceback."""


def require_one_of(word: str, known: Iterable[str], problem: str) -> None:
    choices = list(known)
    if word not in choices:
        close = get_close_matches(word.lower(), choices, n=1)
        hint = f"Did you mean '{close[0]}'?" if close else f"Choose from {', '.join(choices)}"
        raise UserError(f"{problem} '{word}'. {hint}")
