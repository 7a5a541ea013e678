"""What the residuals of all genes together say about the samples. Residuals are (observations, genes)."""

from __future__ import annotations

import numpy as np

from .batched import sum_of_squares
from .linear_model import Model, fitted_values
from .typing import Bools, Floats, Ints

_MAX_FACTORS = 4
_DAMPING = 0.1


def scaled_residuals(values: Floats, model: Model, weights: Floats | None) -> Floats:
    """Residuals times the root of their weights; NaN where missing."""
    residuals = values - fitted_values(values, model, weights)
    return residuals if weights is None else residuals * np.sqrt(weights)


def unit_residuals(residuals: Floats, genes: Bools) -> Floats:
    """Some genes' residuals at about unit variance, and zero where missing, as the functions below take them."""
    known = residuals.compress(genes, axis=1)
    known[np.isnan(known)] = 0
    mean_square = sum_of_squares(known) / len(known)
    known /= np.sqrt(mean_square + 0.1 * np.median(mean_square) + 1e-300)
    return known


def poor_sample_weights(residuals: Floats, residual_basis: Floats) -> Floats:
    """Inverse variances for samples that are far noisier than the rest, and 1 for all others.

    Genes share noise, so ordinary differences between samples' variances are largely chance. Weighting
    by them, as array weights do, overfits and multiplies the false discoveries on real data.
    """
    projection = residual_basis @ residual_basis.T
    mean_square = sum_of_squares(residuals.T @ projection) / np.maximum(
        np.count_nonzero(residuals, axis=1), 1
    )
    # E[residual_i²] = Σ_j projection_ij² variance_j. Where that cannot tell two samples apart, they share.
    equations, known = projection**2, np.diag(projection) > 0.05
    typical = np.median(mean_square[known] / np.diag(projection)[known]) if known.any() else 0
    if typical <= 0:
        return np.ones(len(residuals))
    damped = equations @ equations + _DAMPING**2 * np.eye(len(equations))
    variance = 1 + np.linalg.solve(damped, equations @ (mean_square / typical - np.diag(projection)))
    centre = np.median(variance[known])
    spread = 1.48 * np.median(np.abs(variance[known] - centre))
    onset = min(0.5 + 7 * spread / centre, 4)
    excess = np.where(known, np.maximum(variance / centre - 1, 0), 0)
    return (1 + excess) ** -np.clip(2 * (excess / onset - 1), 0, 1)


def kernel_evidence(covariance: Floats, residual_basis: Floats, kernels: list[Floats]) -> list[float]:
    """For each kernel in turn, a t statistic for its part in the samples' residual covariance.

    The error is what the kernels leave of that matrix, so noise that genes share counts against the
    evidence, and more genes alone do not make a chance pattern significant.
    """
    remainder = (residual_basis.T @ covariance @ residual_basis).ravel()
    size = residual_basis.shape[1]
    directions, coordinates = [np.eye(size).ravel() / np.sqrt(size)], []
    for kernel in kernels:
        direction = (residual_basis.T @ kernel @ residual_basis).ravel()
        direction -= sum(known * (known @ direction) for known in directions)
        length = np.linalg.norm(direction)
        directions.append(direction / length if length > 1e-6 else 0 * direction)
        coordinates.append(directions[-1] @ remainder)
    remainder -= sum(known * (known @ remainder) for known in directions)
    df = size * (size + 1) / 2 - sum(known.any() for known in directions)
    error = np.linalg.norm(remainder) / np.sqrt(df) if df > 0 else 0
    return [float(coordinate / max(error, 1e-12)) for coordinate in coordinates]


def variance_wander(residuals: Floats, residual_basis: Floats, time: Ints) -> float:
    """The variance, beyond chance, of a gene's log residual variance from one time to another.

    With one variance, the times' shares of a gene's sum of squares are Dirichlet. Shares that scatter more
    act like fewer degrees of freedom, and that loss gives the answer.
    """
    members = np.eye(time.max() + 1)[time].T
    half_df = members @ sum_of_squares(residual_basis.T) / 2
    members, half_df = members[half_df > 0.4], half_df[half_df > 0.4]
    squares = (members @ residuals**2)[:, residuals.all(axis=0)]
    if len(half_df) < 2 or squares.shape[1] < 100:
        return 0.0
    expected = half_df[:, None] / half_df.sum()
    scatter = np.mean((squares / squares.sum(axis=0) / expected - 1) ** 2)
    apparent_half_df = max(np.mean(1 / expected - 1) / max(scatter, 1e-12) - 1, 0.1)
    return float(np.log1p(max(half_df.sum() / apparent_half_df - 1, 0) / (half_df.mean() + 1)))


def without_shared_noise(effects: Floats, residuals: Floats, residual_df: int) -> Floats:
    """Standardised effects (m, genes), less what the genes' loadings on the main residual factors predict."""
    n_factors = min(_MAX_FACTORS, residual_df // 3, effects.shape[1] // 50)
    if n_factors == 0:
        return effects
    loadings = np.linalg.eigh(residuals @ residuals.T)[1][:, -n_factors:].T @ residuals
    adjusted = effects
    for _ in range(2):
        # Genes that really changed must not steer the regression.
        weighted = loadings / (1 + (sum_of_squares(adjusted) / (6 + 1.5 * len(effects))) ** 2)
        slopes = np.linalg.lstsq(weighted @ loadings.T, weighted @ effects.T)[0]
        adjusted = effects - slopes.T @ loadings
    return adjusted
