"""Making up a value that fits a JSON Schema, or Gemini's variant of one."""

import json
import math
import re
from contextlib import suppress
from fractions import Fraction
from typing import Any
from urllib.parse import unquote

from whystop.mock.answer import Failure, Json, RejectedError
from whystop.mock.patterns import matching

_WORD = "Lisbon"
_FORMATS = {
    "date-time": "2025-01-01T12:00:00Z",
    "date": "2025-01-01",
    "time": "12:00:00Z",
    "duration": "P1D",
    "email": "keeper@example.com",
    "hostname": "example.com",
    "ipv4": "192.0.2.1",
    "ipv6": "2001:db8::1",
    "uri": "https://example.com/",
    "uuid": "123e4567-e89b-42d3-a456-426614174000",
    "uuid4": "123e4567-e89b-42d3-a456-426614174000",
}
_TYPE_BY_KEYWORD = {"properties": "object", "required": "object", "items": "array", "minimum": "number"}
# Where an API refuses a keyword, Anthropic's SDK ends the description with {minimum: 5} and pydantic-ai with minimum=5.
_NOTE = re.compile(r"(?:^|\n\n)(\{\w+: .*\})$|(?:^|\()(\w+=.*)$")
_BOUND = "(?:min|max)(?:imum|Length|Items|Properties)|exclusive(?:Min|Max)imum|multipleOf"
_NOTED_BOUND = re.compile(rf"\b({_BOUND})(?:: |=)(-?\d+(?:\.\d+)?(?:e[+-]\d+)?)(?=[,}})]|$)")
_NOTED_FORM = re.compile(r"[{ ](pattern|format): (.*?)(?=, \w+: .*\}$|\}$)")
_LONGEST_NOTE = 1000
# Deeper than the first of these only what is required is made. The second is for a schema that is too wide for that.
_FULL_DEPTHS = (4, 0)
# The shallowest that is enough is taken: a tree whose branches choose between a leaf and a tree fills any depth.
_DEEPEST = (8, 16, 32, 64)
_MOST_STEPS = 100_000
_CHARACTERS_A_STEP = 10


class _EndlessError(Exception):
    """This branch of the schema requires itself, or at least more depth than is allowed."""


def example_json(schema: Json) -> str:
    # A schema can hold anything, and providers too answer 400 to one that they cannot use.
    for full_depth in _FULL_DEPTHS:
        with suppress(ArithmeticError, AttributeError, LookupError, RecursionError, TypeError, ValueError):
            for deepest in _DEEPEST:
                with suppress(_EndlessError):
                    return json.dumps(_Maker(schema, full_depth, deepest).make(schema, 0, 0), allow_nan=False)
    message = "The mock cannot follow a schema in this request. It is not valid, or it requires too much."
    raise RejectedError(Failure(400, message))


class _Maker:
    def __init__(self, root: Json, full_depth: int, deepest: int) -> None:
        self._root = root
        self._full_depth = full_depth
        self._deepest = deepest
        self._steps = 0

    def make(self, schema: Any, depth: int, position: int) -> Any:
        """Values at different positions of an array differ, where the schema lets them."""
        self._spend(1)
        if depth > self._deepest:
            raise _EndlessError
        schema = self._flattened(schema)
        if "const" in schema:
            return self._given(schema["const"])
        if values := schema.get("enum") or schema.get("examples"):
            return self._given(values[position % len(values)])
        if schema.get("anyOf") or schema.get("oneOf"):
            return self._one_branch(schema, depth, position)
        match _type_of(schema, sparing=depth > self._full_depth):
            case "object":
                return self._object(schema, depth, position)
            case "array":
                return self._array(schema, depth)
            case "integer":
                return _number(schema, position, whole=True)
            case "number":
                return _number(schema, position, whole=False)
            case "boolean":
                return position % 2 == 0
            case "null":
                return None
        return self._string(schema, position)

    def _spend(self, steps: int) -> None:
        self._steps += steps
        if self._steps > _MOST_STEPS:
            raise OverflowError

    def _given(self, value: Any) -> Any:
        self._spend(len(json.dumps(value)) // _CHARACTERS_A_STEP)
        return value

    def _flattened(self, schema: Any) -> Json:
        """The schema with its `$ref`, its `allOf` and the keywords in its description merged in."""
        self._spend(1)
        if not isinstance(schema, dict):
            return {}
        flat = _noted_in(schema) | {key: value for key, value in schema.items() if key not in ("$ref", "allOf")}
        referred = [self._referred(schema["$ref"])] if "$ref" in schema else []
        for part in (*referred, *schema.get("allOf", ())):
            flat = _merged(self._flattened(part), flat)
        return flat

    def _referred(self, reference: str) -> Any:
        found: Any = self._root
        for step in unquote(reference).split("/")[1:]:
            found = found[int(step) if isinstance(found, list) else step.replace("~1", "/").replace("~0", "~")]
        return found

    def _one_branch(self, schema: Json, depth: int, position: int) -> Any:
        keyword = "anyOf" if schema.get("anyOf") else "oneOf"
        shared = {key: value for key, value in schema.items() if key != keyword}
        branches = [_merged(self._flattened(branch), shared) for branch in schema[keyword]]
        branches.sort(key=_nests if depth > self._full_depth else _is_null)
        for branch in branches:
            try:
                return self.make(branch, depth + 1, position)
            except _EndlessError:
                continue
        raise _EndlessError

    def _object(self, schema: Json, depth: int, position: int) -> Json:
        properties = schema.get("properties") or {}
        names = [*(properties if depth <= self._full_depth else ()), *(schema.get("required") or ())]
        names += [f"key{number}" for number in range(len(set(names)), self._least(schema, "minProperties"))]
        self._spend(sum(map(len, names)) // _CHARACTERS_A_STEP)
        others = schema.get("additionalProperties")
        return {name: self.make(properties.get(name, others), depth + 1, position) for name in dict.fromkeys(names)}

    def _array(self, schema: Json, depth: int) -> list[Any]:
        items = schema.get("items")
        first = schema.get("prefixItems") or (items if isinstance(items, list) else [])
        count = max(self._least(schema, "minItems"), len(first), 1 if depth <= self._full_depth else 0)
        count = min(count, int(schema.get("maxItems", count)))
        return [self.make(first[at] if at < len(first) else items, depth + 1, at) for at in range(count)]

    def _string(self, schema: Json, position: int) -> str:
        if schema.get("format") in _FORMATS:
            return _FORMATS[schema["format"]]
        shortest = self._least(schema, "minLength")
        if pattern := schema.get("pattern"):
            self._spend(len(pattern))
            text = matching(pattern, shortest)
        else:
            text = f"{position or ''}{_WORD}".ljust(shortest, "n")
        self._spend(len(text) // _CHARACTERS_A_STEP)
        return text[: int(schema.get("maxLength", len(text)))]

    def _least(self, schema: Json, keyword: str) -> int:
        least = max(0, int(schema.get(keyword, 0)))  # Gemini sends these as strings
        self._spend(least // _CHARACTERS_A_STEP)
        return least


def _noted_in(schema: Json) -> Json:
    found = _NOTE.search(str(schema.get("description"))[-_LONGEST_NOTE:])
    note = found[1] or found[2] if found else ""
    return {keyword: float(bound) for keyword, bound in _NOTED_BOUND.findall(note)} | dict(_NOTED_FORM.findall(note))


def _merged(first: Json, second: Json) -> Json:
    merged = first | second
    if "properties" in first and "properties" in second:
        merged["properties"] = first["properties"] | second["properties"]
    if "required" in first and "required" in second:
        merged["required"] = first["required"] + second["required"]
    return merged


def _nests(schema: Json) -> bool:
    return _type_of(schema, sparing=True) in ("object", "array")


def _is_null(schema: Json) -> bool:
    return _type_of(schema, sparing=False) == "null"


def _type_of(schema: Json, *, sparing: bool) -> str:
    named = schema.get("type") or [kind for keyword, kind in _TYPE_BY_KEYWORD.items() if keyword in schema]
    kinds = [str(kind).lower() for kind in (named if isinstance(named, list) else [named])] or ["string"]
    if sparing and "null" in kinds:
        return "null"
    return next((kind for kind in kinds if kind != "null"), "null")


def _number(schema: Json, position: int, *, whole: bool) -> float:
    def bound(keyword: str) -> Fraction | None:
        return Fraction(str(schema[keyword])) if type(schema.get(keyword)) in (int, float) else None

    at_least, above, at_most, below = map(bound, ("minimum", "exclusiveMinimum", "maximum", "exclusiveMaximum"))
    step = bound("multipleOf") or Fraction(1)
    if whole:
        step = Fraction(step.numerator)
    # The value is a count of steps, as near to one as the bounds allow.
    lowest = max(
        -math.inf if at_least is None else math.ceil(at_least / step),
        -math.inf if above is None else math.floor(above / step) + 1,
    )
    highest = min(
        math.inf if at_most is None else math.floor(at_most / step),
        math.inf if below is None else math.ceil(below / step) - 1,
    )
    if lowest > highest:  # no whole number lies between them
        low = max(edge for edge in (at_least, above) if edge is not None)
        high = min(edge for edge in (at_most, below) if edge is not None)
        return float((low + high) / 2)
    start = min(max(1, lowest), highest)
    steps = start + position if start + position <= highest else max(lowest, highest - position)
    value = step * int(steps)
    return int(value) if value.denominator == 1 else float(value)
