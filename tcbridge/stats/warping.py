"""Asymmetric dynamic time warping (Sakoe and Chiba 1978)."""

from __future__ import annotations

import numpy as np

from .typing import Floats, Ints

_STEPS = np.array([1, 0, 2])  # in order of preference, so that a tie leaves time unwarped


def asymmetric_warp(cost: Floats) -> Ints:
    """For each row of `cost`, its column on the cheapest path from the first corner to the last.

    Every row is used once, and the column advances by 0, 1 or 2 from one row to the next.
    """
    n_rows, n_columns = cost.shape
    origins = np.arange(n_columns) + 2 - _STEPS[:, None]
    total = np.full(n_columns + 2, np.inf)
    total[2] = cost[0, 0]
    steps = np.zeros(cost.shape, dtype=int)
    for row in range(1, n_rows):
        candidates = total[origins]
        steps[row] = _STEPS[candidates.argmin(axis=0)]
        total[2:] = candidates.min(axis=0) + cost[row]
    path = np.full(n_rows, n_columns - 1)
    for row in range(n_rows - 1, 0, -1):
        path[row - 1] = path[row] - steps[row, path[row]]
    return path
