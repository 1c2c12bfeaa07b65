"""One run of text, an answer or a thought, of which only the end is kept."""

from whystop.stops.json_check import JsonCheck
from whystop.stops.markup import MarkupCheck

_TAIL = 2304  # bytes that show a loop
_MOST_HELD = 3072  # so that with the checks' own few bytes, an open choice holds under 4 KB
_SHORTEST_LOOP = 400  # characters
_FEWEST_REPEATS = 8
_PROBE = _SHORTEST_LOOP - _SHORTEST_LOOP // _FEWEST_REPEATS  # in any loop, this much of the end comes one unit earlier


class Passage:
    """The checks see the text in batches, which costs far less than seeing each token."""

    __slots__ = ("_checked", "_held", "json", "markup")

    def __init__(self, json: JsonCheck | None, markup: MarkupCheck | None) -> None:
        self.json = json
        self.markup = markup
        self._held = bytearray()
        self._checked = 0  # how much of it the checks have seen

    def add(self, text: str) -> None:
        held = self._held
        held += text.encode("utf-8", "replace")
        if len(held) > _MOST_HELD:
            self._check()
            self._held = held[-_TAIL:]
            self._checked = _TAIL

    def is_broken_json(self) -> bool:
        if self.json is None:
            return False
        self._check()
        return self.json.is_broken()

    def holds_a_call(self) -> bool:
        if self.markup is None:
            return False
        self._check()
        return self.markup.finish()

    def repeated_unit(self) -> str | None:
        """The unit that the text ends by repeating, if it does."""
        if len(self._held) < _SHORTEST_LOOP:
            return None
        tail = self._held[-_TAIL:].decode(errors="ignore")
        trimmed = tail.rstrip()
        return _unit_of(tail) or (_unit_of(trimmed) if len(trimmed) < len(tail) else None)

    def _check(self) -> None:
        if self.json or self.markup:
            unchecked = bytes(self._held[self._checked :])
            self._checked = len(self._held)
            if self.json:
                self.json.add(unchecked)
            if self.markup:
                self.markup.add(unchecked)


def _unit_of(text: str) -> str | None:
    earlier = text.rfind(text[-_PROBE:], 0, -1)
    period = len(text) - _PROBE - earlier
    length = max(_SHORTEST_LOOP, _FEWEST_REPEATS * period)
    if earlier < 0 or length > len(text) or text[-length:-period] != text[period - length :]:
        return None
    return text[-period:]
