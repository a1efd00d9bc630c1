"""What each workload of a mix gets, and what the others do to it."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

from benchproof.analysis.compare.comparisons import Comparison, compare_part, compare_with_alone
from benchproof.analysis.conclusions import change, phrases, trade_off
from benchproof.analysis.conclusions.conclusion import Conclusion
from benchproof.analysis.reduce.cells import CellResult
from benchproof.analysis.report import Report
from benchproof.text import wording

MOST_VARIANTS = 4
_SAME_RATE = 0.02


@dataclass(frozen=True)
class Crowding:
    """One part of a mix against the same workload alone, at the heaviest load that has both."""

    part: str
    comparisons: list[Comparison]  # by variant, then metric
    conclusion: Conclusion


def latencies(cell: CellResult) -> list[str]:
    """Those that tell how a part fares. A long prefill shows in the others' time per token."""
    wanted = ("ttft_p50_ms", "tpot_p50_ms") if "ttft_p50_ms" in cell.values else ("e2e_p50_ms",)
    return [name for name in wanted if name in cell.values]


def part_metrics(cells: list[CellResult]) -> list[str]:
    """The columns of a table of their parts."""
    present = {name for cell in cells for part in cell.parts.values() for name in part.values}
    first = ("ttft_p50_ms", "ttft_p99_ms") if "ttft_p50_ms" in present else ("e2e_p50_ms", "e2e_p99_ms")
    answers = ["first_answer_p50_ms"] * any(cell.reasons for cell in cells)
    return [name for name in ("slo_attainment", *first, *answers, "tpot_p50_ms", "itl_p99_ms") if name in present]


def part_change(report: Report, cell: CellResult, part: str, metric: str) -> Comparison | None:
    """Against the baseline's same part."""
    whole = report.comparisons.get((cell.cell, metric))
    found = whole and compare_part(report.spec, whole, part)
    return found and report.weighing.qualified(found, report.spec.noise_band_pct)


def alone(report: Report, cell: CellResult, part: str) -> CellResult | None:
    """The part measured by itself in the same run: at the rate that it has in the mix, or else at the mix's load."""
    weights, rate = cell.workload["mix"], cell.cell.rate
    own_rate = rate and rate * weights[part] / sum(weights.values())
    others = [
        other
        for other in report.cells
        if (other.cell.variant, other.cell.workload) == (cell.cell.variant, part)
        and other.results[-1].run is cell.results[-1].run
    ]
    as_often = (one for one in others if own_rate and math.isclose(one.cell.rate or 0, own_rate, rel_tol=_SAME_RATE))
    return next(as_often, None) or next((one for one in others if one.cell.point == cell.cell.point), None)


def against_alone(report: Report, cell: CellResult, part: str, metric: str) -> Comparison | None:
    other = alone(report, cell, part)
    if other is None or metric not in other.values or metric not in cell.parts[part].values:
        return None
    found = compare_with_alone(report.spec, cell, part, other, metric)
    return report.weighing.qualified(found, report.spec.noise_band_pct)


def find_crowding(report: Report) -> list[Crowding]:
    found = []
    for cells in report.sweeps.values():
        for part in dict.fromkeys(name for cell in cells for name in cell.parts):
            paired = [cell for cell in cells if part in cell.parts and alone(report, cell, part)]
            comparisons = [
                one
                for cell in heaviest(paired)
                for metric in latencies(cell.parts[part])
                if (one := against_alone(report, cell, part, metric))
            ]
            if comparisons:
                found.append(Crowding(part, comparisons, _crowded(report, part, comparisons)))
    return found


def heaviest(cells: list[CellResult]) -> list[CellResult]:
    """The first few variants at a sweep's last point."""
    last = max(cells, key=lambda cell: cell.cell.concurrency or cell.cell.rate or 0, default=None)
    return [cell for cell in cells if last and cell.cell.point == last.cell.point][:MOST_VARIANTS]


def mix_conclusions(report: Report, crowding: list[Crowding]) -> Iterator[Conclusion]:
    yield from (one.conclusion for one in crowding)
    told = {(one.comparisons[0].cell.workload, one.part) for one in crowding}
    for (group, workload), cells in report.sweeps.items():
        for part in dict.fromkeys(name for cell in cells for name in cell.parts):
            subject = _subject(report, part, workload, group)
            if (workload, part) not in told:
                yield from _by_itself(report, subject, part, heaviest([cell for cell in cells if part in cell.parts]))
            yield from _between_variants(report, subject, part, cells)


def _subject(report: Report, part: str, workload: str, group: str | None) -> str:
    return f"{report.spec.workload_title(part)} within {report.spec.sweep_title(group, workload)}"


def _crowded(report: Report, part: str, comparisons: list[Comparison]) -> Conclusion:
    first = comparisons[0]
    here, there = (_load(report, side) for side in (first.pair.candidate, first.pair.baseline))
    sentences = []
    for variant in dict.fromkeys(one.cell.variant for one in comparisons):
        own = [one for one in comparisons if one.cell.variant == variant]
        moved = [one for one in own if change.state(report, one) in ("better", "worse")]
        said = wording.listing((*(_shift(report, one) for one in moved or own), *_within_slo(own[0])))
        sentences.append(f"on {report.spec.variant_title(variant)}, " * (len(report.variants) > 1) + said)
    loads = f"alone and mixed, {here}" if here == there else f"alone {there}, and in a mix {here}"
    text = f"{wording.capitalised('; '.join(sentences))}. It was measured {loads}."
    subject = _subject(report, part, first.cell.workload, first.cell.group)
    return change.on_comparisons(report, "change", subject, text, comparisons)


def _load(report: Report, cell: CellResult) -> str:
    cap = cell.workload.get("max_concurrency")
    return phrases.load(report, cell.cell) + f" with at most {cap} open" * bool(cap)


def _within_slo(one: Comparison) -> Iterator[str]:
    mixed, by_itself = (side.get("slo_attainment") for side in (one.pair.candidate, one.pair.baseline))
    if mixed is not None and by_itself is not None:
        yield f"{wording.share(mixed)} of its requests meet its SLO against {wording.share(by_itself)}"


def _shift(report: Report, one: Comparison) -> str:
    mixed, by_itself = (phrases.figure(side, one.metric) for side in (one.pair.candidate, one.pair.baseline))
    words = {"level": "level", "unclear": "no difference is proven", "withheld": f"no ratio: {one.reason}"}
    outcome = words.get(change.state(report, one)) or wording.change(one.change_pct or 0)
    return f"the {phrases.plain(one.metric)} is {mixed} against {by_itself} alone ({outcome})"


def _by_itself(report: Report, subject: str, part: str, cells: list[CellResult]) -> Iterator[Conclusion]:
    parts = [cell.parts[part] for cell in cells]
    metrics = [name for name in latencies(parts[0]) if all(name in one.values for one in parts)]
    if metrics:
        said = (
            f"on {phrases.variant(report, one)}, " * (len(report.variants) > 1)
            + wording.listing(f"the {phrases.plain(name)} is {phrases.figure(one, name)}" for name in metrics)
            for one in parts
        )
        text = f"{wording.capitalised('; '.join(said))} {phrases.load(report, cells[0].cell)}."
        yield trade_off.on_cells(report, subject, text, parts, *metrics)


def _between_variants(report: Report, subject: str, part: str, cells: list[CellResult]) -> Iterator[Conclusion]:
    """A gain for the whole mix can hide a loss for one of its parts."""
    for variant in [name for name in report.variants if name != report.spec.baseline][:MOST_VARIANTS]:
        own = [cell for cell in cells if cell.cell.variant == variant and part in cell.parts]
        changes = (part_change(report, cell, part, name) for cell in own for name in latencies(cell.parts[part]))
        if moved := [one for one in changes if one and change.state(report, one) in ("better", "worse")]:
            title, baseline = map(report.spec.variant_title, (variant, str(report.spec.baseline)))
            text = change.sentences(report, moved)
            yield change.on_comparisons(report, "change", f"{title} against {baseline}, for {subject}", text, moved)
