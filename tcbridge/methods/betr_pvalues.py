"""Calibrated p-values for BETR.

Given Σ_D, BETR's log odds rise with a weighted sum of squares of the whitened differences. That sum is
referred to its null distribution, with the uncertainty of the gene's variance included.
"""

from __future__ import annotations

import numpy as np

from ..design import Design
from ..expression import Expression
from ..stats import batched
from ..stats.linear_model import Model, fit_linear_model
from ..stats.quadratic_tail import weighted_f_tail
from ..stats.shrinkage import fit_variance_prior
from ..stats.typing import Bools, Floats, Ints
from .profiles import Profiles

START_SHARE = 0.05
_NEUTRAL_GENES, _NEUTRAL_VARIANCE = 5, 2.0
_LEAST_WEIGHT = 0.05
_DISCOUNT, _MOST_SHARED = 0.4, 2.5
_MAX_RESIDUALS = 64


def strongest(statistic: Floats, use: Bools) -> Ints:
    """The top 5% of the genes in `use`, rounded up, and any that tie with the last."""
    count = -(-np.count_nonzero(use) // round(1 / START_SHARE))
    return np.flatnonzero(use & (statistic >= np.partition(statistic[use], -count)[-count]))


def calibrated_pvalues(
    expression: Expression,
    design: Design,
    model: Model,
    weights: Floats | None,
    profiles: Profiles,
    use: Bools,
) -> tuple[Floats, list[str]]:
    """P-values for the effects of `model`, and notes on how subjects were modelled."""
    fit = fit_linear_model(expression.values, model, weights)
    prior = fit_variance_prior(fit.variance, fit.residual_df, use=use)
    whitened = fit.whitened
    if model.nuisance.shape[1] == 0:  # the linear model centres each gene, but here its level is tested too
        whitened = whitened + fit.root.sum(axis=0) * expression.mean
    precision = np.nan_to_num(1 / np.sqrt(prior.moderate(fit.variance, fit.residual_df)))
    t = whitened * precision
    shared = _shared_noise(t, profiles, precision * use)
    statistic, terms = _weighted_squares(t, shared, batched.diagonal(fit.root) > 0, use)
    return weighted_f_tail(statistic, terms, np.maximum(fit.residual_df + prior.df, 1)), []


def _shared_noise(t: Floats, profiles: Profiles, scale: Floats) -> Floats:
    """The part of `t` (m, genes) that follows the hidden factors of the residuals times `scale`."""
    residuals, n_genes = profiles.residuals.reshape(-1, len(scale)), np.count_nonzero(scale)
    sizes = np.einsum("ig,ig->i", residuals, residuals)
    residuals = residuals[np.argsort(-sizes)[: min(_MAX_RESIDUALS, np.count_nonzero(sizes))]]
    residuals *= scale
    variances, vectors = np.linalg.eigh(residuals @ residuals.T)
    # Marchenko and Pastur's bound on what independent noise of unit variance can reach.
    factors = variances > (np.sqrt(n_genes) + np.sqrt(len(residuals))) ** 2
    loadings = (vectors[:, factors] / np.sqrt(variances[factors])).T @ residuals
    return (t @ loadings.T) @ loadings


def _weighted_squares(t: Floats, shared: Floats, estimable: Bools, use: Bools) -> tuple[Floats, Floats]:
    """Each gene's tᵀWt, and the eigenvalues of its W (m, genes). No gene helps to learn its own W."""
    m, n_genes = t.shape
    estimable, own = np.broadcast_to(estimable, t.shape), t - shared
    selected = strongest(batched.sum_of_squares(own) / np.maximum(estimable.sum(axis=0), 1), use)
    scatter = own[:, selected] @ own[:, selected].T + _NEUTRAL_GENES * _NEUTRAL_VARIANCE * np.eye(m)
    variances, vectors = np.linalg.eigh(shared @ shared.T / np.count_nonzero(use))
    discount = vectors / (1 + _DISCOUNT * np.minimum(variances, _MOST_SHARED)) @ vectors.T

    def weighting(scatter: Floats, n_selected: int) -> Floats:
        """W = I − (I + Σ_D)⁻¹, as in BETR's likelihood ratio, less where genes share noise."""
        variances, vectors = np.linalg.eigh(scatter / (n_selected + _NEUTRAL_GENES))
        root = discount @ vectors * np.sqrt(1 - 1 / np.maximum(variances, 1 + _LEAST_WEIGHT))[..., None, :]
        return root @ root.mT

    common = weighting(scatter, len(selected))
    statistic = np.einsum("ig,ig->g", t, common @ t)
    terms = np.repeat(np.linalg.eigvalsh(common)[:, None], n_genes, axis=1)

    def redo(genes: Ints, matrices: Floats) -> None:
        kept = estimable.T[genes, :, None]
        statistic[genes] = np.einsum("ig,gij,jg->g", t[:, genes], matrices, t[:, genes])
        terms[:, genes] = np.linalg.eigvalsh(matrices * (kept & kept.mT)).T

    with_gaps = np.flatnonzero(~estimable.all(axis=0))
    for chunk in batched.gene_chunks(len(with_gaps), m * m):
        redo(with_gaps[chunk], common[None])
    for chunk in batched.gene_chunks(len(selected), m * m):
        left_out = own.T[selected[chunk], :, None]
        redo(selected[chunk], weighting(scatter - left_out * left_out.mT, len(selected) - 1))
    return statistic, terms
