"""KL divergence between two next-token distributions, of which only the likeliest tokens are known."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

REFERENCE_TOKENS = 64
_FLOOR = 1e-12  # below this, what is left of a probability of 1 is rounding

Top = dict[int, float]  # token id -> natural log of its probability, likeliest first


@dataclass(frozen=True)
class Divergence:
    kl: float
    agrees: bool  # on the likeliest token
    missing_mass: float  # the reference's probability on those of its top tokens that the candidate didn't list


def divergence(reference: Top, candidate: Top) -> Divergence:
    """KL(reference || candidate) over the reference's top 64 tokens and one bucket for the rest.

    A token that the candidate didn't list is no likelier than its last listed one. Such tokens get the
    probabilities that make KL least within that bound, so the result is never above the true KL.
    """
    tokens = list(reference)[:REFERENCE_TOKENS]
    listed = np.array([token in candidate for token in tokens])
    p = np.exp([reference[token] for token in tokens])
    q = np.exp([candidate.get(token, -math.inf) for token in tokens])
    p_rest = max(0.0, 1 - p.sum())
    if not listed.all():
        known = np.exp(list(candidate.values()))
        q[~listed] = _kindest(p[~listed], p_rest, known.min(), 1 - q.sum(), max(1 - known.sum(), _FLOOR))
    p, q = np.append(p, p_rest), np.append(q, max(1 - q.sum(), _FLOOR))
    kl = float(np.sum(p[p > 0] * np.log(p[p > 0] / np.maximum(q[p > 0], np.finfo(float).tiny))))
    # Coarse number formats give exact ties, which servers order as they please.
    agrees = bool(_likeliest(reference) & _likeliest(candidate))
    return Divergence(max(0.0, kl), agrees, float(p[:-1][~listed].sum()))


def _likeliest(top: Top) -> set[int]:
    best = max(top.values())
    return {token for token, logprob in top.items() if logprob == best}


def _kindest(p: NDArray[np.float64], p_rest: float, cap: float, pool: float, unlisted: float) -> NDArray[np.float64]:
    """The missing tokens and the bucket share `pool` in proportion to p, but no token may pass `cap`, nor all of
    them `unlisted`. Bisection finds the largest scale that fits."""
    low, high = -100.0, 100.0
    for _ in range(60):
        scale = math.exp(middle := (low + high) / 2)
        taken = np.minimum(cap, scale * p).sum()
        if taken <= unlisted and taken + scale * p_rest <= pool:
            low = middle
        else:
            high = middle
    return np.minimum(cap, math.exp(low) * p)
