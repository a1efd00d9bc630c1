"""The building blocks of the spec's types, from which its JSON Schema is generated."""

from typing import Annotated

from msgspec import Meta, Struct

Name = Annotated[str, Meta(min_length=1, max_length=200)]
Count = Annotated[int, Meta(ge=1, le=100_000_000)]
Whole = Annotated[int, Meta(ge=0, le=100_000_000)]
Positive = Annotated[float, Meta(gt=0)]
NonNegative = Annotated[float, Meta(ge=0)]
Counts = Annotated[list[Count], Meta(min_length=1, extra_json_schema={"uniqueItems": True})]

KeyPath = tuple[str | int, ...]


def doc(text: str) -> Meta:
    """A key's description, for editors and for the manual."""
    return Meta(description=text)


class Section(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    pass


class Problem(Struct, frozen=True):
    """Something wrong at a place in a YAML file. With `at_key`, the key is wrong and not its value."""

    path: KeyPath
    message: str
    at_key: bool = False
