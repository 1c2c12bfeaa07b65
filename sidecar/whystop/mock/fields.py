"""Finding values in a request body, whatever it holds."""

from collections.abc import Iterator
from typing import Any

from whystop.mock.answer import Json


def find_all(body: object, *paths: str) -> Iterator[Any]:
    """The values at the dotted paths. Google takes a name in either spelling, so `a_b` also finds `aB`."""
    for path in paths:
        value = body
        for key in path.split("."):
            value = value.get(key, value.get(_camel_case(key))) if isinstance(value, dict) else None
        if value is not None:
            yield value


def find(body: object, *paths: str) -> Any:
    """The value at the first of the paths that has one."""
    return next(find_all(body, *paths), None)


def objects(value: object) -> list[Json]:
    """The objects in a list, or the value itself if it is one."""
    return [each for each in (value if isinstance(value, list) else [value]) if isinstance(each, dict)]


def text(value: object) -> str | None:
    return value if isinstance(value, str) else None


def _camel_case(name: str) -> str:
    first, *others = name.split("_")
    return first + "".join(map(str.capitalize, others))
