"""How a claim came out elsewhere: in an earlier run, or in a report that lends its results."""

from typing import Literal

from msgspec import Struct

from benchproof.record.types import Cell
from benchproof.spec.page import Claim

Status = Literal["holds", "fails", "not-shown"]
Cause = Literal["missing", "withheld", "doubtful", "stated", "noisy", "first"]  # why it is not shown, gravest first


class PastClaim(Struct, frozen=True):
    """It refers to no run or result, so that it can be cached, and so it carries the words that its own page had."""

    claim: Claim
    status: Status
    causes: set[Cause]
    cells: list[Cell]  # of the cases that decided it
    text: str
    evidence: str
    first_evidence: str  # of the first case that decided it

    @property
    def is_unmet(self) -> bool:
        """True if it had its results, and they did not bear it out."""
        return self.status == "fails" or bool(self.causes - {"missing", "first"})
