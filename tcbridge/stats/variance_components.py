"""Each gene's within-subject covariance, moderated by a prior that is learned from all genes.

The covariance has up to three parameters: the variance ratios of a series and of a donor, and a serial
correlation. Their restricted likelihood is smooth, so it is computed on a coarse grid and interpolated to
a fine one, on which the prior is a free histogram.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import reduce
from itertools import product

import numpy as np

from . import batched
from .linear_model import Layout, chunked_equations
from .mixing import fit_weights
from .shrinkage import VariancePrior
from .typing import Floats, Ints

_MAX_RATIO, _MAX_SERIAL = 100.0, 0.93


@dataclass(frozen=True)
class Axis:
    """One covariance parameter, on a scale where log variances are about linear in it.

    For a ratio that scale is log(1 + size * ratio), with `size` observations per block. For the serial
    correlation `size` is None and the scale is artanh.
    """

    coarse: Floats
    fine: Floats
    size: float | None

    @classmethod
    def absent(cls) -> Axis:
        return cls(np.zeros(1), np.zeros(1), 1.0)

    @classmethod
    def ratio(cls, size: float, *, n_coarse: int, step: float, smallest: float = 0.0) -> Axis:
        """Ratios from zero upwards, without those between zero and `smallest`."""
        top = np.log1p(size * _MAX_RATIO)
        fine = np.linspace(0, top, int(top / step) + 2)
        return cls(
            np.linspace(0, top, n_coarse), fine[(fine == 0) | (fine >= np.log1p(size * smallest))], size
        )

    @classmethod
    def serial(cls, *, step: float) -> Axis:
        top = np.arctanh(_MAX_SERIAL)
        return cls(np.linspace(0, top, 4), np.linspace(0, top, int(top / step) + 2), None)

    def parameter(self, position: Floats) -> Floats:
        return np.tanh(position) if self.size is None else np.expm1(position) / self.size

    def interpolation(self) -> Floats:
        """(fine, coarse): the polynomial through the coarse points, read at the fine ones."""
        degree, top = len(self.coarse) - 1, self.coarse[-1] or 1
        coarse, fine = (
            np.polynomial.chebyshev.chebvander(2 * x / top - 1, degree) for x in (self.coarse, self.fine)
        )
        return fine @ np.linalg.inv(coarse)


@dataclass(frozen=True)
class Grid:
    """All combinations of the three parameters, the last varying fastest."""

    serial: Axis
    donor: Axis
    series: Axis

    @property
    def axes(self) -> tuple[Axis, Axis, Axis]:
        return self.serial, self.donor, self.series

    def positions(self, *, coarse: bool = False) -> Floats:
        """(3, points)."""
        return np.array(list(product(*(axis.coarse if coarse else axis.fine for axis in self.axes)))).T

    def parameters(self, positions: Floats) -> Floats:
        """Serial correlations, donor ratios and series ratios, shape (3, ...)."""
        return np.array([axis.parameter(row) for axis, row in zip(self.axes, positions, strict=True)])

    def interpolation(self) -> Floats:
        return reduce(np.kron, (axis.interpolation() for axis in self.axes))


@dataclass(frozen=True)
class Profile:
    """Each gene's fit on the coarse grid; arrays are (coarse points, genes)."""

    grid: Grid
    residual_ss: Floats
    log_determinant: Floats
    residual_df: Floats

    @classmethod
    def compute(cls, values: Floats, layout: Layout, grid: Grid) -> Profile:
        serials, donors, series = (axis.parameter(axis.coarse) for axis in grid.axes)
        shape = (len(serials), len(donors) * len(series), values.shape[1])
        residual_ss, log_determinant, residual_df = np.empty(shape), np.empty(shape), np.empty(shape[-1])
        for i, serial in enumerate(serials):
            for genes, equations in chunked_equations(layout, values, None, serial):
                for j, (donor_ratio, series_ratio) in enumerate(product(donors, series)):
                    fit = equations.solve(series_ratio, donor_ratio)
                    residual_ss[i, j, genes], log_determinant[i, j, genes] = (
                        fit.residual_ss,
                        fit.log_determinant,
                    )
                residual_df[genes] = fit.residual_df
        return cls(
            grid, residual_ss.reshape(-1, shape[-1]), log_determinant.reshape(-1, shape[-1]), residual_df
        )

    def within_subjects(self, serial: float) -> tuple[Floats, Floats]:
        """Variances and their degrees of freedom with subjects as fixed effects, at one serial position."""
        grid = self.grid
        shape = (len(grid.serial.coarse), len(grid.donor.coarse), len(grid.series.coarse), -1)
        at_serial = Axis(grid.serial.coarse, np.array([serial]), None).interpolation()[0]
        log_ss = at_serial @ np.log(self.residual_ss.reshape(shape)[:, 0, -1] + 1e-300)
        df = self.residual_df
        if len(grid.series.coarse) > 1:
            # At large ratios the log determinant grows by one for each degree of freedom between subjects.
            growth = np.diff(self.log_determinant.reshape(shape)[0, 0, -2:], axis=0)[0]
            df = np.round(df - growth / np.diff(grid.series.coarse)[-1])
        return np.exp(log_ss) / np.where(df > 0, df, np.nan), df

    def likelihood(
        self, genes: slice | Ints, prior: VariancePrior, interpolation: Floats
    ) -> tuple[Floats, Floats]:
        """Marginal likelihoods, up to a factor per gene, and log posterior variances on the fine grid."""
        prior_ss = prior.df * batched.of_genes(np.atleast_1d(prior.variance), genes)
        df = self.residual_df[genes] + prior.df
        log_variance = interpolation @ np.log(
            (self.residual_ss[:, genes] + prior_ss + 1e-300) / np.maximum(df, 1)
        )
        deviance = interpolation @ self.log_determinant[:, genes] + df * log_variance
        return np.exp((deviance.min(axis=0) - deviance) / 2) + 1e-200, log_variance


def learn_weights(profile: Profile, prior: VariancePrior, genes: Ints) -> Floats:
    """The prior over the fine grid, from some genes."""
    likelihood, _ = profile.likelihood(genes, prior, profile.grid.interpolation())
    flat = np.full(len(likelihood), 1 / len(likelihood))
    return fit_weights(likelihood, flat, flat, cycles=12)


@dataclass(frozen=True)
class Posterior:
    """Each gene's covariance parameters, and what their uncertainty does to some variances of interest.

    Attributes
    ----------
    parameters
        (3, genes): serial correlation, donor ratio and series ratio at the posterior mean position.
    log_variance_spread
        (probes, genes): the posterior variance of each probe's log variance that is due to the parameters.
    """

    parameters: Floats
    log_variance_spread: Floats


def posterior(profile: Profile, prior: VariancePrior, weights: Floats, probes: Floats) -> Posterior:
    """Average over the grid. `probes` (k, fine points) holds log variances per unit of residual variance."""
    likely = weights > 1e-3 / len(weights)
    interpolation, positions = profile.grid.interpolation()[likely], profile.grid.positions()[:, likely]
    weights, probes = weights[likely, None], probes[:, likely]
    n_genes = len(profile.residual_df)
    mean_position, spread = np.empty((3, n_genes)), np.empty((len(probes), n_genes))
    for genes in batched.gene_chunks(n_genes, 4 * len(weights)):
        mass, log_variance = profile.likelihood(genes, prior, interpolation)
        mass *= weights
        mass /= mass.sum(axis=0)
        log_variance -= np.einsum("kg,kg->g", mass, log_variance)
        moment = mass * log_variance
        mean_position[:, genes] = positions @ mass
        spread[:, genes] = (
            probes**2 @ mass
            - (probes @ mass) ** 2
            + 2 * probes @ moment
            + np.einsum("kg,kg->g", moment, log_variance)
        )
    return Posterior(profile.grid.parameters(mean_position), np.maximum(spread, 0))


def effective_df(df: Floats, log_variance_spread: Floats) -> Floats:
    """The degrees of freedom of a chi-square whose log is as uncertain as a variance with both sources of doubt."""
    # trigamma(df / 2) is close to 2 / (df - 1).
    return 1 + 2 / (2 / np.maximum(df - 1, 1e-3) + log_variance_spread)
