"""Why an LLM call stopped, as a library call.

result = whystop.explain(client.chat.completions.create(...))
if result.reason is whystop.Reason.MAX_TOKENS:
    ...
"""

from whystop.library.explanation import Explanation
from whystop.library.reading import Stream, explain
from whystop.saved.response import NotAResponseError
from whystop.stops.vocabulary import Reason, Stop
from whystop.version import __version__

__all__ = ["Explanation", "NotAResponseError", "Reason", "Stop", "Stream", "__version__", "explain"]
