"""A figure or a check that belongs to no cell, with the run and the file that have it."""

from dataclasses import dataclass

from benchproof.analysis.reduce.runs import Run
from benchproof.analysis.stats.intervals import clopper_pearson
from benchproof.metrics import METRICS
from benchproof.record.types import Check, Figure, Launch
from benchproof.scoring.recounts import Recount


@dataclass(frozen=True, eq=False)
class FigureResult:
    figure: Figure  # `variant` and `group` are filled in from its cell
    run: Run
    file: str
    round: int | None = None
    recount: Recount | None = None

    @property
    def title(self) -> str:
        figure = self.figure
        name = figure.title or (METRICS[figure.metric].title if figure.metric in METRICS else figure.metric)
        return f"{name} ({figure.label})" if figure.label else name

    @property
    def unit(self) -> str:
        figure = self.figure
        return figure.unit or (METRICS[figure.metric].unit if figure.metric in METRICS else "")

    @property
    def subject(self) -> str:
        figure = self.figure
        scope = str(figure.cell or " / ".join(filter(None, (figure.group, figure.variant))))
        return f"{scope}, round {self.round}" if self.round else scope


@dataclass(frozen=True, eq=False)
class CheckResult:
    check: Check
    run: Run
    file: str
    recount: Recount | None = None  # None: it has only a count

    @property
    def launch(self) -> Launch | None:
        """The variant's last in the run, where the page names it as the run did."""
        return next(
            (launch for launch in self.run.manifest.launches[::-1] if launch.variant == self.check.variant), None
        )

    @property
    def interval(self) -> tuple[float, float] | None:
        check = self.check
        return clopper_pearson(check.passed, check.total) if check.passed is not None and check.total else None
