"""Natural cubic splines."""

from __future__ import annotations

import numpy as np

from .typing import Floats


def natural_spline_basis(x: Floats, df: int, *, knots_from: Floats | None = None) -> Floats:
    """A basis of `df` natural cubic splines, intercept included, shape (len(x), df).

    Knots lie at quantiles of `knots_from` (by default `x`), as in R's `ns(df=df, intercept=TRUE)`,
    and the curves are linear beyond them. Coefficient j is the curve's value at knot j, which keeps
    the basis well conditioned. Tied quantiles give fewer columns.
    """
    knots = np.unique(np.quantile(x if knots_from is None else knots_from, np.linspace(0, 1, df)))
    if len(knots) == 1:
        return np.ones((len(x), 1))
    width, identity = np.diff(knots), np.eye(len(knots))
    slope = np.diff(identity, axis=0) / width[:, None]
    curvature = np.zeros_like(identity)
    if len(knots) > 2:
        system = (
            np.diag((width[:-1] + width[1:]) / 3) + (np.diag(width[1:-1], 1) + np.diag(width[1:-1], -1)) / 6
        )
        curvature[1:-1] = np.linalg.solve(system, np.diff(slope, axis=0))

    inside = np.clip(x, knots[0], knots[-1])
    piece = np.clip(np.searchsorted(knots, inside) - 1, 0, len(width) - 1)
    span = width[piece][:, None]
    right = (inside - knots[piece])[:, None] / span
    left = 1 - right
    start, end = curvature[piece], curvature[piece + 1]
    value = left * identity[piece] + right * identity[piece + 1]
    value += ((left**3 - left) * start + (right**3 - right) * end) * span**2 / 6
    gradient = slope[piece] + ((1 - 3 * left**2) * start + (3 * right**2 - 1) * end) * span / 6
    return value + gradient * (x - inside)[:, None]
