"""Writes command-line flags, and finds them among a spec's `args`."""

import shlex
from collections.abc import Iterable, Mapping, Sequence


def flags(values: Mapping[str, object]) -> list[str]:
    """Each flag with its value. True gives the flag alone, and None or False leaves it out."""
    words = []
    for flag, value in values.items():
        if value is True:
            words.append(flag)
        elif value is not None and value is not False:
            words += [flag, str(value)]
    return words


def flag_names(words: Iterable[str]) -> list[str]:
    """The flag that each word is, in one spelling: `--max_num_seqs=4` gives `--max-num-seqs`. A value gives ''."""
    return [word.partition("=")[0].replace("_", "-") if word.startswith("-") else "" for word in words]


def flag_value(words: Sequence[str], flag: str) -> str | None:
    """What follows the flag's last appearance, after `=` or as the next word."""
    found = [index for index, name in enumerate(flag_names(words)) if name == flag]
    if not found:
        return None
    _, equals, value = words[found[-1]].partition("=")
    return value if equals else next(iter(words[found[-1] + 1 :]), None)


def unless_given(values: Mapping[str, object], args: Iterable[str]) -> dict[str, object]:
    """Those of the flags that `args` doesn't set itself."""
    given = set(flag_names(args))
    return {flag: value for flag, value in values.items() if flag not in given}


def as_words(command: str | Sequence[str] | None) -> list[str]:
    """Raises ValueError for text whose quotes don't close."""
    return shlex.split(command) if isinstance(command, str) else list(command or ())
