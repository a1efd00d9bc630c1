"""Finds the paths, addresses and variables that a piece of a spec or of a script names."""

import re

# A run of characters between those that part a command's words, a flag from its value, or a mount's two sides.
WORD = re.compile(r"""(?P<here>\$PWD/|\$\{PWD\}/)?(?P<word>[^\s=,@:;|&<>()\[\]{}"'`$]+)""")
ADDRESS = re.compile(r"""\b[a-z][a-z0-9+.-]{0,20}://[^\s"'<>]+""", re.IGNORECASE)
VARIABLE = re.compile(r"\$\{?([A-Za-z_]\w*)", re.ASCII)
_WITH_VARIABLES = re.compile(r"""(?:\$\{\w+\}|[^\s=,@:;|&<>()\[\]{}"'`])+""")
_FILE_NAME = re.compile(r"[\w.-]*\.[A-Za-z][A-Za-z0-9]{0,10}")


def may_be_path(word: str) -> bool:
    """A plain word is not taken for one, since `serve` or `tests` may well be a folder's name too."""
    return not word.startswith("-") and ("/" in word or word == "~" or bool(_FILE_NAME.fullmatch(word)))


def paths_in(text: str) -> list[str]:
    """One that starts with a variable is given with it."""
    return [word for word in _WITH_VARIABLES.findall(ADDRESS.sub(" ", text)) if may_be_path(word)]


# The keys whose whole value is a file or a folder, or may be one.
FILE_KEYS = frozenset({"dataset", "trace", "trace_map", "file", "include_path", "ca_file", "model_config"})
MODEL_KEYS = frozenset({"model", "tokenizer"})
