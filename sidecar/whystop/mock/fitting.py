"""Fitting an ending to what the request wants."""

from collections.abc import Collection
from dataclasses import replace

from whystop.mock.answer import Call
from whystop.mock.endings import ENDINGS, Ending, Fit
from whystop.mock.examples import example_json


def fitted(name: str, call: Call, offered: Collection[str]) -> Ending:
    """`offered` are the endings that the API has."""
    wishes = call.wishes
    ending = ENDINGS[_variant(name, call, offered)]
    if ending.fit is None:
        return ending
    if ending.arguments and wishes.tool:
        arguments = example_json({"type": "object", **wishes.tool.parameters})
        return replace(ending, arguments=_share(arguments, ending.fit))
    if ending.text and wishes.schema is not None:
        text = example_json(wishes.schema) if wishes.schema else ENDINGS["tool-call"].arguments
        return replace(ending, text=_share(text, ending.fit))
    return ending


def _variant(name: str, call: Call, offered: Collection[str]) -> str:
    wishes = call.wishes
    # An agent would otherwise never finish, and nor would Google's SDK, which follows a continuation by itself.
    if (name == "tool-call" and wishes.has_result) or (name == "continuation" and call.resumes):
        name = "normal"
    if name == "normal" and wishes.wants_call and "tool-call" in offered:
        return "tool-call"
    if name == "truncated" and wishes.forces_call and "truncated-tool-call" in offered:
        return "truncated-tool-call"
    return name


def _share(whole: str, fit: Fit) -> str:
    return whole if fit is Fit.WHOLE else whole[: (len(whole) + 1) // 2].rstrip()
