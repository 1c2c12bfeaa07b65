"""Made-up values, judged by pydantic and jsonschema."""

import datetime
import decimal
import enum
import json
import re
import uuid
from typing import Annotated, Literal

import anthropic
import jsonschema
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import BaseModel, Field, HttpUrl

from whystop.mock.answer import RejectedError
from whystop.mock.examples import example_json
from whystop.mock.patterns import matching


class Colour(enum.Enum):
    RED = "red"


class Cat(BaseModel):
    kind: Literal["cat"]


class Dog(BaseModel):
    kind: Literal["dog"]


class Tree(BaseModel):
    children: list["Tree"]
    parent: "Tree | None"


class Sum(BaseModel):
    left: "Sum | int"
    right: "Sum | int"


class Number(BaseModel):
    value: int


class Product(BaseModel):
    left: "Product | Number"
    right: "Product | Number"


class Everything(BaseModel):
    age: int = Field(ge=18, lt=120)
    debt: int = Field(lt=0, multiple_of=5)
    share: float = Field(gt=0, lt=1)
    price: decimal.Decimal
    code: str = Field(pattern=r"^[A-Z]{3}-\d{4}$")
    slug: str = Field(pattern=r"^[a-z]+$", min_length=5, max_length=6)
    essay: str = Field(min_length=500)
    initial: str = Field(max_length=1)
    tags: set[str] = Field(min_length=3)
    pair: tuple[int, str]
    scores: dict[str, float] = Field(min_length=2)
    colour: Colour
    pet: Annotated[Cat | Dog, Field(discriminator="kind")]
    when: datetime.datetime
    day: datetime.date
    span: datetime.timedelta
    id: uuid.UUID
    site: HttpUrl
    note: str | None = None


@pytest.mark.parametrize("model", [Everything, Tree, Sum, Product])
def test_pydantic_accepts_the_example_of_its_schema(model):
    made = example_json(model.model_json_schema())
    model.model_validate_json(made)
    assert set(json.loads(made)) == set(model.model_fields)


def test_keywords_that_were_moved_into_a_description_still_hold():
    class Booking(BaseModel):
        code: str = Field(pattern=r"^[A-Z]{3}, \d{2,4}$", description="As printed (note: upper case).")
        name: str = Field(min_length=10, max_length=12)
        nights: int | None = Field(ge=5, le=9)
        share: float = Field(gt=1e-7, lt=0.5)
        guests: set[str] = Field(min_length=2)
        id: uuid.UUID

    Booking.model_validate_json(example_json(anthropic.transform_schema(Booking)))
    assert example_json({"type": "integer", "description": "Nights (minimum=5, multipleOf=4)"}) == "8"
    assert example_json({"type": "integer", "maximum": 3, "description": "Paid plans have minimum: 10"}) == "1"
    assert example_json({"type": "string", "description": "A glob pattern: *.{js,ts}"}) == '"Lisbon"'


@st.composite
def numbers(draw):
    low, step = draw(st.integers(-50, 50)), draw(st.sampled_from([None, 1, 3, 0.25]))
    bounds = {
        draw(st.sampled_from(["minimum", "exclusiveMinimum", "title"])): low,
        draw(st.sampled_from(["maximum", "exclusiveMaximum", "title"])): low + draw(st.integers(4, 50)),
    }
    return {"type": draw(st.sampled_from(["integer", "number"])), **bounds} | ({"multipleOf": step} if step else {})


def closed_object(properties):
    return {"type": "object", "properties": properties, "required": list(properties), "additionalProperties": False}


SCHEMAS = st.recursive(
    numbers()
    | st.builds(lambda size: {"type": "string", "minLength": size, "maxLength": size}, st.integers(0, 600))
    | st.sampled_from([{"type": "boolean"}, {"type": ["null", "string"]}, {"enum": [None, 2]}, {"const": 0}]),
    lambda inner: (
        st.builds(closed_object, st.dictionaries(st.text(max_size=4), inner, max_size=3))
        | st.builds(lambda items, least: {"type": "array", "items": items, "minItems": least}, inner, st.integers(0, 3))
        | st.builds(lambda branches: {"anyOf": branches}, st.lists(inner, min_size=1, max_size=3))
        | st.builds(lambda part: {"allOf": [part]}, inner)
    ),
    max_leaves=8,
)


@settings(derandomize=True, deadline=None, max_examples=200, database=None)
@given(SCHEMAS)
def test_the_example_fits_any_schema(schema):
    jsonschema.Draft202012Validator(schema).validate(json.loads(example_json(schema)))


def test_a_schema_that_is_too_wide_to_fill_gets_what_it_requires():
    schema = {"properties": {f"link{n}": {"$ref": "#"} for n in range(12)} | {"id": {"const": 1}}, "required": ["id"]}
    jsonschema.validate(json.loads(example_json(schema)), schema)


def test_a_long_chain_of_required_objects_is_followed_to_its_end():
    schema = {"const": 1}
    for _ in range(40):
        schema = closed_object({"next": schema})
    assert example_json(schema) == '{"next": ' * 40 + "1" + "}" * 40


def test_geminis_variant_has_capitals_and_counts_as_strings():
    schema = {"type": "ARRAY", "minItems": "2", "items": {"type": "INTEGER", "nullable": True}}
    assert example_json(schema) == "[1, 2]"


@pytest.mark.parametrize(
    "pattern",
    [
        r"^\+?[1-9]\d{1,14}$",
        r"^[\w.+-]+@[\w-]+\.[a-z]{2,}$",
        r"^(?:red|green)(-(light|dark)){2}$",
        r"^#[0-9a-fA-F]{6}$",
        r"^(?P<year>\d{4})-[^a-z\]]\s\x41.*?$",
        r"^(?!x)[а-я]+$",  # noqa: RUF001
    ],
)
def test_a_string_matches_its_pattern(pattern):
    assert re.search(pattern, matching(pattern))


@pytest.mark.parametrize(
    "schema",
    [
        {"$ref": "#"},
        {"$ref": "#/nowhere"},
        {"properties": {"self": {"$ref": "#"}}, "required": ["self"]},
        {"properties": 3},
        {"type": "array", "minItems": 10**12},
        {"type": "array", "minItems": 9000, "items": {"minLength": 9000}},
        {"type": "array", "minItems": 3000, "items": {"const": "x" * 3000}},
        {"type": "array", "minItems": 3000, "items": {"required": ["x" * 3000]}},
        {"minLength": "many"},
    ],
)
def test_a_schema_that_cannot_be_followed_is_rejected(schema):
    with pytest.raises(RejectedError, match="cannot follow a schema"):
        example_json(schema)
