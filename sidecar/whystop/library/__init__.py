"""What `import whystop` offers: explain and Stream."""

from whystop.library.explanation import Explanation
from whystop.library.reading import Stream, explain
from whystop.saved.response import NotAResponseError
from whystop.stops.vocabulary import Advice, Detail, ErrorKind, Reason, Stop

__all__ = ["Advice", "Detail", "ErrorKind", "Explanation", "NotAResponseError", "Reason", "Stop", "Stream", "explain"]
