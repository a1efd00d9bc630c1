"""When a run has measured enough. The rules are in the analysis, and `benchproof.api` joins the two."""

from collections.abc import Mapping, Sequence
from typing import Protocol

from benchproof.record.types import Cell


class StoppingRule(Protocol):
    def rounds_due(self, cells: Sequence[Cell], run: str | None) -> Mapping[Cell, int]:
        """How many rounds each cell is to have in all.

        It is asked first with no run. Whenever those rounds have been taken, it is asked again with the id of the run
        that holds them. The run ends once it raises no number.
        """
