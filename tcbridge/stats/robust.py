"""The centre and covariance of the bulk of a cloud of points, shape (dimensions, genes)."""

from __future__ import annotations

import numpy as np
from scipy import special

from .batched import sum_of_squares
from .pca import whitening
from .typing import Floats

_KEPT = 0.975
_MAX_STEPS = 30


def robust_covariance(points: Floats, df: float = np.inf) -> tuple[Floats, Floats]:
    """The centre and scatter matrix of points whose bulk is multivariate t with `df` degrees of freedom.

    Starting from the medians, points beyond the 97.5% ellipsoid are set aside and the rest are measured
    again, until the choice settles. The median distance sets the size, so up to half may be outliers.
    """
    size, n_points = points.shape
    median, limit = size * special.fdtri(size, min(df, 1e6), [0.5, _KEPT])
    centre = np.median(points, axis=1)
    scatter = np.diag(np.median(np.abs(points - centre[:, None]), axis=1) ** 2)
    kept = np.zeros(n_points, dtype=bool)
    for _ in range(_MAX_STEPS):
        distances = sum_of_squares(whitening(scatter) @ (points - centre[:, None]))
        scale = np.median(distances) / median
        inside = distances <= limit * scale
        if np.count_nonzero(inside != kept) <= n_points // 1000:
            break
        kept, bulk = inside, points.compress(inside, axis=1)
        centre, scatter = bulk.mean(axis=1), np.atleast_2d(np.cov(bulk))
    return centre, scatter * scale
