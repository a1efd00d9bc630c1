"""The figures that the manual gives for stopping, racing and finding shifts. `make bench-decisions` prints them."""

import math
from itertools import pairwise
from statistics import fmean

from asv.step_detect import detect_steps

from benchproof.analysis.select.history import find_shifts
from tests.support.simulation import METRIC, nightly, race, shifts_of, until_settled

TRIALS = 2000
DESIGNS = {
    "rounds: 3, max_rounds: 20": {"rounds": 3, "max_rounds": 20},
    "rounds: 5, and up to 5 extensions": {"rounds": 5, "extensions": 5},
    "rounds: 3, max_rounds: 20, and up to 5 extensions": {"rounds": 3, "max_rounds": 20, "extensions": 5},
}


def stopping():
    for name, keys in DESIGNS.items():
        for effect_pct in (-5, 0, 1, 2, 5, 10):
            print(f"{name}; true effect {effect_pct}%: {until_settled(effect_pct, TRIALS // 2, **keys)}", flush=True)


def racing():
    for spread_pct in (40, 10, 0):
        print(f"a race spread over {spread_pct}%: {race(spread_pct, TRIALS // 4)}", flush=True)


def by_asv(experiment):
    """Its steps that are as large as the noise band."""
    values = [one.value(METRIC) for one in experiment.report().tracks[0].measurements]
    levels = detect_steps(values)
    return [after[0] for before, after in pairwise(levels) if abs(math.log(after[2] / before[2])) > 0.02]


def ever_alarmed(experiment):
    """Judged after each run in turn."""
    [track] = experiment.report().tracks
    nights = (
        type(track)(track.cell, track.metrics, track.measurements[:count])
        for count in range(2, len(track.measurements) + 1)
    )
    return [bool(find_shifts(experiment.spec, [night])) for night in nights]


def watching():
    stepped = [nightly(seed, [0] * 20 + [-5] * 5) for seed in range(TRIALS // 2)]
    steady = [nightly(seed, [0] * 100) for seed in range(TRIALS // 4)]
    for name, find in {"benchproof": shifts_of, "asv": by_asv}.items():
        placed = fmean(any(abs(run - 20) <= 1 for run in find(one)) for one in stepped)
        print(f"{name}: placed {placed:.1%}, false in {fmean(bool(find(one)) for one in steady):.1%}", flush=True)
    alarms = [*map(ever_alarmed, steady[: TRIALS // 10])]
    for nights in (30, 100):
        print(f"each night: a false shift within {nights} in {fmean(any(own[: nights - 1]) for own in alarms):.1%}")
    print(f"one shows on {fmean(map(fmean, alarms)):.1%} of nights")


if __name__ == "__main__":
    stopping()
    racing()
    watching()
