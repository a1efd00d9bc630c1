"""Prints the manual's table of the calibration suite. Arguments name the experiments to run; by default all do."""

import sys
from concurrent.futures import ProcessPoolExecutor

from tests.support.calibration import EXPERIMENTS


def in_full(experiment):
    return experiment.run(range(experiment.full))


if __name__ == "__main__":
    chosen = [experiment for experiment in EXPERIMENTS if experiment.name in sys.argv or len(sys.argv) == 1]
    print("| Experiment | Target | Result | Cases |\n| --- | --- | --- | --- |")
    with ProcessPoolExecutor() as pool:
        for outcomes in pool.map(in_full, chosen):
            print("\n".join(target.row(found) for target, found in outcomes.items()), flush=True)
