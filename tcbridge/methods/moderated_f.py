"""The moderated F test of Smyth (2004) on the per-time contrasts."""

from __future__ import annotations

import numpy as np

from ..design import Design
from ..expression import Expression
from ..stats.batched import sum_of_squares
from ..stats.fdr import f_tail
from .copies import without_copies
from .error_model import ErrorModel
from .mean_model import per_time_model, require_testable, untested_genes
from .result import Result


def moderated_f(expression: Expression, design: Design, *, trend: bool = False) -> Result:
    expression, design, notes = without_copies(expression, design)
    mean = per_time_model(design)
    require_testable(mean.model, design)
    errors = ErrorModel.estimate(expression, design, mean, expression.precision(mean.model), trend=trend)
    moderated = errors.fit(mean)
    rank = np.maximum(moderated.fit.rank, 1)
    score = sum_of_squares(moderated.standardised) / rank
    return Result(
        {"score": score, "pvalue": f_tail(score, rank, moderated.df)},
        untested=untested_genes(expression.values, design, moderated.fit),
        fitted=moderated.summary(),
        notes=notes + errors.notes,
    )
