"""The KL formula, against direct computations from full distributions."""

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.stats import entropy

from benchproof.scoring.divergence import divergence
from tests.support.model_server import distribution


def top(p, size):
    return {int(token): float(np.log(p[token])) for token in np.argsort(-p)[:size]}


def bucketed(p, q):
    best = np.argsort(-p)[:64]
    return entropy([*p[best], 1 - p[best].sum()], [*q[best], 1 - q[best].sum()])


def test_two_tokens_by_hand():
    found = divergence(top(np.array([0.75, 0.25]), 2), top(np.array([0.4, 0.6]), 2))
    assert found.kl == pytest.approx(0.75 * np.log(0.75 / 0.4) + 0.25 * np.log(0.25 / 0.6))
    assert (found.agrees, found.missing_mass) == (False, 0)


@pytest.mark.parametrize("seed", range(5))
def test_with_every_token_listed_it_is_the_kl_of_the_top_64_and_a_bucket(seed):
    p, q = distribution(seed), distribution(seed, noise=0.7)
    found = divergence(top(p, 128), top(q, len(q)))
    assert found.kl == pytest.approx(bucketed(p, q), rel=1e-9)
    assert 0.9 * entropy(p, q) < found.kl <= entropy(p, q)


def test_a_distribution_does_not_diverge_from_itself():
    found = divergence(top(distribution(0), 64), top(distribution(0), 64))
    assert (found.kl, found.agrees, found.missing_mass) == (pytest.approx(0, abs=1e-12), True, 0)


@pytest.mark.parametrize("noise", [0.5, 2, 6])
def test_missing_tokens_never_raise_it_and_their_mass_is_told(noise):
    p, q = distribution(1), distribution(1, noise)
    found = divergence(top(p, 64), top(q, 64))
    missing = list(top(p, 64).keys() - top(q, 64).keys())
    assert missing
    assert found.missing_mass == pytest.approx(p[missing].sum())
    assert 0 < found.kl <= bucketed(p, q)


def test_missing_tokens_get_the_values_that_an_optimiser_finds_best():
    reference = {0: 0.5, 1: 0.3, 2: 0.01}
    candidate = {0: 0.6, 7: 0.1}

    def kl(q):
        return entropy([0.5, 0.3, 0.01, 0.19], [0.6, *q, 0.4 - sum(q)])

    best = minimize(kl, [0.05, 0.05], bounds=[(1e-6, 0.1)] * 2, tol=1e-12)
    found = divergence(*({token: np.log(p) for token, p in side.items()} for side in (reference, candidate)))
    assert found.kl == pytest.approx(best.fun, rel=1e-4)


def test_a_tie_for_the_likeliest_token_agrees():
    assert divergence({1: -1.0, 2: -1.0}, {2: -0.5, 1: -2.0}).agrees
