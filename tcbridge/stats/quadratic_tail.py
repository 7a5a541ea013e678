"""The tail of a weighted F statistic, by the saddlepoint method (Lugannani and Rice 1980; Kuonen 1999)."""

from __future__ import annotations

import numpy as np
from scipy import special

from .typing import Floats

_LARGE_DF = 1e7


def weighted_f_tail(statistic: Floats, weights: Floats, df: Floats | float) -> Floats:
    """P(Σ wₖ χ²₁ / (χ²_df / df) > statistic), for `weights` (k, genes) or (k, 1) that are not negative.

    This is the chance that Σ wₖ χ²₁ − statistic χ²_df / df is positive. The relative error stays bounded
    however far out the tail is.
    """
    weights = np.maximum(weights, 1e-100)
    largest = weights.max(axis=0)
    weights, df = weights / largest, np.minimum(df, _LARGE_DF)
    statistic = np.clip(statistic / largest, 1e-12, 1e14)
    total = weights.sum(axis=0)
    ratio = statistic / df
    # With s twice the saddlepoint, 1/Σ(w/(1 − sw)) = 1/statistic + s/df. The left side is concave and nearly
    # linear, so Newton's method descends to the root from the solution for a single weight.
    s = (statistic - 1) / (statistic + ratio)
    for _ in range(50):
        tilted = weights / (1 - s * weights)
        first = tilted.sum(axis=0)
        step = first * (1 - first * (1 / statistic + s / df))
        step /= np.einsum("kg,kg->g", tilted, tilted) + first * first / df
        s = s + step
        if np.all(np.abs(step) < 1e-6 * (1 - s)):
            break
    tilted = weights / (1 - s * weights)
    deviance = np.log1p(-s * weights).sum(axis=0) + df * np.log1p(s * ratio)
    denominator = ratio / (1 + s * ratio)
    spread = np.sqrt((np.einsum("kg,kg->g", tilted, tilted) + df * denominator**2) / 2)
    signed_root = np.sign(s) * np.sqrt(np.maximum(deviance, 0))
    central = np.abs(statistic / total - 1) < 1e-4
    with np.errstate(divide="ignore", invalid="ignore"):
        correction = np.log(s * spread / signed_root) / signed_root
    if central.any():  # the correction is 0/0 at the mean, where its limit is a sixth of the skewness
        third = (tilted**3).sum(axis=0) - df * denominator**3
        correction = np.where(central, third / spread**3 / 6, correction)
    return special.ndtr(-signed_root - correction)
