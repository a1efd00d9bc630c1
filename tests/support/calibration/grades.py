"""Experiments of all sorts, drawn at random: how many of the statements that are graded `high` are false?"""

import math
import random
from functools import cache

from benchproof.analysis.assess import NOTABLE_PCT
from benchproof.analysis.conclusions.change import Changed
from benchproof.analysis.conclusions.conclusion import Claimed
from benchproof.analysis.conclusions.ranking import Choice, LoadWinners
from benchproof.analysis.conclusions.trade_off import Figures
from benchproof.metrics import METRICS
from tests.support.calibration.targets import Target, Trials
from tests.support.simulation import METRIC, SHAPES, Experiment, NoisyServer, true_throughput, usual_round

EFFECTS_PCT = (0, 0, 0.5, -0.5, 1.5, -1.5, 2.5, -2.5, 3.5, -3.5, 5, -5, 10, -10, 25, -25)
MARGIN_PCT = 3


@cache
def _design(names, loads, rounds, has_goal):
    claims = [
        {"variant": "b", "metric": METRIC, "no_worse_than_pct": MARGIN_PCT},
        {"variant": "b", "metric": METRIC, "concurrency": 1, "at_least": (1 - MARGIN_PCT / 100) * true_throughput(1)},
    ]
    goal = {"goal": {"metric": METRIC}} if has_goal else {}
    return Experiment(names, {"concurrency": list(loads)}, baseline="a", rounds=rounds, claims=claims, **goal)


def any_experiment(seed):
    draw = random.Random(seed)
    names, loads = draw.choice(["ab", "ab", "abcd"]), draw.choice([(1,), (1, 4, 12), (1, 2, 4, 6, 8, 12)])
    experiment = _design(names, loads, draw.choice([3, 5, 5, 8]), draw.random() < 0.3)
    effects = {name: 0 if name == "a" else draw.choice(EFFECTS_PCT) for name in names}
    grows = draw.random() < 0.3  # with the load, from nothing at one user

    def truth(cell):
        return math.log1p(effects[cell.variant] / 100) * ((cell.concurrency - 1) / 11 if grows else 1)

    noise = draw.choice([0.005, 0.01, 0.02, 0.04])
    server = NoisyServer([40, seed], truth, noise, ttft_noise=0.05, drift=noise, shape=draw.choice(SHAPES))
    for conclusion in experiment.anew(server).conclusions:
        if conclusion.support.certainty == "high" and (is_true := _is_true(experiment, conclusion, truth)) is not None:
            yield Target(f"`high` statements that are false: {_kind(conclusion)}", most=0.05), not is_true


def _kind(conclusion):
    if isinstance(conclusion, Claimed):
        return "a claim on a change" if conclusion.result.claim.relative else "a claim on a bound"
    return f"a {conclusion.kind}"


def _is_true(experiment, conclusion, truth):
    """True only if all that it says is. None for one that says nothing which could be false."""
    match conclusion:
        case Claimed(result=result) if result.status != "not-shown":
            does_hold = all(truth(cell) >= math.log1p(-MARGIN_PCT / 100) for cell in conclusion.cells)
            return does_hold == (result.status == "holds")
        case Changed(patterns=patterns):
            band = math.log1p(experiment.spec.noise_band_pct / 100)
            return all(_is_right(direction, log, band) for p in patterns for direction, log in _told(p, truth))
        case Choice(ranking=ranking):
            return _keeps_the_best(ranking, truth)
        case LoadWinners(rankings=rankings):
            return all(_keeps_the_best(ranking, truth) for ranking in rankings)
        case Figures(cited=cited):
            ratios = (cell.get(metric) / _true_figure(cell.cell, metric, truth) for cell, metric, _ in cited)
            return all(abs(ratio - 1) <= NOTABLE_PCT / 100 for ratio in ratios)
    return None


def _told(pattern, truth):
    """Each direction that it gives, with the true change. One that it gives over all its cases is of their mean."""
    logs = [truth(case.cell) - truth(case.pair.baseline.cell) for case in pattern.cases]
    if pattern.overall:
        return [(pattern.direction, sum(logs) / len(logs))]
    return zip((case.direction for case in pattern.cases), logs, strict=True)


def _is_right(direction, log, band):
    return {"better": log > 0, "worse": log < 0, "level": abs(log) <= band}.get(direction, True)


def _keeps_the_best(ranking, truth):
    """No entrant that it puts behind is truly as good as any."""
    figures = {entrant: _true_figure(entrant.cell.cell, METRIC, truth) for entrant in ranking.entrants}
    return all(figure < max(figures.values()) for entrant, figure in figures.items() if entrant.standing == "behind")


def _true_figure(cell, metric, truth):
    return usual_round(cell.concurrency).values[metric].value * math.exp(METRICS[metric].sign * truth(cell))


EXPERIMENTS = [Trials(any_experiment, 120, 1500)]
