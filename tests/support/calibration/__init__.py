"""The calibration suite: how often the analysis is right, in seeded experiments whose truth is known.

Each module has experiments of one kind. `make bench-decisions` runs them in full, and the tests with fewer trials.
When a false statement is found, add its experiment here, and mend the model until it meets its target.
"""

from tests.support.calibration import bounds, capacity, causes, changes, grades, nights, pages, races, replications

EXPERIMENTS = [
    *grades.EXPERIMENTS,
    *changes.EXPERIMENTS,
    *bounds.EXPERIMENTS,
    *capacity.EXPERIMENTS,
    *nights.EXPERIMENTS,
    *races.EXPERIMENTS,
    *causes.EXPERIMENTS,
    *pages.EXPERIMENTS,
    *replications.EXPERIMENTS,
]
