"""Calibrated p-values for score differences, from each gene's own noise."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..expression import Expression
from ..stats import batched
from ..stats.fdr import f_tail
from ..stats.robust import robust_covariance
from ..stats.shrinkage import fit_variance_prior
from ..stats.typing import Bools, Floats
from .pca_de_profiles import Profile


def calibrate(profiles, loadings, expression, design, use):
    d = np.array([p.filled - profiles[0].filled for p in profiles[1:]])
    d = d - np.median(d[..., use], axis=-1, keepdims=True)
    z = loadings.T @ d
    df = len(d) * (len(loadings) - loadings.shape[1])
    if df < 2:
        return None
    variance = ((d - loadings @ z) ** 2).sum(axis=(0, 1)) / df
    prior = fit_variance_prior(variance, df, use=use)
    z = z.reshape(-1, z.shape[-1]) / np.sqrt(prior.moderate(variance, df))
    centre, scatter = robust_covariance(z[:, use], df + prior.df)
    score = np.sum(z * np.linalg.solve(scatter, z), axis=0) / len(z)
    return {"score": score, "pvalue": f_tail(score, len(z), df + prior.df)}, {"prior_df": prior.df}
