"""What was measured, before anything is judged: the results that count, and their comparisons. Rules read this."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property

from benchproof.analysis.compare.comparisons import AgainstBaseline, Comparison, against_baseline
from benchproof.analysis.compare.paired_checks import CheckPair, pair_checks
from benchproof.analysis.compare.pairs import Pair, make_pairs
from benchproof.analysis.reduce.cells import CellResult, Sweep
from benchproof.analysis.reduce.findings import CheckResult, FigureResult
from benchproof.analysis.reduce.runs import Run
from benchproof.analysis.select.attempts import Attempt, PastJudge, judge_runs, list_attempts, setbacks
from benchproof.analysis.select.borrowing import Lenders, Retraction, loans
from benchproof.analysis.select.findings import select_findings
from benchproof.analysis.select.history import Track, find_tracks
from benchproof.analysis.select.revisions import Revision, find_revisions
from benchproof.analysis.select.selection import Selection, select
from benchproof.errors import InputError, suggest
from benchproof.metrics import METRICS, OF_REASONING
from benchproof.spec.file import SpecFile
from benchproof.spec.model import Spec

# Quantised weights are of the same model.
_NUMBER_FORMAT = re.compile(r"[-_.]((nv|mx)?fp\d|bf16|f16|int\d|awq|gptq|gguf|i?q\d|w\da\d).*", re.IGNORECASE)
# Each row gives a workload one usual metric: the first in it that the workload has.
_USUAL = (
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


@dataclass(frozen=True, eq=False, kw_only=True)
class Experiment:
    file: SpecFile
    selection: Selection
    pairs: list[Pair]
    comparisons: AgainstBaseline[Comparison]
    figures: list[FigureResult]
    checks: list[CheckResult]
    check_pairs: list[CheckPair]
    tracks: list[Track]
    attempts: list[Attempt]

    @property
    def spec(self) -> Spec:
        return self.file.spec

    @property
    def planned(self) -> bool:
        """Whether it is a design with no results yet."""
        return self.selection.judged is not None and self.selection.judged.rehearsed

    @cached_property
    def retractions(self) -> list[Retraction]:
        """The report's own, and then those of the reports that it takes results from. With any, it is not sound."""
        own = [Retraction(self.file.report, self.spec.title, self.file.retraction)] if self.file.retraction else []
        return list(dict.fromkeys((*own, *(lent for loan in self.selection.loans for lent in loan.lender.retractions))))

    @cached_property
    def revisions(self) -> dict[Run, Revision]:
        """What became of each import that another replaced."""
        return find_revisions(self.selection)

    @cached_property
    def rivals(self) -> dict[CellResult, list[CellResult]]:
        """Each cell, with those that it is set against."""
        rivals: dict[CellResult, list[CellResult]] = {cell: [] for cell in self.cells}
        for pair in self.pairs:
            rivals[pair.candidate].append(pair.baseline)
            rivals[pair.baseline].append(pair.candidate)
        return rivals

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
        sweeps: dict[Sweep, list[CellResult]] = {}
        for cell in self.cells:
            sweeps.setdefault(cell.sweep, []).append(cell)
        return sweeps

    @cached_property
    def models_apart(self) -> dict[str, str]:
        """Each variant's model, less its folder and number format, where each model's variants are ranked apart.

        That is so if some share a model, others have another, and the spec does not mean it to vary.
        """
        paths = {cell.cell.variant: str(cell.settings.get("model") or "") for cell in self.cells}
        names = {
            variant: _NUMBER_FORMAT.sub("", path.rstrip("/").rpartition("/")[2]) for variant, path in paths.items()
        }
        spellings = {name.casefold(): name for name in names.values()}
        models = {variant: spellings[name.casefold()] for variant, name in names.items()}
        is_mixed = all(models.values()) and 1 < len(set(models.values())) < len(models)
        return models if is_mixed and "model" not in self.spec.varies else {}

    def are_rivals(self, variant: str, other: str) -> bool:
        """False if their models are ranked apart."""
        return self.models_apart.get(variant) == self.models_apart.get(other)

    def by_model(self, cells: Iterable[CellResult]) -> list[list[CellResult]]:
        """The cells in the sets that may be ranked together."""
        sets: dict[str | None, list[CellResult]] = {}
        for cell in cells:
            sets.setdefault(self.models_apart.get(cell.cell.variant), []).append(cell)
        return list(sets.values())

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

    def shown_metrics(self, cell: CellResult) -> list[str]:
        """Every metric of the cell that stands somewhere on the page."""
        if self.spec.page.metrics is not None:
            return [name for name in cell.values if name in self.spec.named_metrics]
        idle = () if cell.sweep in self._sweeps_with_reasoning else OF_REASONING - set(self.spec.named_metrics)
        shown = self._supported[cell.sweep] | self.given_metrics(cell)
        return [name for name in cell.values if name not in idle and name in shown]

    def given_metrics(self, cell: CellResult) -> set[str]:
        """Those that the spec asks for or that a source reports, which are shown however few requests they rest on."""
        reported = (name for name, value in cell.values.items() if value.evidence != "requests")
        return {*self.spec.named_metrics, *(reported if self.spec.page.metrics is None else ())}

    @cached_property
    def _supported(self) -> dict[Sweep, set[str]]:
        """A workload's table has a tail percentile only if every row's requests support it."""
        return {s: {m for m in METRICS if all(cell.supports(m) for cell in cells)} for s, cells in self.sweeps.items()}

    @cached_property
    def _sweeps_with_reasoning(self) -> set[Sweep]:
        return {cell.sweep for cell in self.cells if cell.has_reasoning}

    def _usual_metrics(self, cells: list[CellResult]) -> list[str]:
        present = {name for cell in cells for name in cell.values} & self._supported[cells[0].sweep]
        present |= {goal.metric for cell in cells if (goal := self.spec.goal) and goal.metric in cell.values}
        names = [*(cell.headline for cell in cells), self.spec.goal.metric if self.spec.goal else None]
        if "output_tok_s" in names and len({cell.setup.gpus for cell in cells if cell.launch}) > 1:
            names.append("output_tok_s_per_gpu")
        telling = present if cells[0].sweep in self._sweeps_with_reasoning else present - OF_REASONING
        names += [next((name for name in row if name in telling), None) for row in _USUAL]
        if not cells[0].setup.has_tokens:
            names += [
                next((m for m in ("e2e_p99_ms", "e2e_p95_ms", "e2e_p90_ms") if m in present), None),
                "total_tok_s",
            ]
        return [name for name in dict.fromkeys(names) if name in present]


@dataclass(frozen=True)
class Surroundings:
    """What the analysis of one report takes from the rest of its project."""

    lenders: Lenders = field(default_factory=dict)
    strays: Mapping[str, list[Run]] = field(default_factory=dict)  # the runs in folders that no spec names
    judge_past: PastJudge | None = None  # without it, no attempts are listed


def gather_experiment(file: SpecFile, runs: list[Run], only: str | None, around: Surroundings) -> Experiment:
    """`runs` are oldest first. With `only`, that run is taken alone."""
    spec = file.spec
    judged = [run for run in runs if spec.following_variants or not run.lender]  # a borrower lists no attempts
    past = judge_runs(file, judged, around.judge_past) if around.judge_past else {}
    selection = select(spec, runs, only, [*loans(spec, around.lenders)], setbacks(past))
    names = list(dict.fromkeys(cell.variant for cell in selection.cells))
    if spec.baseline and names and spec.baseline not in (*names, *spec.variants) and only is None:
        raise InputError(f"baseline: the runs have no variant '{spec.baseline}'. {suggest(spec.baseline, names)}")
    pairs = make_pairs(spec, selection.cells)
    figures, checks = select_findings(selection)
    return Experiment(
        file=file,
        selection=selection,
        pairs=pairs,
        comparisons=against_baseline(spec, pairs),
        figures=figures,
        checks=checks,
        check_pairs=pair_checks(spec, checks),
        tracks=find_tracks(spec, selection),
        attempts=list_attempts(file, selection, past, around.strays, around.judge_past) if around.judge_past else [],
    )
