import numpy as np
import pytest

from benchproof.analysis.stats.steps import find_steps


def steps(*levels, noise=0.005):
    """Each level is a value and how long it lasts."""
    values = np.repeat(*zip(*levels, strict=True))
    found = find_steps(values + np.random.default_rng(1).normal(0, noise, len(values)), 0.05, 0.02)
    return [(step.index, pytest.approx(step.size, abs=0.012)) for step in found]


@pytest.mark.parametrize(
    ("levels", "expected"),
    [
        ([(0, 30)], []),
        ([(0, 10), (-0.1, 2)], [(10, -0.1)]),
        ([(0, 8), (0.1, 8), (0.3, 8)], [(8, 0.1), (16, 0.2)]),
        ([(0, 60), (-0.05, 4), (0, 60)], [(60, -0.05), (64, 0.05)]),
        ([(0, 40), (-0.5, 1)], []),
        ([(0, 40), (-0.5, 1), (0, 1)], []),
        ([(0, 20), (-0.5, 1), (0, 20)], []),
        ([(0, 50), (0.015, 50)], []),
        ([(0, 2), (1, 1)], []),
    ],
    ids=["steady", "recent", "stairs", "mended", "last", "next to last", "one bad run", "within the band", "too few"],
)
def test_levels_are_found_and_single_runs_are_not(levels, expected):
    assert steps(*levels) == expected


def test_a_series_with_no_noise_has_exact_steps():
    assert steps((0, 3), (0.1, 3), noise=0) == [(3, 0.1)]


def test_what_each_value_is_known_to_vary_by_is_no_step():
    values = [0, 0, 0, 0.05, 0.05, 0.05]
    assert [len(find_steps(values, 0.05, 0.02, variance)) for variance in (0, 0.05**2)] == [1, 0]
