"""The null distribution of EDGE's statistic: a wild bootstrap over subjects, pooled over genes.

A draw gives every subject one random multiplier for all its residuals, and the splines are tested on those.
What they explain is taken out of the draw's residual sum of squares and degrees of freedom, as it is for the
real data. For exchangeable Gaussian subjects that is an exact null draw, whatever their covariance over time.
"""

from __future__ import annotations

import numpy as np
from scipy import linalg
from tqdm import tqdm

from ..stats.batched import sum_of_squares
from ..stats.fdr import f_tail
from ..stats.linear_model import Model, fit_linear_model
from ..stats.typing import Floats, Ints

_GAPPED_FITS, _MIN_GAPPED_DRAWS = 200_000, 10


def pooled_pvalues(
    observed: Floats, values: Floats, model: Model, subject: Ints, n_draws: int, rng: np.random.Generator
) -> tuple[Floats, list[str]]:
    """The share of null statistics that are as extreme as each observed one, and notes for the user.

    Gaps give genes different degrees of freedom, so statistics are compared by their F tail probability,
    which is what `observed` holds. `values` (observations, genes) are the genes whose draws are pooled.
    """
    span = linalg.orth(model.matrix, rcond=1e-8)
    tested = _beyond(model.effects, linalg.orth(model.nuisance, rcond=1e-8))

    def draw(units: Ints) -> Floats:
        return _beyond(rng.standard_normal(units.max() + 1)[units, None] * tested, span)

    notes = []
    if draw(subject).shape[1] == 0:
        subject = np.arange(len(subject))
        notes.append(
            "With one series per condition, single samples were resampled: a lasting difference may be the "
            "subject's, not the condition's."
        )
    has_gaps = np.isnan(values).any(axis=0)
    gapped, residuals = values.compress(has_gaps, axis=1), values.compress(~has_gaps, axis=1)
    residuals -= span @ (span.T @ residuals)
    residual_ss, residual_df = sum_of_squares(residuals), len(span) - span.shape[1]
    # A gene with gaps needs its own fit in every draw. Many such genes fill the pool with fewer draws.
    stride = -(-n_draws // max(_MIN_GAPPED_DRAWS, _GAPPED_FITS // max(gapped.shape[1], 1)))

    order = np.argsort(observed)
    thresholds, as_extreme, total = observed[order], np.zeros(len(observed)), 0
    for index in tqdm(range(n_draws), desc="Bootstrap", delay=3, leave=False, disable=None):
        directions = draw(subject)
        gain, rank = sum_of_squares(directions.T @ residuals), np.array([directions.shape[1]])
        nulls = [(_tails(gain, residual_ss - gain, rank, residual_df - rank), 1)]
        if gapped.size and rank[0] and index % stride == 0:
            fit = fit_linear_model(gapped, Model(model.matrix, directions))
            tails = _tails(sum_of_squares(fit.whitened), fit.residual_ss, fit.rank, fit.residual_df)
            nulls.append((tails, min(stride, n_draws - index)))
        for tails, weight in nulls:
            as_extreme[order] += weight * np.searchsorted(np.sort(tails), thresholds, side="right")
            total += weight * len(tails)
    if total == 0:
        return observed, ["Too few residuals are left to resample, so p-values come from the F distribution."]
    return (as_extreme + stride) / (total + stride), notes


def _beyond(columns: Floats, span: Floats) -> Floats:
    """An orthonormal basis of what `columns` add to the orthonormal `span`."""
    basis, sizes, _ = np.linalg.svd(columns - span @ (span.T @ columns), full_matrices=False)
    return basis[:, sizes > 1e-8 * np.linalg.norm(columns)]


def _tails(gain: Floats, left: Floats, rank: Floats, df: Floats) -> Floats:
    """F tail probabilities of the genes for which the draw left something to test."""
    known = (left > 1e-12 * gain + 1e-18) & (rank > 0) & (df > 0)
    if not known.any():
        return np.empty(0)
    rank, df = (part if len(part) == 1 else part[known] for part in (rank, df))
    return f_tail(gain[known] / left[known] * df / rank, rank, df)
