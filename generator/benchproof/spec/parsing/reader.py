"""Reads the YAML of a spec, a map or a `--set` value into nodes, which keep their text and their positions.

The parser is the one that PyYAML writes in Python. libyaml is quicker, but it refuses `{a:[1]}` and the two escapes
that JSON writes for an emoji, and its messages say less.
"""

from collections.abc import Iterator
from typing import Any

import yaml

from benchproof.errors import InputError
from benchproof.spec.parsing.scalars import UNSEEN

MAX_DEPTH = 32
# These two are counted after aliases are expanded.
MAX_VALUES = 200_000
MAX_CHARACTERS = 16_000_000

TOO_DEEP = f"nested deeper than the limit of {MAX_DEPTH} levels."
TOO_MANY_VALUES = f"the file expands to over {MAX_VALUES:,} values, the limit."


class _Loader(yaml.SafeLoader):
    """Stops at the first value past the limit, so that the rest of the text costs no time."""

    def __init__(self, text: str, name: str) -> None:
        super().__init__(text)
        self.name = name  # PyYAML puts it in every position
        self._values = 0

    def compose_node(self, parent: yaml.Node | None, index: Any) -> yaml.Node:
        self._values += 1
        if self._values > MAX_VALUES:
            raise error_at(self.peek_event().start_mark, TOO_MANY_VALUES)  # type: ignore[no-untyped-call]
        return super().compose_node(parent, index)


def read_nodes(text: str, name: str) -> yaml.Node | None:
    """The root node, or None if the text has no value. `name` stands for the text in errors."""
    try:
        return _Loader(text, name).get_single_node()
    except yaml.MarkedYAMLError as error:
        raise error_at(error.problem_mark, explain(error, text)) from None
    except yaml.reader.ReaderError as error:
        row = text.count("\n", 0, error.position) + 1
        raise InputError(f"{name}:{row}: a control character. Remove it.") from None
    except (OverflowError, ValueError):
        raise InputError(f"{name}: a \\U escape names no character. Write a backslash as \\\\.") from None
    except RecursionError:
        raise InputError(f"{name}: {TOO_DEEP}") from None


def scalar_tokens(text: str) -> Iterator[yaml.ScalarToken]:
    """The keys and single values of valid YAML, in order. Unlike a node, a token starts after its anchor or tag."""
    return (token for token in yaml.scan(text, yaml.SafeLoader) if isinstance(token, yaml.ScalarToken))


def place(mark: Any) -> str:
    return str(mark.name) if mark.name.startswith("--set") else f"{mark.name}:{mark.line + 1}:{mark.column + 1}"


def error_at(mark: Any, message: str) -> InputError:
    return InputError(f"{place(mark)}: {message}")


def explain(error: yaml.MarkedYAMLError, text: str) -> str:
    """The parser's complaint about a text, and the likely remedy."""
    cause = ", ".join(filter(None, (error.context, error.problem)))
    return f"not valid YAML: {cause}. {_hint(error, text)}"


def _hint(error: yaml.MarkedYAMLError, text: str) -> str:
    """The parser often stumbles a line after the cause."""
    lines = text.split("\n")
    last = error.problem_mark.line if error.problem_mark else 0
    for row, line in list(enumerate(lines, 1))[max(0, last - 1) : last + 1]:
        if line.startswith("```"):
            return "Remove the lines of backticks."
        if unseen := [name for character, name in UNSEEN.items() if character in line]:
            return f"Line {row} has {unseen[0]}. Retype it."
    if "'\\t'" in str(error.problem):
        return "Indent with spaces."
    if (first := lines[0].strip()) and last < 4 and not any(sign in first for sign in "#:-{[%"):
        return "Put `#` before a heading."
    if "mapping values are not allowed" in str(error.problem) and lines[last].count(": ") > 1:
        return "Put text that has a colon in quotes."
    return "Check indentation and quotes."
