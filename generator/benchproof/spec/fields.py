"""The building blocks of the spec's types. Each key's field gives its type, its description and its role."""

from enum import Enum
from functools import cache
from typing import Annotated, Literal, NamedTuple, get_type_hints

from msgspec import Meta, Struct

from benchproof.record.secrets import SecretForm

Name = Annotated[str, Meta(min_length=1, max_length=200)]
Count = Annotated[int, Meta(ge=1, le=100_000_000)]
Whole = Annotated[int, Meta(ge=0, le=100_000_000)]
Positive = Annotated[float, Meta(gt=0)]
NonNegative = Annotated[float, Meta(ge=0)]
Counts = Annotated[list[Count], Meta(min_length=1, extra_json_schema={"uniqueItems": True})]

KeyPath = tuple[str | int, ...]


class Role(Enum):
    """What a key decides. Comparing, resuming and estimating all go by this."""

    SETUP = "what is measured"  # results that differ in it are not alike
    YARDSTICK = "which requests count as good"  # as SETUP, but it changes no request and no speed
    PROCEDURE = "how much is measured, or how a server is reached"  # results that differ in it can be compared
    JUDGEMENT = "how results are judged"  # it may change after a run, which leaves a trace
    DESCRIPTIVE = "nothing"  # it words or shows the results, or bounds a wait


FIXED_IN_A_RUN = (Role.SETUP, Role.YARDSTICK, Role.PROCEDURE)
# Who acts on an engine's key: benchproof's client; benchproof in launching, or in placing the launch; every
# production engine's driver; only some drivers; or nobody, since it is the author's word.
Applier = Literal["client", "launch", "place", "portable", "driver", "author"]


class Traits(NamedTuple):
    role: Role
    by: Applier
    secret: SecretForm | None
    merged: bool  # a variant adds to the default's map, and does not replace it
    alters_replies: bool  # those to requests that come one at a time, as a check's do


def doc(
    text: str,
    role: Role = Role.SETUP,
    by: Applier = "driver",
    secret: SecretForm | None = None,
    merged: bool = False,
    alters_replies: bool = True,
) -> Meta:
    """A key's description, for editors and for the manual, and its traits."""
    return Meta(
        description=text,
        extra={"traits": Traits(role, by, secret, merged, alters_replies and role is not Role.DESCRIPTIVE)},
    )


@cache
def traits(section: type[Struct]) -> dict[str, Traits]:
    """Of each key that a spec can give in the section."""
    hints = get_type_hints(section, include_extras=True)
    metas = ((key, meta) for key, hint in hints.items() for meta in getattr(hint, "__metadata__", ()))
    return {key: meta.extra["traits"] for key, meta in metas if meta.extra}


def keys_with(section: type[Struct], *roles: Role) -> frozenset[str]:
    return frozenset(key for key, own in traits(section).items() if own.role in roles)


class Section(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    pass


class Problem(Struct, frozen=True):
    """Something wrong at a place in a YAML file. With `at_key`, the key is wrong and not its value."""

    path: KeyPath
    message: str
    at_key: bool = False
