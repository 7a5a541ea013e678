"""Reading series at other times, and across their gaps. Values have shape (times, genes)."""

from __future__ import annotations

import numpy as np

from .splines import natural_spline_basis
from .typing import Floats

_MAX_NOISE_GAIN = 3


def reading_matrix(times: Floats, at: Floats) -> Floats:
    """The matrix (at, times) that reads the natural cubic spline through a series' values.

    Through two times that nearly coincide, a spline swings far beyond the data. Where it would more
    than triple the noise, straight lines join the values instead.
    """
    spline = natural_spline_basis(at, len(times), knots_from=times)
    if np.linalg.norm(spline, axis=1).max() <= _MAX_NOISE_GAIN:
        return spline
    return np.array([np.interp(at, times, unit) for unit in np.eye(len(times))]).T


def fill_gaps(times: Floats, values: Floats) -> Floats:
    """Bridge NaN by straight lines, and by the nearest value at either end."""
    missing = np.isnan(values)
    if not missing.any():
        return values
    n_times, index = len(times), np.arange(len(times), dtype=np.int32)[:, None]
    rows, genes = np.nonzero(missing)
    before = np.maximum.accumulate(np.where(missing, -1, index))[rows, genes]
    after = np.minimum.accumulate(np.where(missing, n_times, index)[::-1])[::-1][rows, genes]
    before = np.where(before < 0, after, before) % n_times
    after = np.where(after == n_times, before, after)
    share = (times[rows] - times[before]) / np.where(after > before, times[after] - times[before], np.inf)
    filled = values.copy()
    filled[rows, genes] = (1 - share) * values[before, genes] + share * values[after, genes]
    return filled
