"""Decides whether a version that is being published is older than another, and so must not become the latest."""

import re

from benchproof.report.site.git.pages_branch import PagesBranch
from benchproof.report.site.git.repository import Repository

# Digits that run on into letters, as those of a commit's hash do, are no version's number.
_NUMBERED = re.compile(r"(\D*?)[vV]?(\d+(?:[.-]\d+)+|\d+(?![A-Za-z\d]))")


def why_older(repository: Repository, branch: PagesBranch, version: str, commit: str, other: str) -> str | None:
    """Returns the reason that `version` is older than `other`, as a clause, or None if it is not older.

    The numbers in the names decide. A commit that is behind the other's is older whatever its name, and where the
    names give no order, so is a commit on a side branch.
    """
    prefix, numbers = _parts(version)
    other_prefix, other_numbers = _parts(other)
    names_give_order = prefix == other_prefix and numbers != other_numbers
    if names_give_order and numbers < other_numbers:
        return f"its number is lower than that of {other}"
    edition = branch.edition(other)
    if not edition or not repository.lacks(commit, edition.commit):
        return None
    if names_give_order and repository.lacks(edition.commit, commit):
        return None
    return f"its commit is behind that of {other}"


def _parts(version: str) -> tuple[str, list[int]]:
    """Splits `release-v1.10-rc1` into `release-` and [1, 10]."""
    match = _NUMBERED.match(version)
    return (match[1], [int(number) for number in re.split("[.-]", match[2])]) if match else (version, [])
