"""Probability plots: sorted values beside the quantiles that normal data would give."""

from __future__ import annotations

import numpy as np
from scipy import special

from .batched import sum_of_squares
from .pca import whitening
from .typing import Floats

_EXACT_QUANTILES = 257


def normal_plot(values: Floats) -> tuple[Floats, Floats]:
    """Normal quantiles at Blom's positions, and the values sorted along their last axis."""
    n = values.shape[-1]
    return special.ndtri((np.arange(1, n + 1) - 0.375) / (n + 0.25)), np.sort(values)


def beta_plot(points: Floats) -> tuple[Floats, Floats]:
    """Small's (1978) plot for points (k, n): beta quantiles, and the sorted n D² / (n - 1)².

    D² is the Mahalanobis distance within the points; scaled so, it is Beta(k/2, (n - k - 1)/2).
    """
    white = whitening(np.atleast_2d(np.cov(points))) @ (points - points.mean(axis=1, keepdims=True))
    k, n = white.shape
    a, b = k / 2, (n - k - 1) / 2
    low, high = (a - 1) / (2 * a), (b - 1) / (2 * b)
    normal = special.ndtri((np.arange(1, n + 1) - low) / (n - low - high + 1))
    # The inverse beta function is slow, and its cube root is nearly straight in the normal quantile.
    nodes = normal if n <= _EXACT_QUANTILES else np.linspace(normal[0], normal[-1], _EXACT_QUANTILES)
    roots = np.interp(normal, nodes, np.cbrt(special.betaincinv(a, b, special.ndtr(nodes))))
    return roots * roots * roots, np.sort(sum_of_squares(white)) * n / (n - 1) ** 2


def r_squared(expected: Floats, observed: Floats) -> Floats:
    """The coefficient of determination of a straight line through each plot."""
    x, y = expected - expected.mean(), observed - observed.mean(axis=-1, keepdims=True)
    spread = (x @ x) * sum_of_squares(y.T)
    return (y @ x) ** 2 / np.where(spread > 0, spread, np.nan)
