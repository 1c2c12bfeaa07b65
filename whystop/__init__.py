"""Why an LLM call stopped, as a library call.

result = whystop.explain(client.chat.completions.create(...))
if result.reason is whystop.Reason.MAX_TOKENS:
    ...
"""

from sidecar import __version__
from sidecar.saved.response import NotAResponseError
from sidecar.stops.vocabulary import Reason, Stop
from whystop._explanation import Explanation
from whystop._reading import Stream, explain

__all__ = ["Explanation", "NotAResponseError", "Reason", "Stop", "Stream", "__version__", "explain"]
