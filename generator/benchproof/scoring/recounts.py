"""What came of working a stored result out again. The analysis reads these, and does no I/O."""

from typing import NamedTuple


class Subject(NamedTuple):
    file: str
    name: str  # a check's, or a figure's metric
    variant: str
    group: str | None


class Recount(NamedTuple):
    kept: int = 0  # the cases or positions that could not be worked out again, and stand as the run gave them
    scorer: str | None = None  # the program whose verdicts those are, if the record names one
    stored: str | None = None  # the run's own result, if it was another
