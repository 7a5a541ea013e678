"""Mixture weights by maximum likelihood."""

from __future__ import annotations

import numpy as np

from .typing import Floats


def fit_weights(likelihood: Floats, start: Floats, pseudo_counts: Floats, *, cycles: int) -> Floats:
    """Weights of the components, given each gene's likelihoods (components, genes) up to a factor.

    EM under a Dirichlet prior, sped up by squared extrapolation (Varadhan and Roland 2008) in the logs.
    A fixed number of cycles keeps the result a continuous function of the data.
    """

    def update(log_weights: Floats) -> Floats:
        weights = np.exp(log_weights - log_weights.max())
        counts = weights * (likelihood @ (1 / (weights @ likelihood))) + pseudo_counts
        return np.log(counts / counts.sum())

    current = update(np.log(start))
    for _ in range(cycles):
        once = update(current)
        step, bend = once - current, update(once) - 2 * once + current
        stride = np.clip(np.linalg.norm(step) / (np.linalg.norm(bend) + 1e-9), 1, 6)
        current = update(current + 2 * stride * step + stride**2 * bend)
    return np.exp(current)
