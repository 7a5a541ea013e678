"""P-values of the mixture's Bayes factor, from its null distribution by importance sampling.

Most draws come from the prior mixture, whose density ratio to the null is its own Bayes factor. They
therefore cover the far tail, at a known weight, and p-values have no floor.
"""

from __future__ import annotations

from math import isqrt

import numpy as np
from scipy import special

from ...stats import batched
from ...stats.typing import Floats
from .mixture import SIZES, Genes, Mixture, component_size, evidence_by_chunk
from .shapes import Shapes

_DRAWS = 8192
_NULL_DRAWS = 3072


def _lattice(n_points: int, n_dimensions: int) -> Floats:
    """Points spread evenly over the unit cube (Richtmyer's sequence), the same in every run."""
    candidates = range(2, 20 * n_dimensions)
    primes = [n for n in candidates if all(n % k for k in range(2, isqrt(n) + 1))][:n_dimensions]
    return np.outer(np.sqrt(primes), np.arange(1, n_points + 1)) % 1


def _quantiles(values: Floats, levels: Floats) -> Floats:
    return np.interp(levels, np.linspace(0, 1, len(values)), np.sort(values))


def _draw(genes: Genes, typical: Genes, shapes: Shapes, proposal: Mixture) -> Genes:
    """Genes of the typical design, with the real genes' spread of precision and degrees of freedom."""
    fit = typical.fit
    uniform = _lattice(_DRAWS, len(fit.root) + 4)
    precision, df = _quantiles(genes.precision, uniform[-1]), _quantiles(genes.df, uniform[-2])
    effects = special.ndtri(uniform[2:-2]) * (batched.diagonal(fit.root) > 0)

    weights = proposal.weights
    chosen = np.searchsorted(weights.cumsum(), uniform[0] * weights.cumsum()[-1])
    size, component = np.divmod(chosen, weights.shape[1])
    size = SIZES[size] * precision * (np.arange(_DRAWS) >= _NULL_DRAWS)
    curves = fit.root[..., 0].T @ shapes.curves
    curves /= np.linalg.norm(curves, axis=0) + 1e-300
    waves = fit.directions(shapes.waves)[..., 0].T
    subspaces = [
        *curves.T[..., None],
        *(waves[:, :span] for span in shapes.spans),
        np.diag(effects.any(axis=1) * 1.0),
    ]
    for index, subspace in enumerate(subspaces):
        own = component == index
        stretch = np.sqrt(1 + component_size(size[own], np.sum(subspace**2))) - 1
        effects[:, own] += subspace @ (subspace.T @ effects[:, own]) * stretch
    variance = 2 * special.gammaincinv(df / 2, uniform[1]) / df
    return Genes(fit, df, precision).with_effects(effects / np.sqrt(variance))


def pvalues(
    scores: Floats, genes: Genes, typical: Genes, shapes: Shapes, mixture: Mixture, prior: Mixture
) -> Floats:
    """The chance that an unchanged gene, like one of `genes`, has a log Bayes factor of `scores` or more."""
    drawn = np.hstack(
        [
            [part.log_bayes_factor(mixture.weights), part.log_bayes_factor(prior.weights)]
            for part in evidence_by_chunk(_draw(genes, typical, shapes, prior), shapes)
        ]
    )
    score, log_ratio = drawn[:, np.argsort(-drawn[0])]
    log_mass = -np.logaddexp(np.log(_NULL_DRAWS), np.log(_DRAWS - _NULL_DRAWS) + log_ratio)
    log_tail = np.logaddexp.accumulate(log_mass)
    # In the tail p × Bayes factor changes slowly, so that product is what is interpolated and held beyond the draws.
    log_product = (log_tail - log_tail[-1] + score)[:20:-1]
    inside = np.interp(scores, score[:20:-1], log_product)
    log_p = np.where(scores < score[-1], 0, inside - scores)
    return np.clip(np.exp(np.minimum(log_p, 0)), np.finfo(float).tiny, 1)
