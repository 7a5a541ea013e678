"""The moderated F test of Smyth (2004) on the per-time contrasts."""

from __future__ import annotations

import numpy as np

from ..design import Design
from ..expression import Expression
from ..stats.batched import sum_of_squares
from ..stats.fdr import f_tail
from ..stats.linear_model import fit_linear_model
from ..stats.shrinkage import fit_variance_prior
from .mean_model import per_time_model, require_testable, untested_genes
from .result import Result


def moderated_f(expression: Expression, design: Design, *, trend: bool = False) -> Result:
    model = per_time_model(design).model
    require_testable(model, design)
    fit = fit_linear_model(expression.values, model, expression.precision(model))
    prior = fit_variance_prior(
        fit.variance, fit.residual_df, trend=expression.mean if trend else None, use=expression.informative
    )
    rank = np.maximum(fit.rank, 1)
    score = sum_of_squares(fit.whitened) / rank / prior.moderate(fit.variance, fit.residual_df)
    return Result(
        {"score": score, "pvalue": f_tail(score, rank, fit.residual_df + prior.df)},
        untested=untested_genes(expression.values, design, fit),
        fitted={"prior_df": prior.df, "prior_variance": float(np.median(prior.variance))},
    )
