"""Writes the answer at the top of a page from the verdicts, losses included."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import get_args

from msgspec import structs

from benchproof.analysis.compare.comparisons import Comparison, Verdict
from benchproof.analysis.reduce.cells import CellResult
from benchproof.analysis.report import Report
from benchproof.metrics import METRICS
from benchproof.spec.model import Spec
from benchproof.text import wording

MOST_VARIANTS = 6
# These only say again what throughput or a latency says.
_ECHOES = frozenset(
    {
        "user_tok_s",
        "output_tok_s_per_gpu",
        "total_tok_s",
        "total_tok_s_per_gpu",
        "req_s",
        "prefill_tok_s",
        "joules_per_token",
    }
)


@dataclass(frozen=True)
class AnswerLine:
    subject: str
    text: str

    def __str__(self) -> str:
        return f"{self.subject}: {self.text}"


def answer(report: Report) -> list[AnswerLine]:
    return [*_speed(report), *_quality(report)]


def _speed(report: Report) -> list[AnswerLine]:
    """A finding for each variant against the baseline, in each group; with no changes, each workload's peak.
    It reads every comparison, so that choosing the page's metrics can't hide a loss."""
    by_variant: dict[tuple[str | None, str], list[Comparison]] = {}
    for comparison in report.comparisons.values():
        by_variant.setdefault((comparison.cell.group, comparison.cell.variant), []).append(comparison)
    if not by_variant:
        return list(_peaks(report))
    chosen = sorted(by_variant, key=lambda key: (_groups(report).index(key[0]), report.variants.index(key[1])))
    rest = []
    if len(chosen) > MOST_VARIANTS:
        chosen.sort(key=lambda key: -_mean_gain(by_variant[key]))
        rest = [AnswerLine(f"{len(chosen) - MOST_VARIANTS} more", "between these best and worst; see the tables.")]
        chosen[MOST_VARIANTS // 2 : -MOST_VARIANTS // 2] = []
    return [
        AnswerLine(
            f"{name} against {report.spec.baseline}{_in(report.spec, group)}",
            _verdicts(report, by_variant[group, name]),
        )
        for group, name in chosen
    ] + rest


def terms(report: Report) -> str:
    """What is meant to differ, any threshold that the author moved, and what a run did other than the spec says."""
    spec = report.spec
    sentences = [f"What varies: {wording.listing(spec.varies, 12)}."] if spec.varies else []
    default = Spec(version=1, title="-")
    if spec.noise_band_pct != default.noise_band_pct:
        sentences.append(
            f"The noise band is set to {spec.noise_band_pct:g}%, from the default {default.noise_band_pct:g}%."
        )
    if spec.tolerance_pct != default.tolerance_pct:
        sentences.append(f"Up to {spec.tolerance_pct:g}% failed or short requests are tolerated; the default is none.")
    for run in report.selection.used:
        if run.manifest.overrides and run.measured:
            sentences.append(f"Run {run.id} overrode the spec with {wording.listing(run.manifest.overrides, 20)}.")
        if run.manifest.interleaved and not run.measured:
            sentences.append("That the variants took turns is the author's word.")
    return " ".join(dict.fromkeys(sentences))


def _verdicts(report: Report, comparisons: list[Comparison]) -> str:
    headline = [c for c in comparisons if c.metric == c.pair.baseline.headline]
    headline = headline or [c for c in comparisons if c.metric == comparisons[0].metric]
    per_gpu = [c for c in comparisons if c.metric == "output_tok_s_per_gpu" and c not in headline and _unequal_gpus(c)]
    lead = headline + per_gpu
    sentences = [
        _metric_sentence(report, [c for c in lead if c.metric == name])
        for name in dict.fromkeys(c.metric for c in lead)
    ]
    others = [c for c in comparisons if c.metric != c.pair.baseline.headline and c.metric not in _ECHOES]
    shown = (c for c in others if c.metric in report.main_metrics[c.cell.group, c.cell.workload])
    if gains := [c for c in shown if c.verdict == "better"]:
        sentences.append(f"It is better in {_extremes(report, gains)}.")
    if losses := [c for c in others if c.verdict == "worse"]:
        sentences.append(f"It is worse in {_extremes(report, losses)}.")
    elif losses := [c for c in others if c.verdict == "indicative" and _gain(c) < -10]:
        sentences.append(f"It seems worse in {_extremes(report, losses)}.")
    return " ".join(sentences)


def _metric_sentence(report: Report, comparisons: list[Comparison]) -> str:
    name = METRICS[comparisons[0].metric].title
    if len(comparisons) <= 2:
        return f"{name} {' and '.join(f'{c} on {_place(report, c)}' for c in comparisons)}."
    by_verdict = {word: own for word in get_args(Verdict) if (own := [c for c in comparisons if c.verdict == word])}
    if list(by_verdict) == ["indicative"]:
        return f"{name} {_extent(report, comparisons)} (indicative, {len(comparisons)} cells)."
    clauses = (
        f"{word} in {len(own)}{f' of {len(comparisons)} cells' * (index == 0)}"
        + f" ({_extent(report, own)})" * (word in ("better", "worse", "indicative"))
        for index, (word, own) in enumerate(by_verdict.items())
    )
    return f"{name} is {'; '.join(clauses)}."


def _extent(report: Report, comparisons: list[Comparison]) -> str:
    ordered = sorted(comparisons, key=lambda c: c.change_pct or 0)
    ends = [
        f"{wording.percent(c.change_pct or 0)} on {_place(report, c)}" for c in dict.fromkeys((ordered[0], ordered[-1]))
    ]
    return f"{'from ' * (len(ends) > 1)}{' to '.join(ends)}"


def _extremes(report: Report, comparisons: list[Comparison]) -> str:
    """Each metric's largest change. One percentile stands for its latency: one in the main table, if any."""

    def rank(c: Comparison) -> tuple[bool, float]:
        return c.metric not in report.main_metrics[c.cell.group, c.cell.workload], -abs(_gain(c))

    largest: dict[str, Comparison] = {}
    for c in sorted(comparisons, key=rank):
        largest.setdefault(c.metric.partition("_")[0] if METRICS[c.metric].kind == "latency" else c.metric, c)
    changes = ((c, wording.percent(c.change_pct or 0)) for c in largest.values())
    return wording.listing((f"{wording.title(c.metric)} ({change} on {_place(report, c)})" for c, change in changes), 6)


def _quality(report: Report) -> Iterator[AnswerLine]:
    """Speed must not stand alone at the top of a page whose checks found faults."""
    done = [result.check for result in report.checks if result.interval and result.check.evidence != "stated"]
    flawed: dict[str, list[str]] = {}
    for check in done:
        if check.passed != check.total:
            flawed.setdefault(check.name, []).append(f"{check.passed}/{check.total} for {check.variant}")
    sentences = [f"The {name} check passed {wording.listing(counts)}." for name, counts in flawed.items()]
    if clean := [check.name for check in done if check.name not in flawed]:
        sentences.append(f"Every case of {wording.listing(clean)} passed.")
    if lacking := [f"{r.check.name} (variant {r.check.variant})" for r in report.checks if not r.interval]:
        sentences.append(f"Not checked: {wording.listing(lacking)}.")
    kls = [f for f in report.figures if f.figure.metric == "kl" and f.figure.value and f.figure.evidence != "stated"]
    if worst := max(kls, key=lambda found: found.figure.value or 0, default=None):
        value = wording.quantity(worst.figure.value, "kl", worst.figure.resolution)
        sentences.append(f"The largest KL divergence is {value}{f' ({worst.subject})' if worst.subject else ''}.")
    if sentences:
        yield AnswerLine("Quality", " ".join(sentences))


def _peaks(report: Report) -> Iterator[AnswerLine]:
    for (group, workload), cells in list(report.sweeps.items())[:MOST_VARIANTS]:
        # Under an SLO, the highest throughput is often an overload.
        metrics = ["goodput_req_s" if "goodput_req_s" in cell.values else cell.headline for cell in cells]
        if metric := next(filter(None, metrics), None):
            yield AnswerLine(f"{workload}{_in(report.spec, group)}", _peak(cells, metric))
    if len(report.sweeps) > MOST_VARIANTS:
        yield AnswerLine(f"{len(report.sweeps) - MOST_VARIANTS} more workloads", "see the tables.")


def _peak(cells: list[CellResult], metric: str) -> str:
    sign = 1 if METRICS[metric].better == "higher" else -1
    best = max((cell for cell in cells if metric in cell.values), key=lambda cell: sign * cell.values[metric].value)
    value, user = best.values[metric], best.values.get("user_tok_s")
    verb = "is best at" if len(cells) > 1 else "is"
    text = f"{METRICS[metric].title} {verb} {wording.quantity(value.value, metric, value.resolution)}"
    text += f" ({', '.join(filter(None, (best.cell.variant, best.cell.point)))})"
    ttft, met = best.values.get("ttft_p50_ms"), best.get("slo_attainment")
    costs = (
        user and metric != "user_tok_s" and f"{wording.quantity(user.value, 'user_tok_s', user.resolution)} per user",
        ttft and f"a median TTFT of {wording.quantity(ttft.value, 'ttft_p50_ms', ttft.resolution)}",
        met is not None and f"{met:.0%} of requests within the SLO",
    )
    text += f", with {wording.listing(filter(None, costs))}" * any(costs)
    return text + (f", and {wording.count(best.failures.total(), 'failed request')}." if best.failures else ".")


def _gain(comparison: Comparison) -> float:
    return (comparison.change_pct or 0) * (1 if METRICS[comparison.metric].better == "higher" else -1)


def _mean_gain(comparisons: list[Comparison]) -> float:
    gains = [_gain(c) for c in comparisons if c.metric == c.pair.baseline.headline]
    return sum(gains) / max(len(gains), 1)


def _unequal_gpus(comparison: Comparison) -> bool:
    return (
        len({side.launch.gpu_count for side in (comparison.pair.candidate, comparison.pair.baseline) if side.launch})
        > 1
    )


def _place(report: Report, comparison: Comparison) -> str:
    """Beside a swept length or depth, a concurrency that never changes is left out."""
    cell = comparison.cell
    if len({other.cell.concurrency for other in report.sweeps[cell.group, cell.workload]}) == 1:
        cell = structs.replace(cell, concurrency=None) if cell.length or cell.depth is not None else cell
    return " at ".join(filter(None, (cell.workload, cell.point)))


def _groups(report: Report) -> list[str | None]:
    return list(dict.fromkeys(group for group, _ in report.sweeps))


def _in(spec: Spec, group: str | None) -> str:
    return f" ({spec.group_title(group)})" if group else ""
