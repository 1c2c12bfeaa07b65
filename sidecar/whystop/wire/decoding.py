"""JSON -> typed values. Fields that nobody asks for are skipped, and one awkward field does not cost the others."""

import json
from contextlib import suppress
from functools import cache
from types import UnionType
from typing import Any, Generic, Protocol, TypeVar, Union, get_args, get_origin

import msgspec
from msgspec import Raw

from whystop.wire.document import TOO_LARGE
from whystop.wire.limits import MAX_OBJECTS, MAX_PARTS, Fault, UnreadableError

T = TypeVar("T")

ABSENT = Raw()  # the default of a field that is only found, and not decoded

_FAILURES = (ValueError, RecursionError, OverflowError, msgspec.DecodeError)
_MAY_HOLD_TOO_MANY_PARTS = 3 * MAX_PARTS  # bytes: an object and its comma take three
_UNUSABLE = object()
_skim = msgspec.json.Decoder(Raw).decode
_fields = cache(msgspec.structs.fields)


class Shape(msgspec.Struct, gc=False):
    """The fields of an object that we read. Each needs a default."""


class Camel(Shape, rename="camel"):
    """A shape whose fields are spelt in camel case on the wire."""


class Witness(Protocol):
    def lose_field(self) -> None:
        """Hear that a field was left out, because its value is of a type that we do not expect."""


class Decoder(Generic[T]):
    def __init__(self, shape: type[T]) -> None:
        self._shape: Any = shape
        self._decode = msgspec.json.Decoder(shape, strict=False).decode

    def decode(self, document: bytes, witness: Witness | None = None) -> T:
        if len(document) > _MAY_HOLD_TOO_MANY_PARTS:
            return self._decode_large(document, witness)
        try:
            return self._decode(document)
        except _FAILURES:
            return self._decode_leniently(document, witness)

    def _decode_large(self, document: bytes, witness: Witness | None) -> T:
        if len(document) > MAX_OBJECTS and _can_grow(self._shape):
            _refuse_crowded(document, b"{")
        try:
            value = self._decode(document)
        except msgspec.ValidationError:
            value = self._decode_leniently(document, witness)
        except _FAILURES:
            try:  # long log probabilities are too many for the lenient parser
                value = self._decode(document.replace(b"-Infinity", b"null"))
            except _FAILURES:
                value = self._decode_leniently(document, witness)
        _refuse_many_parts(value)
        return value

    def _decode_leniently(self, document: bytes, witness: Witness | None) -> T:
        _refuse_crowded(document, b"{[,")
        salvage = _Salvage()
        value = salvage.convert(load_leniently(document), self._shape)
        if value is _UNUSABLE:
            raise UnreadableError(Fault.INVALID)
        if salvage.lost_something and witness:
            witness.lose_field()
        return value  # type: ignore[no-any-return]


def load_leniently(document: bytes) -> Any:
    """The standard parser takes what msgspec will not: half a surrogate pair, NaN and Infinity.

    The cause of its UnreadableError is that parser's own error, which says where the fault is.
    """
    if document == TOO_LARGE:
        raise UnreadableError(Fault.TOO_LARGE)
    try:
        return json.loads(document.decode(errors="replace"), strict=False, parse_constant=lambda name: None)
    except _FAILURES as error:
        raise UnreadableError(Fault.INVALID) from error


def is_strict_json(document: bytes | bytearray) -> bool:
    try:
        _skim(document)
    except _FAILURES:
        return False
    return True


def is_json(document: bytes) -> bool:
    try:
        if not is_strict_json(document):
            _refuse_crowded(document, b"{[,")
            load_leniently(document)
    except UnreadableError:
        return False
    return True


def is_stump(last_document: bytes) -> bool:
    """Whether the document at the end of a stream is only the start of one."""
    return last_document != TOO_LARGE and not is_json(last_document)


def is_filled(value: Raw) -> bool:
    """Whether a value that was not decoded is more than null or an empty array or object."""
    return len(value) > 0 and bytes(memoryview(value)[:256]).strip(b"[]{} \t\r\n") not in (b"", b"null")


@cache
def _can_grow(shape: Any, around: tuple[Any, ...] = ()) -> bool:
    """Whether a decoded `shape` can hold any number of objects. Requests cannot, which spares prompts a pass."""
    if isinstance(shape, type) and issubclass(shape, Shape):
        return shape not in around and any(_can_grow(field.type, (*around, shape)) for field in _fields(shape))
    if get_origin(shape) in (UnionType, Union):
        return any(_can_grow(option, around) for option in get_args(shape))
    return shape not in (str, int, bool, type(None), Raw)


def _refuse_crowded(document: bytes, marks: bytes) -> None:
    if len(document) > MAX_OBJECTS and sum(map(document.count, marks)) > MAX_OBJECTS:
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


class _Salvage:
    """Converts loaded JSON to a shape, without the parts that are of another type."""

    def __init__(self) -> None:
        self.lost_something = False
        self._attempts = 0

    def convert(self, value: Any, shape: Any) -> Any:
        self._attempts += 1
        if self._attempts > MAX_PARTS:
            raise UnreadableError(Fault.TOO_LARGE)
        with suppress(*_FAILURES):
            if shape is Raw:
                return Raw(json.dumps(value, ensure_ascii=False).encode(errors="replace"))
            return msgspec.convert(value, shape, strict=False)
        for option in get_args(shape) if get_origin(shape) in (UnionType, Union) else (shape,):
            if get_origin(option) is list and isinstance(value, list):
                items = (self.convert(item, get_args(option)[0]) for item in value)
                return [item for item in items if item is not _UNUSABLE]
            if isinstance(value, dict) and isinstance(option, type) and issubclass(option, Shape):
                present = (f for f in _fields(option) if f.encode_name in value)
                fields = {f.name: self.convert(value[f.encode_name], f.type) for f in present}
                return option(**{name: field for name, field in fields.items() if field is not _UNUSABLE})
        self.lost_something |= bool(value)  # some servers write "nothing" as false, "" or []
        return _UNUSABLE
