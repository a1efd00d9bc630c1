"""The project's own distribution functions, against SciPy's."""

import numpy as np
import pytest
from pytest import approx
from scipy import special

from benchproof import distributions

CHANCES = np.array([0, 1e-12, 1e-5, 0.025, 0.3, 0.5, 0.51, 0.9, 0.975, 1 - 1e-9])


@pytest.mark.parametrize("freedom", [0.3, 1, 1.37, 2, 4, 9.5, 120, 5000])
def test_students_t(freedom):
    levels, ts = (0.2, 0.8, 0.95, 0.9875, 0.999999), (0, 0.01, 1, 2.5, 30, 1e6, np.inf)
    margins = [distributions.t_margin(freedom, level) for level in levels]
    assert margins == approx([special.stdtrit(freedom, (1 + level) / 2) for level in levels], rel=1e-8)
    assert [distributions.t_beyond(t, freedom) for t in ts] == approx([2 * special.stdtr(freedom, -t) for t in ts])


@pytest.mark.parametrize(("a", "b"), [(1, 1), (1, 24), (24, 1), (7, 18), (500, 501), (1, 100_000), (99_990, 11)])
def test_beta(a, b):
    found = [distributions.beta_quantile(a, b, chance) for chance in CHANCES[1:]]
    assert found == approx(special.betaincinv(a, b, CHANCES[1:]), rel=1e-8, abs=0)


@pytest.mark.parametrize("shape", [0.001, 0.05, 0.5, 1, 3.7, 100, 20_000])
def test_gamma(shape):
    assert distributions.gamma_quantiles(shape, CHANCES) == approx(special.gammaincinv(shape, CHANCES), 1e-9, 1e-300)


@pytest.mark.parametrize(("trials", "chance"), [(0, 0.5), (6, 0.5), (368, 0.99), (200_000, 0.9)])
def test_binomial(trials, chance):
    expected = special.bdtr(np.arange(trials + 1), trials, chance)
    assert np.abs(distributions.binomial_below(trials, chance) - expected).max() < 1e-8


def test_normal():
    z = np.array([[-30, -1.96], [0, 4]])
    assert distributions.normal_below(z) == approx(special.ndtr(z), rel=1e-9, abs=0)
