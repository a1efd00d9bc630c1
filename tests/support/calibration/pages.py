"""Sound comparisons with the default settings, which should earn no limitation."""

import random

from tests.support.calibration.targets import Target, Trials
from tests.support.simulation import Experiment, answering
from tests.support.traffic import traffic


def sound_comparison(seed):
    """b is 1.5 times as fast as a. Launches differ by 2%, requests by up to 30%, and lengths by up to twelve times."""
    draw, is_open = random.Random(seed), seed % 2 == 1
    ttft, tpot = draw.choice([20, 80, 400]), draw.choice([5, 15, 30])
    shape = {"tokens": draw.choice([8, 32, (4, 48)]), "noise": draw.choice([0.02, 0.1, 0.3])}
    if is_open:
        load = {"concurrency": None, "rate": [min(6, round(draw.choice([0.3, 0.6]) * 8000 / (ttft + 32 * tpot), 2))]}
    else:
        load = {"concurrency": [draw.choice([1, 4, 16])]}
    experiment = Experiment("ab", load | {"requests": None}, baseline="a")

    def requests(cell, number):
        slowness = draw.lognormvariate(0, 0.02) / (1.5 if cell.variant == "b" else 1)
        count = experiment.workload.requests_at(cell, slowness * (ttft + 32 * tpot) / 1000)
        times = {"ttft": ttft * slowness, "tpot": tpot * slowness}
        return traffic(
            count, cell.concurrency, cell.rate, 8 if is_open else 16, **times, **shape, seed=10 * seed + number
        )

    codes = [found.rule.code for found in experiment.anew(answering(requests)).limitations if found.severity != "note"]
    title = f"A sound comparison in {'an open' if is_open else 'a closed'} loop: any limitation above a note"
    yield Target(title, most=0.1), bool(codes)


EXPERIMENTS = [Trials(sound_comparison, 40, 400)]
