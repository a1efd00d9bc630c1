"""What a page, an export or the gate says of a retraction."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote

from benchproof.analysis.experiment import Experiment
from benchproof.errors import BenchproofError
from benchproof.report.markdown import Md
from benchproof.text import wording


@dataclass(frozen=True)
class Retracted:
    heading: str  # a statement with no full stop
    reason: str
    is_own: bool  # False if it is of a report that lends results to this one
    successor: str | None  # the name of the report to read in its place

    @property
    def successor_page(self) -> Md:
        """From any page of a report."""
        return Md(f"../{quote(self.successor or '')}/index.md")

    def __str__(self) -> str:
        successor = f" It is superseded by the report {self.successor}." if self.successor else ""
        return f"{self.heading}: {self.reason}{successor}"


def retractions_in_words(experiment: Experiment) -> list[Retracted]:
    """The report's own stands first."""
    found = []
    for retraction in experiment.retractions:
        notice, is_own = retraction.notice, retraction.report == experiment.file.report
        subject = "This report" if is_own else f"This report takes results from “{retraction.title}”, which"
        heading = f"{subject} was retracted on {notice.day}"
        found.append(Retracted(heading, wording.sentence(notice.reason), is_own, notice.superseded_by))
    return found


def marked_if_retracted(experiment: Experiment, rows: Iterator[dict[str, Any]]) -> Iterator[dict[str, Any]]:
    """A table has no heading to say it in, so each row gains the column `retracted`."""
    found = retractions_in_words(experiment)
    return (row | {"retracted": str(found[0])} for row in rows) if found else rows


def refuse_retracted(experiment: Experiment) -> None:
    """For a command whose success would say that the results are sound."""
    if found := retractions_in_words(experiment):
        raise BenchproofError(f"{found[0]} Nothing can pass on retracted results.")
