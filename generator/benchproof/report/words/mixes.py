"""What each workload of a mix gets, in words."""

from benchproof.analysis.assessment import Change
from benchproof.analysis.conclusions.mixes import Crowding, PartChange, PartSpeed
from benchproof.analysis.experiment import Experiment
from benchproof.analysis.reduce.cells import CellResult
from benchproof.report.words import changes, phrases, verdicts
from benchproof.report.words.sentences import Said, joined
from benchproof.text import wording


def crowding(experiment: Experiment, conclusion: Crowding) -> Said:
    by_cell: dict[CellResult, list[Change]] = {}
    for case in conclusion.cases:
        by_cell.setdefault(case.pair.candidate, []).append(case)
    clauses = {cell: _crowded(cases) for cell, cases in by_cell.items()}
    mixed, alone = conclusion.cases[0].pair.sides
    here, there = _load(experiment, mixed), _load(experiment, alone)
    loads = f"alone and mixed, {here}" if here == there else f"alone {there}, and in a mix {here}"
    subject = _subject(experiment, conclusion.part, mixed)
    if conclusion.worst.direction == "worse":
        subject = (
            f"{experiment.spec.workload_title(conclusion.part)} is slower within {_mix(experiment, mixed)} than alone"
        )
    return Said(subject, f"{phrases.by_variant(experiment, clauses)}.", more=[f"It was measured {loads}."])


def part_speed(experiment: Experiment, conclusion: PartSpeed) -> Said:
    figures: dict[CellResult, list[str]] = {}
    for cell, metric, _ in conclusion.cited:
        figures.setdefault(cell, []).append(f"the {phrases.plain(metric)} is {phrases.figure(cell, metric)}")
    first, clauses = conclusion.results[0], {cell: wording.listing(words) for cell, words in figures.items()}
    text = f"{joined(phrases.by_variant(experiment, clauses), phrases.load(experiment, first.cell))}."
    return Said(_subject(experiment, conclusion.part, first), text)


def part_change(experiment: Experiment, conclusion: PartChange) -> Said:
    part = _subject(experiment, conclusion.part, conclusion.cases[0].pair.candidate)
    subject = f"{changes.against_baseline(experiment, conclusion)}, for {part}"
    text, *more = (changes.summary(experiment, pattern) for pattern in conclusion.patterns)
    return Said(subject, wording.lowered(text), more=more, table=changes.table(experiment, conclusion.patterns[0]))


def _subject(experiment: Experiment, part: str, cell: CellResult) -> str:
    return f"{experiment.spec.workload_title(part)} within {_mix(experiment, cell)}"


def _mix(experiment: Experiment, cell: CellResult) -> str:
    return experiment.spec.sweep_title(*cell.sweep)


def _load(experiment: Experiment, cell: CellResult) -> str:
    load, cap = phrases.load(experiment, cell.cell), cell.setup.max_concurrency
    return f"{load} with at most {cap} open" if cap else load


def _crowded(cases: list[Change]) -> str:
    clauses = [*map(_against_alone, [case for case in cases if case.has_moved] or cases)]
    mixed, alone = (side.get("slo_attainment") for side in cases[0].pair.sides)
    if mixed is not None and alone is not None:
        slo = phrases.slo(cases[0].pair.candidate)
        clauses.append(f"{wording.share(mixed)} of its requests meet {slo}, against {wording.share(alone)}")
    return wording.listing(clauses)


def _against_alone(case: Change) -> str:
    figures, unit = phrases.in_one_unit([side.get(case.metric) or 0 for side in case.pair.sides], case.metric)
    mixed, alone = (f"{figure} {unit}".strip() for figure in figures)
    words = {"level": "level", "unclear": "no difference is shown", "withheld": f"no ratio: {verdicts.reason(case)}"}
    outcome = words.get(case.direction) or wording.change(case.sign * case.gain_pct)
    return f"the {phrases.plain(case.metric)} is {mixed} against {alone} alone ({outcome})"
