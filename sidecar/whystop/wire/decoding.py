"""JSON -> typed values. Fields that nobody asks for are skipped, and one awkward field does not cost the others."""

import json
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from itertools import count
from types import UnionType
from typing import Any, Generic, TypeVar, Union, get_args, get_origin

import msgspec

from whystop.wire.document import TOO_LARGE
from whystop.wire.limits import MAX_OBJECTS, MAX_PARTS, Fault, UnreadableError

T = TypeVar("T")

_FAILURES = (ValueError, RecursionError, OverflowError, msgspec.DecodeError)
_UNUSABLE = object()
_skim = msgspec.json.Decoder(msgspec.Raw).decode


class Shape(msgspec.Struct, gc=False):
    """The fields of an object that we read. Each needs a default."""


class Decoder(Generic[T]):
    def __init__(self, shape: type[T]) -> None:
        self._shape: Any = shape
        self._decode = msgspec.json.Decoder(shape, strict=False).decode

    def decode(self, document: bytes) -> T:
        if len(document) > 3 * MAX_PARTS:  # an object and its comma take three bytes
            return self._decode_large(document)
        try:
            return self._decode(document)
        except _FAILURES:
            return self._decode_leniently(document)

    def _decode_large(self, document: bytes) -> T:
        if len(document) > MAX_OBJECTS and _can_grow(self._shape):
            _refuse_crowded(document, b"{")
        try:
            value = self._decode(document)
        except msgspec.ValidationError:
            value = self._decode_leniently(document)
        except _FAILURES:
            try:  # long log probabilities are too many for the lenient parser
                value = self._decode(document.replace(b"-Infinity", b"null"))
            except _FAILURES:
                value = self._decode_leniently(document)
        _refuse_many_parts(value)
        return value

    def _decode_leniently(self, document: bytes) -> T:
        value = _salvage(_load_leniently(document), self._shape, count())
        if value is _UNUSABLE:
            raise UnreadableError(Fault.INVALID)
        return value  # type: ignore[no-any-return]


def is_json(document: bytes) -> bool:
    try:
        _skim(document)
    except _FAILURES:
        try:
            _load_leniently(document)
        except UnreadableError:
            return False
    return True


@cache
def _can_grow(shape: Any) -> bool:
    """Whether a decoded `shape` can hold any number of objects. Requests cannot, which spares prompts a pass."""
    if isinstance(shape, type) and issubclass(shape, Shape):
        return any(_can_grow(field.type) for field in _fields(shape))
    if get_origin(shape) in (UnionType, Union):
        return any(map(_can_grow, get_args(shape)))
    return shape not in (str, int, bool, type(None))


def _refuse_crowded(document: bytes, marks: bytes) -> None:
    if sum(map(document.count, marks)) > MAX_OBJECTS:
        raise UnreadableError(Fault.TOO_LARGE)


def _refuse_many_parts(value: object) -> None:
    parts = [value]
    for part in parts:
        if isinstance(part, Shape):
            parts += [field for field in msgspec.structs.astuple(part) if isinstance(field, Shape | list)]
        elif isinstance(part, list) and part and isinstance(part[0], Shape):
            parts += part[:MAX_PARTS]
        if len(parts) > MAX_PARTS:
            raise UnreadableError(Fault.TOO_LARGE)


def _load_leniently(document: bytes) -> Any:
    """The standard parser takes what msgspec will not: half a surrogate pair, NaN and Infinity."""
    if document == TOO_LARGE:
        raise UnreadableError(Fault.TOO_LARGE)
    _refuse_crowded(document, b"{[,")
    try:
        return json.loads(document.decode(errors="replace"), strict=False)
    except _FAILURES:
        raise UnreadableError(Fault.INVALID) from None


def _salvage(value: Any, shape: Any, attempts: Iterator[int]) -> Any:
    """`value` as `shape`, without the parts that are of another type."""
    if next(attempts) > MAX_PARTS:
        raise UnreadableError(Fault.TOO_LARGE)
    with suppress(*_FAILURES):
        return msgspec.convert(value, shape, strict=False)
    for option in get_args(shape) if get_origin(shape) in (UnionType, Union) else (shape,):
        if get_origin(option) is list and isinstance(value, list):
            items = (_salvage(item, get_args(option)[0], attempts) for item in value)
            return [item for item in items if item is not _UNUSABLE]
        if isinstance(value, dict) and isinstance(option, type) and issubclass(option, Shape):
            present = (f for f in _fields(option) if f.encode_name in value)
            fields = {f.name: _salvage(value[f.encode_name], f.type, attempts) for f in present}
            return option(**{name: field for name, field in fields.items() if field is not _UNUSABLE})
    return _UNUSABLE


_fields = cache(msgspec.structs.fields)
