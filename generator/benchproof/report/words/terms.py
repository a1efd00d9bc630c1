"""The terms on which a report's conclusions stand."""

from benchproof.analysis.experiment import Experiment
from benchproof.analysis.stats.intervals import CONFIDENCE
from benchproof.spec.model import Spec
from benchproof.text import wording

_EVIDENCE = {
    "setup": "Set-up",
    "results": "Results",
    "figures": "Other figures",
    "checks": "Quality checks",
    "history": "History",
}


def terms(experiment: Experiment) -> str:
    return " ".join(filter(None, (what_varies(experiment), departures(experiment))))


def what_varies(experiment: Experiment) -> str:
    return f"What varies: {wording.listing(experiment.spec.varies, 12)}." if experiment.spec.varies else ""


def departures(experiment: Experiment) -> str:
    """Any threshold that the author moved, what the page leaves out, and what a run did other than the spec says."""
    spec, sentences = experiment.spec, []
    raised: dict[float, list[str]] = {}
    default = Spec(version=1, title="-")
    if spec.noise_band_pct != default.noise_band_pct:
        sentences.append(
            f"The noise band is set to {spec.noise_band_pct:g}%, from the default {default.noise_band_pct:g}%."
        )
    if spec.tolerance_pct != default.tolerance_pct:
        sentences.append(f"Up to {spec.tolerance_pct:g}% failed or short requests are tolerated; the default is none.")
    for cell in experiment.cells:
        if cell.setup.tolerance_pct > spec.tolerance_pct:
            raised.setdefault(cell.setup.tolerance_pct, []).append(spec.workload_title(cell.cell.workload))
    for pct, names in raised.items():
        sentences.append(f"On {wording.listing(names, 5)}, up to {pct:g}% failed or short requests are tolerated.")
    if hidden := [title for name, title in _EVIDENCE.items() if not spec.page.has_section(name)]:
        sentences.append(f"The author left out {wording.listing(hidden, 5)}; the analysis in JSON has it all.")
    for run in experiment.selection.used:
        if run.manifest.overrides and run.measured:
            sentences.append(f"Run {run.id} overrode the spec with {wording.listing(run.manifest.overrides, 20)}.")
        if run.manifest.interleaved and not run.measured:
            sentences.append(
                "The author says that the variants' rounds were interleaved, but the records can't confirm it."
            )
    return " ".join(filter(None, dict.fromkeys((*sentences, _levels(experiment)))))


def _levels(experiment: Experiment) -> str:
    compared = (pair for pair in experiment.pairs if pair.candidate.cell in experiment.comparisons.cells)
    levels = sorted({pair.confidence for pair in compared} - {CONFIDENCE})
    listed = wording.listing(map(wording.level, levels))
    return f"Intervals are at {listed}, as results decided the number of rounds." if levels else ""
