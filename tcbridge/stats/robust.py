"""The bulk of a cloud of points, shape (dimensions, genes), when up to half are outliers."""

from __future__ import annotations

import numpy as np
from scipy import special

from .batched import sum_of_squares
from .pca import whitening
from .typing import Bools, Floats

_STEPS = 10
_POINTS_PER_DIMENSION = 20


def _median(values: Floats) -> float:
    """As `np.median`, which is slower, since it partitions at three places to find NaN and both middles."""
    middle = len(values) // 2
    parted = np.partition(values, middle)
    return float(parted[middle] if len(values) % 2 else (parted[:middle].max() + parted[middle]) / 2)


def row_medians(values: Floats, known: Bools) -> Floats:
    """The median of each row's known values, as a column; 0 where there is none."""
    rows = zip(values, np.broadcast_to(known, values.shape), strict=True)
    return np.array([[_median(row[mask]) if mask.any() else 0] for row, mask in rows])


def central_scatter(points: Floats) -> Floats:
    """The scatter about zero of the tightest half of the points, which gives the shape of their bulk.

    These are the concentration steps of the minimum covariance determinant (Rousseeuw and Van Driessen
    1999), from a start that needs no random draws. Of few points, more than half are kept.
    """
    size, n_points = points.shape
    last_kept = min(n_points - 1, max(n_points // 2, _POINTS_PER_DIMENSION * size))
    scatter = np.diag(row_medians(points**2, np.ones(n_points, dtype=bool))[:, 0])
    for _ in range(_STEPS if size > 1 else 0):
        distances = sum_of_squares(whitening(scatter) @ points)
        bulk = points.compress(distances <= np.partition(distances, last_kept)[last_kept], axis=1)
        scatter = bulk @ bulk.T / bulk.shape[1]
    return scatter


def scale_to_median(distances: Floats, size: int, df: float) -> float:
    """The factor by which squared distances exceed `size` times an F(size, df) variable, at the median."""
    return _median(distances) / (size * special.fdtri(size, df, 0.5))
