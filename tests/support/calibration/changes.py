"""Two variants, and what is said of the change between them."""

import math
from functools import cache

from benchproof.analysis.claims.gate import decide
from benchproof.analysis.conclusions.change import Changed, MainChange
from tests.support.calibration.targets import Target, Trials
from tests.support.simulation import METRIC, SHAPES, Experiment, NoisyServer

RELEASED_LAUNCHES = 16.9  # what commit 7128cec needs in `settling_a_gate`, measured over 150 trials


@cache
def design(cells, margin_pct=None, **keys):
    claims = [{"metric": METRIC, "no_worse_than_pct": margin_pct}] if margin_pct else []
    return Experiment("ab", {"concurrency": [*range(1, cells + 1)]}, baseline="a", claims=claims, **keys)


def changed_by(pct):
    return lambda cell: math.log1p(pct / 100) if cell.variant == "b" else 0


def shape(seed):
    return SHAPES[seed % len(SHAPES)]


def moved(report):
    changed = (conclusion for conclusion in report.conclusions if isinstance(conclusion, Changed))
    return [case for conclusion in changed for case in conclusion.cases if case.has_moved]


def equal_variants(seed):
    report = design(12).anew(NoisyServer([1, seed], changed_by(0), 0.01, ttft_noise=0.07, shape=shape(seed)))
    title = "Equal variants, 12 cells, 1% noise and 7% in TTFT: the page has a false finding"
    yield Target(title, most=0.07), bool(moved(report))


def true_gate(seed):
    report = design(12, 3).anew(NoisyServer([2, seed], changed_by(0), 0.01))
    title = "Equal variants, 12 cells, 1% noise, a margin of 3%: the gate passes"
    yield Target(title, least=0.9), decide(report.claims, allow_not_shown=False).exit_code == 0


def at_the_margin(seed):
    """One cell is the hardest case, since a claim on several must hold in each."""
    report = design(1, 3).anew(NoisyServer([3, seed], changed_by(-3), 0.02, shape=shape(seed)))
    yield Target("A loss exactly at the margin: the claim holds", most=0.06), report.claims[0].status == "holds"


def one_cell_at_the_margin(seed):
    """Its noise is shrunk towards that of quieter neighbours, which could make the claim too easy."""
    server = NoisyServer([4, seed], lambda c: changed_by(-3 if c.concurrency == 12 else 10)(c), 0.02, shape="unequal")
    title = "The same in the noisiest of 12 unequal cells"
    yield Target(title, most=0.08), design(12, 3).anew(server).claims[0].status == "holds"


def one_bad_cell(seed):
    def truth(cell):
        return changed_by(-20 if cell.concurrency == 1 + seed % 12 else 0)(cell)

    report = design(12, 3).anew(NoisyServer([5, seed], truth, 0.02, shape=shape(seed // 12)))
    is_told = any(case.cell.concurrency == 1 + seed % 12 and case.direction == "worse" for case in moved(report))
    title = "A 20% loss in one of 12 cells, 2% noise: the claim fails, and a finding names the cell"
    yield Target(title, least=0.95), is_told and report.claims[0].status == "fails"


def uniform_loss(seed):
    report = design((2, 4, 12)[seed // 3 % 3], 3).anew(NoisyServer([6, seed], changed_by(-5), 0.02, shape=shape(seed)))
    [pattern] = next(found for found in report.conclusions if isinstance(found, MainChange)).patterns
    depends = pattern.spread in ("under-load", "some-cases", "crossover") or pattern.trend is not None
    yield Target("A loss of 5% at every load, 2% noise: it is told as depending on the load", most=0.07), depends
    passes = decide(report.claims, allow_not_shown=True).exit_code == 0
    yield Target("The same, a margin of 3%: `--allow-not-shown` passes it", most=0.05), passes


def settling_a_gate(seed):
    experiment = design(12, 3, max_rounds=20)
    report = experiment.anew(NoisyServer([7, seed], changed_by(0), 0.02))
    title = "Equal variants, 12 cells, 2% noise, a margin of 3%, `max_rounds: 20`: launches of each"
    yield Target(title, most=0.75 * RELEASED_LAUNCHES, is_share=False), experiment.launches / 2
    yield Target("The same: the gate passes", least=0.9), report.claims[0].status == "holds"


@cache
def _claiming_a_gain(**keys):
    return Experiment("ab", baseline="a", claims=[{"variant": "b", "metric": METRIC, "better_by_pct": 0}], **keys)


def stopping_early(seed):
    effect_pct = (0, 2, 5)[seed % 3]
    experiment = _claiming_a_gain(rounds=3, max_rounds=20)
    report = experiment.anew(NoisyServer([8, seed], changed_by(effect_pct), 0.02, drift=0.05))
    change = report.changes[experiment.cells[1], METRIC]
    title = "`rounds: 3`, `max_rounds: 20`: the interval at the stop covers the truth"
    yield Target(title, least=0.95), change.low_pct <= effect_pct <= change.high_pct
    if effect_pct == 0:
        yield Target("The same, equal variants: a claim of a gain holds", most=0.06), report.claims[0].status == "holds"


def extending_until_lucky(seed):
    experiment, server = _claiming_a_gain(), NoisyServer([9, seed], changed_by(0), 0.02, drift=0.05)
    report = experiment.anew(server)
    while report.claims[0].status != "holds" and len(experiment.runs) <= 5:
        experiment.measure(server, extend=2)
        report = experiment.report()
    title = "Equal variants, extended up to 5 times until a claim of a gain holds: it does"
    yield Target(title, most=0.06), report.claims[0].status == "holds"


EXPERIMENTS = [
    Trials(equal_variants, 60, 600),
    Trials(true_gate, 40, 400),
    Trials(at_the_margin, 200, 2000),
    Trials(one_cell_at_the_margin, 60, 600),
    Trials(one_bad_cell, 36, 360),
    Trials(uniform_loss, 90, 900),
    Trials(settling_a_gate, 15, 150),
    Trials(stopping_early, 120, 1500),
    Trials(extending_until_lucky, 60, 600),
]
