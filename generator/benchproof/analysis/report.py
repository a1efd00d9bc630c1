"""A report as the analysis leaves it. Pages, exports, the gate and the terminal only show it."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING

from benchproof.analysis.compare.borrowing import Lenders, loans
from benchproof.analysis.compare.comparisons import Comparison, Pair, compare_all, make_pairs
from benchproof.analysis.compare.findings import CheckResult, FigureResult, gather
from benchproof.analysis.compare.paired_checks import CheckPair, pair_checks
from benchproof.analysis.compare.selection import Selection, select
from benchproof.analysis.history.tracks import Shift, Track, find_shifts, find_tracks
from benchproof.analysis.reduce.cells import CellResult
from benchproof.analysis.reduce.loads import has_tokens
from benchproof.analysis.reduce.runs import Run
from benchproof.errors import InputError, suggest
from benchproof.metrics import METRICS
from benchproof.metrics.speed import OF_REASONING
from benchproof.record.types import Cell
from benchproof.spec.file import SpecFile
from benchproof.spec.model import Spec

if TYPE_CHECKING:
    from benchproof.analysis.attempts import Attempt
    from benchproof.analysis.conclusions.citations import Prose
    from benchproof.analysis.conclusions.claims import ClaimResult
    from benchproof.analysis.conclusions.conclusion import Conclusion
    from benchproof.analysis.conclusions.headline import Headline
    from benchproof.analysis.contests import Contests
    from benchproof.analysis.goal.recommendation import Recommendation
    from benchproof.analysis.limitations import Limitation
    from benchproof.analysis.weighing import Weighing

Sweep = tuple[str | None, str]  # a group and a workload

# Each row gives the main table one column: the first metric in it that the workload has.
_MAIN_COLUMNS = (
    ("goodput_req_s",),
    ("slo_attainment",),
    ("user_tok_s",),
    ("ttft_p50_ms", "ttft_mean_ms", "e2e_p50_ms"),
    ("ttft_p99_ms", "ttft_p95_ms", "ttft_p90_ms"),
    ("cap_wait_mean_ms",),
    ("first_answer_p50_ms",),
    ("reasoning_share",),
    ("tpot_p50_ms", "tpot_mean_ms", "tpot_p95_ms"),
    ("spec_accept_len",),
    ("tok_s_per_kw",),
    ("usd_per_mtok",),
)
_LATENCIES = [name for name, metric in METRICS.items() if metric.kind == "latency"]


@dataclass(eq=False)
class Report:
    """`compare_runs` makes one, and each later step of `pipeline.analyse` reads it and fills in one more field."""

    file: SpecFile
    selection: Selection
    pairs: list[Pair]
    comparisons: dict[tuple[Cell, str], Comparison]
    figures: list[FigureResult]
    checks: list[CheckResult]
    attempts: "list[Attempt]" = field(default_factory=list)
    limitations: "list[Limitation]" = field(init=False)
    weighing: "Weighing" = field(init=False)
    claims: "list[ClaimResult]" = field(init=False)
    conclusions: "list[Conclusion]" = field(init=False)
    headline: "Headline | None" = field(init=False)
    prose: "Prose" = field(init=False)
    contests: "Contests" = field(init=False)
    recommendation: "Recommendation | None" = None

    @property
    def spec(self) -> Spec:
        return self.file.spec

    @property
    def answer(self) -> "list[Conclusion]":
        """What the data say of themselves, apart from the author's claims."""
        return [conclusion for conclusion in self.conclusions if conclusion.kind != "claim"]

    def cells_with(self, code: str) -> list[Cell]:
        """Those that a limitation names."""
        return next((found.cells for found in self.limitations if found.rule.code == code), [])

    @property
    def planned(self) -> bool:
        """Whether it is a design with no results yet."""
        return self.selection.judged is not None and self.selection.judged.rehearsed

    @cached_property
    def tracks(self) -> list[Track]:
        return find_tracks(self.spec, self.selection)

    @cached_property
    def shifts(self) -> list[Shift]:
        return find_shifts(self.spec, self.tracks)

    @cached_property
    def check_pairs(self) -> list[CheckPair]:
        return pair_checks(self.spec, self.checks)

    @cached_property
    def simulated(self) -> bool:
        return any(cell.simulated for cell in self.cells)

    @cached_property
    def cells(self) -> list[CellResult]:
        return list(self.selection.cells.values())

    @cached_property
    def variants(self) -> list[str]:
        present = dict.fromkeys(cell.cell.variant for cell in self.cells)
        ordered = (self.spec.baseline, *self.spec.variants, *present)
        return [name for name in dict.fromkeys(ordered) if name is not None and name in present]

    @cached_property
    def sweeps(self) -> dict[Sweep, list[CellResult]]:
        found: dict[Sweep, list[CellResult]] = {}
        for cell in self.cells:
            found.setdefault((cell.cell.group, cell.cell.workload), []).append(cell)
        return found

    @cached_property
    def usual_metrics(self) -> dict[Sweep, list[str]]:
        """The metrics that matter most in each workload. Conclusions go by these, whatever the page shows."""
        return {sweep: self._usual_metrics(cells) for sweep, cells in self.sweeps.items()}

    @cached_property
    def main_metrics(self) -> dict[Sweep, list[str]]:
        """The columns of each workload's main table."""
        if (chosen := self.spec.page.metrics) is None:
            return self.usual_metrics
        return {
            sweep: [name for name in chosen if any(name in cell.values for cell in cells)]
            for sweep, cells in self.sweeps.items()
        }

    @cached_property
    def usual_comparisons(self) -> list[Comparison]:
        return [c for c in self.comparisons.values() if c.metric in self.usual_metrics[c.pair.candidate.sweep]]

    @cached_property
    def comparisons_of(self) -> dict[Cell, list[Comparison]]:
        found: dict[Cell, list[Comparison]] = {}
        for (cell, _), comparison in self.comparisons.items():
            found.setdefault(cell, []).append(comparison)
        return found

    def shown_metrics(self, cell: CellResult) -> list[str]:
        """Every metric of the cell that stands somewhere on the page."""
        present = _LATENCIES if self.planned and "search" not in cell.workload else cell.values
        chosen, named = self.spec.page.metrics, self.spec.named_metrics
        idle = () if (cell.cell.group, cell.cell.workload) in self._reasoning else OF_REASONING
        return [name for name in present if name in named or (chosen is None and not name.startswith(idle))]

    @cached_property
    def _reasoning(self) -> set[Sweep]:
        return {sweep for sweep, cells in self.sweeps.items() if any(cell.reasons for cell in cells)}

    def _usual_metrics(self, cells: list[CellResult]) -> list[str]:
        present = {name for cell in cells for name in cell.values}
        columns = [*(cell.headline for cell in cells), self.spec.goal.metric if self.spec.goal else None]
        if "output_tok_s" in columns and len({cell.launch.gpu_count for cell in cells if cell.launch}) > 1:
            columns.append("output_tok_s_per_gpu")
        usual = (
            present if any(cell.reasons for cell in cells) else {m for m in present if not m.startswith(OF_REASONING)}
        )
        columns += [next((name for name in names if name in usual), None) for names in _MAIN_COLUMNS]
        columns += [] if has_tokens(cells[0].workload) else ["e2e_p99_ms", "total_tok_s"]
        return [name for name in dict.fromkeys(columns) if name in present]


def compare_runs(file: SpecFile, runs: list[Run], only: str | None = None, lenders: Lenders | None = None) -> Report:
    spec = file.spec
    selection = select(spec, runs, only, [*loans(spec, lenders or {})])
    names = list(dict.fromkeys(cell.variant for cell in selection.cells))
    if spec.baseline and names and spec.baseline not in (*names, *spec.variants) and only is None:
        raise InputError(f"baseline: the runs have no variant '{spec.baseline}'. {suggest(spec.baseline, names)}")
    pairs = make_pairs(spec, selection.cells)
    comparisons = {(comparison.cell, comparison.metric): comparison for comparison in compare_all(spec, pairs)}
    return Report(file, selection, pairs, comparisons, *gather(selection))
