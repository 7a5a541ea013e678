"""Principal components of profiles over time. Profiles have shape (times, genes)."""

from __future__ import annotations

import numpy as np

from .typing import Floats

N_FOLDS = 10
_NEGLIGIBLE = 1e-12


def principal_axes(covariance: Floats) -> tuple[Floats, Floats]:
    """Variances, largest first, and the loadings as columns, each with its largest entry positive."""
    variances, axes = np.linalg.eigh(covariance)
    variances, axes = np.maximum(variances[::-1], 0), axes[:, ::-1]
    largest = np.abs(axes).round(9).argmax(axis=0)
    return variances, axes * np.sign(axes[largest, np.arange(len(axes))])


def cross_validate(centred: Floats) -> Floats:
    """RMSECV for 1 to times - 1 components (Wise and Ricker), over interleaved folds of the genes.

    Each value of a held-out gene is predicted from its other times. With R = I - PPᵀ, that error is
    (Rx)_t / R_tt, so a fold's cross products are all that is needed. Each time of `centred` has mean zero.
    """
    n_times, n_genes = centred.shape
    total, press = centred @ centred.T, np.zeros(n_times - 1)
    for fold in range(min(N_FOLDS, n_genes)):
        held_out = np.ascontiguousarray(centred[:, fold::N_FOLDS])
        products, sums, size = held_out @ held_out.T, held_out.sum(axis=1), held_out.shape[1]
        # The other genes have the mean -sums / (n_genes - size), since all genes sum to zero.
        shift = np.outer(sums, sums) / (n_genes - size)
        axes = principal_axes(total - products - shift)[1]
        scatter = axes.T @ (products + shift * (2 + size / (n_genes - size))) @ axes
        # Entry (t, j) is what component j adds to (R scatter R)_tt when it joins those after it.
        added = axes * (axes * np.diag(scatter) + 2 * axes @ np.tril(scatter, -1))
        errors, leverage = (np.cumsum(part[:, :0:-1], axis=1)[:, ::-1] for part in (added, axes**2))
        press += (errors / np.maximum(leverage, _NEGLIGIBLE) ** 2).sum(axis=0)
    return np.sqrt(np.maximum(press, 0) / centred.size)


def first_minimum(rmsecv: Floats) -> int:
    """The fewest components that one more does not improve on."""
    stops = np.append(rmsecv[1:] >= rmsecv[:-1], True) | (rmsecv <= 1e-6 * rmsecv[0])
    return int(stops.argmax()) + 1


def whitening(covariance: Floats) -> Floats:
    """W, shape (rank, k), such that W covariance Wᵀ = I. Directions without variance are left out."""
    variances, axes = principal_axes(covariance)
    kept = variances > _NEGLIGIBLE * variances[0]
    return (axes[:, kept] / np.sqrt(variances[kept])).T
