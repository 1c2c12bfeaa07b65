"""Sorts the text of one choice into its answer and its thoughts."""

import re
from dataclasses import dataclass

from whystop.stops.json_check import JsonCheck
from whystop.stops.markup import THOUGHT_TAGS, MarkupCheck
from whystop.stops.passage import Passage

_SLICE = 16_384  # characters; each tag costs a copy of the text after it
_OPENING_TAGS = tuple(THOUGHT_TAGS)
_STARTS_OF_TAGS = {tag[:length] for tag in THOUGHT_TAGS for length in range(1, len(tag))}


@dataclass(slots=True, eq=False)
class Transcript:
    """An answer begins at its first visible character, after any thought in tags. The thoughts are then dropped."""

    _wants_json: bool
    _markers: re.Pattern[bytes] | None
    answer: Passage | None = None  # the latest message that has one
    open_answer: Passage | None = None  # the same, while more of it may come
    thought: Passage | None = None  # with the white space around it, where there is no answer
    _earlier_message_holds_a_call: bool = False
    _closing_tag: str | None = None  # of the thought that we are in
    _undecided: str = ""  # may be the start of a tag

    def add_text(self, text: str) -> None:
        for start in range(0, len(text), _SLICE):
            self._add_slice(text[start : start + _SLICE])

    def _add_slice(self, text: str) -> None:
        while text:
            if self.open_answer:
                self.open_answer.add(text)
                return
            text, self._undecided = self._undecided + text, ""
            text = self._read_thought(text, self._closing_tag) if self._closing_tag else self._read_opening(text)

    def add_thought(self, text: str) -> None:
        if self.answer is None and text:
            self.thought = self.thought or self._new_passage(is_answer=False)
            self.thought.add(text)

    def end_message(self) -> None:
        if self._undecided:
            text, self._undecided = self._undecided, ""
            if self._closing_tag:
                self.add_thought(text)
            else:
                self._begin_answer().add(text)
        self.open_answer = self._closing_tag = None

    def holds_a_call(self) -> bool:
        """Whether the answer or, if there is none, the thoughts hold the markup of a tool call."""
        passage = self.answer or self.thought
        return self._earlier_message_holds_a_call or (passage is not None and passage.holds_a_call())

    def _read_opening(self, text: str) -> str:
        """Each of these two takes what it can, and returns the rest."""
        visible = text.lstrip()
        if len(visible) < len(text):
            self.add_thought(text[: len(text) - len(visible)])
        if visible.startswith(_OPENING_TAGS):
            tag = next(filter(visible.startswith, _OPENING_TAGS))
            self._closing_tag = THOUGHT_TAGS[tag]
            return visible.removeprefix(tag)
        if not visible or visible in _STARTS_OF_TAGS:
            self._undecided = visible
            return ""
        self._begin_answer()
        return visible

    def _read_thought(self, text: str, closing_tag: str) -> str:
        thought, closed, rest = text.partition(closing_tag)
        if closed:
            self._closing_tag = None
        else:
            thought, self._undecided = text[: -len(closing_tag)], text[-len(closing_tag) :]
        self.add_thought(thought)
        return rest

    def _begin_answer(self) -> Passage:
        if self.answer:
            self._earlier_message_holds_a_call = self.holds_a_call()
        self.thought = None
        self.answer = self.open_answer = self._new_passage(is_answer=True)
        return self.answer

    def _new_passage(self, *, is_answer: bool) -> Passage:
        markup = MarkupCheck(self._markers, bare_calls=is_answer) if self._markers else None
        return Passage(JsonCheck() if is_answer and self._wants_json else None, markup)
