"""Why an LLM call stopped, as a library call.

result = whystop.explain(client.chat.completions.create(...))
if result.reason is whystop.Reason.MAX_TOKENS:
    ...
"""

from importlib import import_module
from typing import TYPE_CHECKING

from whystop.version import __version__

__all__ = [
    "Advice",
    "Detail",
    "ErrorKind",
    "Explanation",
    "NotAResponseError",
    "Reason",
    "Stop",
    "Stream",
    "__version__",
    "explain",
]

if TYPE_CHECKING:
    from whystop.library import Advice, Detail, ErrorKind, Explanation, NotAResponseError, Reason, Stop, Stream, explain
else:

    def __getattr__(name: str) -> object:
        """Loads the library on first use, so that the command's help answers at once."""
        if name not in __all__:
            raise AttributeError(f"module 'whystop' has no attribute '{name}'")
        value = globals()[name] = getattr(import_module("whystop.library"), name)
        return value

    def __dir__() -> list[str]:
        return __all__
