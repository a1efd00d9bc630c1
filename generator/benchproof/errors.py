"""The errors that are told to the user without a traceback. Any other exception is a bug."""

import difflib
from collections.abc import Iterable


class BenchproofError(Exception):
    """A message that says where, what, and how to mend it."""

    exit_code = 1


class InputError(BenchproofError):
    """Bad usage, or a file that can't be used as it is."""

    exit_code = 2


class EngineError(BenchproofError):
    """An engine did not start, or died. `cause` says so in a sentence, and `log_tail` is how its log ends."""

    def __init__(self, cause: str, log_tail: str = "") -> None:
        super().__init__(f"{cause} {log_tail}".rstrip())
        self.cause = cause


class IntegrityError(BenchproofError):
    """Stored data does not match its hashes."""


def suggest(word: str, choices: Iterable[str]) -> str:
    """A sentence that offers the nearest choice, or all of them if none is near."""
    known = {choice.lower(): choice for choice in choices}
    if nearest := difflib.get_close_matches(word.lower(), known, n=1):
        return f"Did you mean '{known[nearest[0]]}'?"
    return f"Choose from: {', '.join(known.values())}." if known else "There is none to choose from."
