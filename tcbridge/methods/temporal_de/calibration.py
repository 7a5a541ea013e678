"""P-values of the mixture's Bayes factor, from its null distribution by importance sampling.

Most draws come from the prior mixture with all sizes alike, whose density ratio to the null is its own Bayes
factor. They therefore cover the far tail, at a known weight, and p-values have no floor.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from math import isqrt

import numpy as np
from scipy import special

from ...stats import batched
from ...stats.linear_model import Fit
from ...stats.typing import Floats
from .mixture import SIZES, Genes, Mixture, component_size
from .shapes import Shapes

_DRAWS = 8192
_NULL_DRAWS = 3072
_FEWEST_BEYOND, _LAST_LEVEL = 20, 1e-8


def _lattice(n_points: int, n_dimensions: int) -> Floats:
    """Points spread evenly over the unit cube (Richtmyer's sequence), the same in every run."""
    candidates = range(2, 20 * n_dimensions)
    primes = [n for n in candidates if all(n % k for k in range(2, isqrt(n) + 1))][:n_dimensions]
    return np.sqrt(primes)[:, None] * np.arange(1.0, n_points + 1) % 1


def _quantiles(values: Floats, levels: Floats) -> Floats:
    return np.interp(levels, np.linspace(0, 1, len(values)), np.sort(values))


@dataclass(frozen=True)
class NullModel:
    """Unchanged genes of the typical design, with the spread of precision and df that `genes` have.

    Attributes
    ----------
    wander
        The variance of a gene's log variance from time to time. It fattens the tail of short shapes.
    """

    genes: Genes
    typical: Fit
    n_times: int
    wander: float

    def _draw(self, shapes: Shapes, proposal: Mixture) -> tuple[Genes, Floats]:
        """Draws from the null and then from the proposal, and factors that make their variances wander."""
        fit, m = self.typical, len(self.typical.root)
        uniform = _lattice(_DRAWS, 4 + m + self.n_times)
        precision, df = _quantiles(self.genes.precision, uniform[-1]), _quantiles(self.genes.df, uniform[-2])
        normal, estimable = special.ndtri(uniform[2:-2]), batched.diagonal(fit.root) > 0
        effects = normal[:m] * estimable

        cumulative = proposal.weights.cumsum()
        size, component = np.divmod(
            np.searchsorted(cumulative, uniform[0] * cumulative[-1]), len(shapes.family)
        )
        size = SIZES[size] * precision * (np.arange(_DRAWS) >= _NULL_DRAWS)
        curves = fit.root[..., 0].T @ shapes.curves
        curves /= np.linalg.norm(curves, axis=0) + 1e-300
        waves = fit.directions(shapes.waves)[..., 0].T
        subspaces = [*curves.T[..., None], *(waves[:, :span] for span in shapes.spans), np.eye(m) * estimable]
        for index, subspace in enumerate(subspaces):
            own = np.flatnonzero(component == index)
            stretch = np.sqrt(1 + component_size(size[own], float(np.sum(subspace**2)))) - 1
            effects[:, own] += subspace @ (subspace.T @ effects[:, own]) * stretch
        effects /= np.sqrt(2 * special.gammaincinv(df / 2, uniform[1]) / df)

        variance = np.exp(np.sqrt(self.wander) * normal[m:])
        factors = np.tile(np.sqrt(variance / variance.mean(axis=0)), (m // self.n_times, 1))
        return Genes(fit, df, precision).with_effects(effects), factors

    def pvalues(self, scores: Floats, shapes: Shapes, mixture: Mixture, prior: Mixture) -> Floats:
        """The chance that an unchanged gene's log Bayes factor under `mixture` reaches `scores`."""
        proposal = replace(prior, shares=np.broadcast_to(prior.shares.mean(axis=0), prior.shares.shape))
        draws, factors = self._draw(shapes, proposal)
        drawn = mixture.score(draws.with_effects(draws.fit.whitened * factors), shapes)
        order = np.argsort(-drawn)
        drawn, log_ratio = drawn[order], proposal.score(draws, shapes)[order]
        log_mass = -np.logaddexp(np.log(_NULL_DRAWS), np.log(_DRAWS - _NULL_DRAWS) + log_ratio)
        log_tail = np.logaddexp.accumulate(log_mass)
        return _read_tail(scores, drawn, log_tail - log_tail[-1])


def _read_tail(scores: Floats, drawn: Floats, log_tail: Floats) -> Floats:
    """Interpolate the tail of the falling scores `drawn`, at fixed levels so that it has no flat steps.

    Below the last level no decision depends on a p-value. There the tail goes on at its last slope, and no
    faster than the reciprocal of the Bayes factor.
    """
    levels = np.log(np.append(np.geomspace(_LAST_LEVEL, 0.008, 24), np.linspace(0.01, 1, 100)))
    levels = np.unique(np.maximum(levels, log_tail[_FEWEST_BEYOND]))
    knots = np.interp(levels, log_tail, drawn)
    halfway = np.interp(levels[0] / 2, levels, knots)
    slope = min(-levels[0] / 2 / max(knots[0] - halfway, 1e-9), 1)
    log_p = np.interp(-scores, -knots, levels) - slope * np.maximum(scores - knots[0], 0)
    return np.maximum(np.exp(log_p), np.finfo(float).tiny)
