"""Calibrated p-values for BETR.

Given Σ_D, BETR's log odds rise with a weighted sum of squares of the whitened differences. That sum is
referred to its null distribution, with the uncertainty of the gene's variance included.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ..design import Design
from ..expression import Expression
from ..stats import batched
from ..stats.linear_model import Model, fit_linear_model
from ..stats.quadratic_tail import weighted_f_tail
from ..stats.shrinkage import fit_variance_prior
from ..stats.typing import Bools, Floats, Ints

START_SHARE = 0.05
_NEUTRAL_GENES = 10


def strongest(statistic: Floats, use: Bools) -> Ints:
    """The top 5% of the genes in `use`, rounded up, and any that tie with the last."""
    count = -(-np.count_nonzero(use) // round(1 / START_SHARE))
    return np.flatnonzero(use & (statistic >= np.partition(statistic[use], -count)[-count]))


def calibrated_pvalues(
    expression: Expression, design: Design, model: Model, weights: Floats | None, use: Bools
) -> tuple[Floats, list[str]]:
    """P-values for the effects of `model`, and notes on how subjects were modelled."""
    centred = replace(expression, values=expression.values - expression.mean)
    fit = fit_linear_model(centred.values, model, weights)
    prior = fit_variance_prior(fit.variance, fit.residual_df, use=use)
    whitened = fit.whitened
    if model.nuisance.shape[1] == 0:  # the linear model centres each gene, but here its level is tested too
        whitened = whitened + fit.root.sum(axis=0) * expression.mean
    t = np.nan_to_num(whitened / np.sqrt(prior.moderate(fit.variance, fit.residual_df)))
    return _pvalues(t, batched.diagonal(fit.root) > 0, fit.residual_df + prior.df, use), []


def _pvalues(t: Floats, estimable: Bools, df: Floats, use: Bools) -> Floats:
    m, n_genes = t.shape
    estimable, df = np.broadcast_to(estimable, t.shape), np.broadcast_to(df, n_genes)
    squares = batched.sum_of_squares(t)
    teachers = strongest(squares / np.maximum(estimable.sum(axis=0), 1), use)
    directions = np.zeros_like(t)
    directions[:, teachers] = t[:, teachers] / np.sqrt(np.maximum(squares[teachers], 1e-300))
    scatter = directions @ directions.T + _NEUTRAL_GENES / m * np.eye(m)
    statistic = np.einsum("ig,ig->g", t, scatter @ t) - np.einsum("ig,ig->g", t, directions) ** 2
    weights = np.repeat(np.linalg.eigvalsh(scatter)[:, None], n_genes, axis=1)
    special = np.union1d(teachers, np.flatnonzero(~estimable.all(axis=0)))
    for chunk in batched.gene_chunks(len(special), m * m):
        genes = special[chunk]
        own, kept = directions.T[genes, :, None], estimable.T[genes, :, None]
        weights[:, genes] = np.linalg.eigvalsh((scatter - own * own.mT) * (kept & kept.mT)).T
    return weighted_f_tail(statistic, weights, np.maximum(df, 1))
