"""Writes command-line flags, and finds them among a spec's `args`."""

from collections.abc import Iterable, Mapping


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
