"""Takes home folders, which name a person, out of what was imported."""

import re
from collections.abc import Callable
from typing import Any, TypeVar

import msgspec
from msgspec import Struct, structs

T = TypeVar("T")

# The files come from any machine. The last form is how lm-eval spells a model's path in a folder's name.
HOME = re.compile(
    r"""(?<![\w.~-])(?<!:/)(?:(?:/[\w.-]+){0,4}?/(?:home\d*|[Uu]sers)/[^/\s"',:;]+|/root(?![\w.-]))"""
    r"""|\b[A-Za-z]:[/\\]+[Uu]sers[/\\]+(?:[^/\\\n"':]{1,64}(?=[/\\])|[^/\\\s"']+)"""
    r"|(?<![^/])__(?:home|Users)__[^/]+?(?=__|/|$)"
)
_MAY_HAVE_HOME = re.compile(rb"[/\\_](home|[Uu]sers|root)")


def without_homes(value: T) -> T:
    """Text, or any data or record, with `~` for each home folder in it."""
    if not _MAY_HAVE_HOME.search(msgspec.json.encode(value)):
        return value
    changed: T = with_leaves(value, _short, change_key=_short)
    return changed


def _short(value: Any) -> Any:
    return HOME.sub("~", value) if isinstance(value, str) else value


def with_leaves(value: Any, change: Callable[[Any], Any], change_key: Callable[[Any], Any] = str) -> Any:
    """A copy of nested data or records, in which `change` has had each single value."""
    if isinstance(value, dict):
        return {change_key(key): with_leaves(item, change, change_key) for key, item in value.items()}
    if isinstance(value, list):
        return [with_leaves(item, change, change_key) for item in value]
    if isinstance(value, Struct):
        return structs.replace(value, **with_leaves(structs.asdict(value), change, change_key))
    return change(value)
