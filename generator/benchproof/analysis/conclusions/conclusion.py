"""What every conclusion has."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, Literal, NamedTuple

from benchproof.analysis.assessment import Change, Support
from benchproof.analysis.claims.results import ClaimResult, Level
from benchproof.analysis.compare.comparisons import Comparison
from benchproof.analysis.reduce.cells import CellResult
from benchproof.record.types import Cell

Kind = Literal[
    "ranking", "change", "trade-off", "recommendation", "quality", "claim", "shift", "cause", "bottleneck",
    "replication", "headroom",
]  # fmt: skip


class Cited(NamedTuple):
    """A figure that a conclusion rests on, and the one that it is set against."""

    cell: CellResult
    metric: str
    against: CellResult | None = None


@dataclass(frozen=True, eq=False, kw_only=True)
class Conclusion:
    kind: ClassVar[Kind]
    support: Support
    cited: Sequence[Cited] = ()

    @cached_property
    def cells(self) -> list[Cell]:
        """Those that it speaks of."""
        return list({side.cell: None for figure in self.cited for side in (figure.cell, figure.against) if side})

    @property
    def has_news(self) -> bool:
        """False if it only says that no difference or fault was found."""
        return True

    @property
    def is_graded(self) -> bool:
        """False if it says only that something can't be told. That is no statement about the servers."""
        return True


@dataclass(frozen=True, eq=False, kw_only=True)
class Claimed(Conclusion):
    """How one of the author's claims came out."""

    kind = "claim"
    result: ClaimResult

    @cached_property
    def cells(self) -> list[Cell]:
        return list({case.cell: None for case in self.result.judgements if case.cell})

    @property
    def variants(self) -> list[str]:
        """Those whose cases decided it."""
        names = (case.cell.variant if case.cell else case.variant for case in self.result.deciding)
        return list(dict.fromkeys(filter(None, names)))

    @property
    def is_graded(self) -> bool:
        return self.result.status != "not-shown"


def claimed(result: ClaimResult) -> Claimed:
    cited, metric = [], result.claim.metric
    for evidence in (case.latest or case.evidence for case in result.deciding):
        if isinstance(evidence, Comparison):
            cited.append(Cited(evidence.pair.candidate, metric, evidence.pair.baseline))
        elif isinstance(evidence, Level) and evidence.source:
            cited.append(Cited(evidence.source, metric))
    return Claimed(support=result.support, cited=cited, result=result)


def citing(changes: Iterable[Change]) -> list[Cited]:
    return [Cited(change.pair.candidate, change.metric, change.pair.baseline) for change in changes]
