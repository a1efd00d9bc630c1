"""An original whose truth is known, or was planted, and what a replication on another machine says of it."""

import math
from dataclasses import replace
from functools import cache

from benchproof.analysis.compare.setup_facts import setups_of
from benchproof.analysis.conclusions.replication import Replication
from benchproof.record.original import Original, TheirChange
from benchproof.replicate.findings import findings_to_replicate
from tests.support.calibration.changes import changed_by, shape
from tests.support.calibration.targets import Target, Trials
from tests.support.simulation import METRIC, Experiment, NoisyServer

CELLS = (1, 4, 12)


def as_original(report):
    return Original(
        report="r",
        title=report.spec.title,
        source="theirs",
        spec_sha256="",
        runs={},
        baseline=report.spec.baseline,
        noise_band_pct=report.spec.noise_band_pct,
        setups=setups_of(report.cells),
        findings=findings_to_replicate(report.conclusions),
    )


def replicated(experiment, original, server):
    """The conclusion of a first run that keeps the original."""
    experiment.runs = []
    experiment.measure(server)
    experiment.runs = [replace(run, original=original) for run in experiment.runs]
    return next(found for found in experiment.report().conclusions if isinstance(found, Replication))


@cache
def _design(cells, claimed_pct=None):
    claims = [{"variant": "b", "metric": METRIC, "better_by_pct": claimed_pct}] if claimed_pct else []
    return Experiment("ab", {"concurrency": [*range(1, cells + 1)]}, baseline="a", claims=claims)


def _verdict(key, seed, theirs_pct, ours_pct, claimed_pct=None):
    """None if the original found no change, since nobody would set out to replicate that. The second machine has half
    the speed of the first, and both have 2% noise."""
    experiment, noise = _design(CELLS[seed // 3 % 3], claimed_pct), {"noise": 0.02, "shape": shape(seed)}
    original = as_original(experiment.anew(NoisyServer([key, seed, 0], changed_by(theirs_pct), **noise)))
    if not any(isinstance(finding, TheirChange) and finding.direction != "level" for finding in original.findings):
        return None
    slower = NoisyServer([key, seed, 1], lambda cell: changed_by(ours_pct)(cell) + math.log(0.5), **noise)
    return replicated(experiment, original, slower).replicated


def true_change_replicated(seed):
    if verdict := _verdict(60, seed, -9.5, -9.5):
        yield Target("A true loss of 9.5%, 2% noise, 1 to 12 cells: it is not replicated", most=0.05), verdict == "no"
        yield Target("The same: it is replicated", least=0.8), verdict == "yes"


def lucky_change_replicated(seed):
    """An original finds so small a change only when its noise adds to it."""
    if verdict := _verdict(61, seed, -3, -3):
        yield Target("A true loss of 3% that an original found: it is not replicated", most=0.05), verdict == "no"


def true_claim_replicated(seed):
    if verdict := _verdict(62, seed, 12, 12, claimed_pct=10):
        yield Target("A true gain of 12%, claimed as 10%: it is not replicated", most=0.05), verdict == "no"


def planted_change_replicated(seed):
    if verdict := _verdict(63, seed, -9.5, 0):
        yield Target("A planted loss of 9.5% between equal variants: it is replicated", most=0.01), verdict == "yes"
        yield Target("The same: it is not replicated", least=0.8), verdict == "no"


def small_planted_change_replicated(seed):
    """The hardest to refute, since it lies so near the noise band."""
    if verdict := _verdict(64, seed, -4, 0):
        yield Target("A planted loss of 4% between equal variants: it is replicated", most=0.05), verdict == "yes"


def overstated_change_replicated(seed):
    if verdict := _verdict(65, seed, 50, 10):
        yield Target("A true gain of 10%, planted as 50%: it is replicated", most=0.01), verdict == "yes"


EXPERIMENTS = [
    Trials(true_change_replicated, 18, 450),
    Trials(lucky_change_replicated, 36, 900),
    Trials(true_claim_replicated, 9, 270),
    Trials(planted_change_replicated, 18, 450),
    Trials(small_planted_change_replicated, 18, 450),
    Trials(overstated_change_replicated, 9, 180),
]
