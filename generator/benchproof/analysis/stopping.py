"""Rules for how many rounds each cell gets. Each is a `StoppingRule`, as the runner knows it."""

from collections.abc import Sequence
from dataclasses import dataclass

from benchproof.record.types import Cell


@dataclass(frozen=True)
class FixedRounds:
    """It never looks at the results, so one 95% interval at the end is an honest one."""

    rounds: int

    def rounds_due(self, cells: Sequence[Cell], run: str | None) -> dict[Cell, int]:
        return dict.fromkeys(cells, self.rounds)
