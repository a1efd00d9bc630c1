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


def flag_values(words: Sequence[str], flag: str) -> dict[int, str]:
    """What follows each appearance of the flag, after `=` or as the next word, by the flag's position."""
    values = {}
    for index, name in enumerate(flag_names(words)):
        if name == flag and "=" in words[index]:
            values[index] = words[index].partition("=")[2]
        elif name == flag and index + 1 < len(words):
            values[index] = words[index + 1]
    return values


def flag_value(words: Sequence[str], flag: str) -> str | None:
    """What follows the flag's last appearance."""
    return next(reversed(flag_values(words, flag).values()), None)


def unless_given(values: Mapping[str, object], args: Iterable[str]) -> dict[str, object]:
    """Those of the flags that `args` doesn't set itself."""
    given = set(flag_names(args))
    return {flag: value for flag, value in values.items() if flag not in given}


def as_words(command: str | Sequence[str] | None) -> list[str]:
    """Raises ValueError for text whose quotes don't close."""
    return shlex.split(command) if isinstance(command, str) else list(command or ())
