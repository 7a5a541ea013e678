"""Each gene's within-subject covariance, moderated by a prior that is learned from all genes.

The covariance has up to three parameters: a serial correlation, and the variance ratios of a donor and of a
series. Their restricted likelihood is smooth, so it is computed at a few Chebyshev nodes and interpolated to
a fine grid, on which the prior is a free histogram.
"""

from __future__ import annotations

from dataclasses import dataclass
from itertools import product

import numpy as np
from numpy.polynomial import chebyshev

from . import batched
from .linear_model import Layout, chunked_equations
from .mixing import fit_weights
from .shrinkage import VariancePrior
from .typing import Floats, Ints

_MAX_RATIO, _MAX_SERIAL = 100.0, 0.96
_SERIAL_START_WIDTH = 0.2
_STRATUM_PRIOR_GENES = 30


def _nodes(top: float, count: int) -> Floats:
    return (chebyshev.chebpts2(count) + 1) * top / 2


@dataclass(frozen=True)
class Axis:
    """One covariance parameter, as positions on a scale where log variances are about linear in it.

    For a ratio that scale is log(1 + size * ratio), with `size` observations per block. For the serial
    correlation `size` is None and the scale is artanh.
    """

    nodes: Floats
    fine: Floats
    size: float | None

    @classmethod
    def absent(cls) -> Axis:
        return cls(np.zeros(1), np.zeros(1), 1.0)

    @classmethod
    def ratio(cls, size: float, *, n_nodes: int, step: float, smallest: float = 0.0) -> Axis:
        """Ratios from zero upwards, without those between zero and `smallest`."""
        top = np.log1p(size * _MAX_RATIO)
        fine = np.linspace(0, top, int(top / step) + 2)
        return cls(_nodes(top, n_nodes), fine[(fine == 0) | (fine >= np.log1p(size * smallest))], size)

    @classmethod
    def serial(cls, *, step: float) -> Axis:
        top = np.arctanh(_MAX_SERIAL)
        return cls(_nodes(top, 6), np.linspace(0, top, int(top / step) + 2), None)

    def parameter(self, positions: Floats) -> Floats:
        return np.tanh(positions) if self.size is None else np.expm1(positions) / self.size

    def interpolation(self, positions: Floats) -> Floats:
        """(nodes, positions): weights that read the polynomial through the nodes."""
        degree, top = len(self.nodes) - 1, self.nodes[-1] or 1
        known, wanted = (chebyshev.chebvander(2 * x / top - 1, degree) for x in (self.nodes, positions))
        return np.linalg.inv(known).T @ wanted.T


@dataclass(frozen=True)
class Grid:
    """All combinations of the three parameters, the last varying fastest. Positions are (3, points)."""

    serial: Axis
    donor: Axis
    series: Axis

    @property
    def axes(self) -> tuple[Axis, Axis, Axis]:
        return self.serial, self.donor, self.series

    @property
    def nodes(self) -> Floats:
        return np.array(list(product(*(axis.nodes for axis in self.axes)))).T

    @property
    def fine(self) -> Floats:
        return np.array(list(product(*(axis.fine for axis in self.axes)))).T

    def parameters(self, positions: Floats) -> Floats:
        """Serial correlations, donor ratios and series ratios."""
        return np.array([axis.parameter(row) for axis, row in zip(self.axes, positions, strict=True)])

    def interpolation(self, positions: Floats) -> Floats:
        """(nodes, positions)."""
        a, b, c = (axis.interpolation(row) for axis, row in zip(self.axes, positions, strict=True))
        return ((a[:, None] * b)[:, :, None] * c).reshape(-1, positions.shape[1])


@dataclass(frozen=True)
class Profile:
    """Each gene's fit at the grid's nodes; arrays are (nodes, genes)."""

    grid: Grid
    residual_ss: Floats
    log_determinant: Floats
    residual_df: Floats

    @classmethod
    def compute(cls, values: Floats, layout: Layout, grid: Grid) -> Profile:
        serials, donors, series = (axis.parameter(axis.nodes) for axis in grid.axes)
        n_genes = values.shape[1]
        sums, logs = np.empty((2, len(serials), len(donors) * len(series), n_genes))
        residual_df = np.empty(n_genes)
        for i, serial in enumerate(serials):
            for genes, equations in chunked_equations(layout, values, None, serial):
                for j, (donor_ratio, series_ratio) in enumerate(product(donors, series)):
                    fit = equations.solve(series_ratio, donor_ratio)
                    sums[i, j, genes], logs[i, j, genes] = fit.residual_ss, fit.log_determinant
                residual_df[genes] = fit.residual_df
        return cls(grid, sums.reshape(-1, n_genes) + 1e-300, logs.reshape(-1, n_genes), residual_df)

    def within_subjects(self, serial: float) -> tuple[Floats, Floats]:
        """Variances and their degrees of freedom with subjects as fixed effects, at one serial position."""
        series, df = self.grid.series, self.residual_df
        at_top = self.grid.interpolation(np.array([[serial], [0], [series.nodes[-1]]]))[:, 0]
        if len(series.nodes) > 1:
            # At large ratios the log determinant grows by one for each degree of freedom between subjects.
            lower, upper = self.log_determinant[len(series.nodes) - 2 : len(series.nodes)]
            df = np.round(df - (upper - lower) / (series.nodes[-1] - series.nodes[-2]))
        return np.exp(at_top @ np.log(self.residual_ss)) / np.where(df > 0, df, np.nan), df

    def log_variance(self, genes: slice | Ints, prior: VariancePrior) -> Floats:
        """The log of the moderated residual variance at each node."""
        prior_ss = prior.df * batched.of_genes(np.atleast_1d(prior.variance), genes)
        return np.log(self.residual_ss[:, genes] + prior_ss) - np.log(
            np.maximum(self.residual_df[genes] + prior.df, 1)
        )

    def likelihood(self, genes: slice | Ints, prior: VariancePrior, interpolation: Floats) -> Floats:
        """(positions, genes), with the residual variance integrated out, up to a factor per gene."""
        df = self.residual_df[genes] + prior.df
        log_likelihood = interpolation.T @ (
            (self.log_determinant[:, genes] + df * self.log_variance(genes, prior)) / -2
        )
        log_likelihood -= log_likelihood.max(axis=0)
        return np.exp(np.maximum(log_likelihood, -300, out=log_likelihood), out=log_likelihood)

    def pooled_serial(self, genes: Ints) -> float:
        """The one serial position that fits all these genes best, whatever their variances and ratios."""
        positions = self.grid.serial.fine
        if len(positions) == 1:
            return 0.0
        likelihood = self.likelihood(genes, VariancePrior(0.0, 1.0), self.grid.interpolation(self.grid.fine))
        support = []
        for given_serial in np.split(likelihood, len(positions)):
            flat = np.full(len(given_serial), 1 / len(given_serial))
            support.append(np.log(fit_weights(given_serial, flat, flat, cycles=3) @ given_serial).sum())
        best = int(np.clip(np.argmax(support), 1, len(positions) - 2))
        curvature, slope, _ = np.polyfit(positions[best - 1 : best + 2], support[best - 1 : best + 2], 2)
        peak = -slope / (2 * curvature) if curvature < 0 else positions[np.argmax(support)]
        return float(np.clip(peak, 0, positions[-1]))

    def learn_weights(self, genes: Ints, prior: VariancePrior, serial: float, strata: Floats) -> Floats:
        """The prior over the fine grid in each stratum, shape (positions, strata).

        `strata` (strata, genes) holds each gene's memberships. Where the data say little, the prior stays
        near the pooled `serial`.
        """
        fine = self.grid.fine
        likelihood = self.likelihood(genes, prior, self.grid.interpolation(fine))
        start = np.exp(-(((fine[0] - serial) / _SERIAL_START_WIDTH) ** 2) / 2) + 1e-3
        overall = fit_weights(likelihood, start / start.sum(), start / start.sum(), cycles=12)
        start = np.repeat(overall, len(strata)) / len(strata)
        joint = (likelihood[:, None] * strata[:, genes]).reshape(len(start), -1)
        return fit_weights(joint, start, _STRATUM_PRIOR_GENES * start, cycles=4).reshape(-1, len(strata))


@dataclass(frozen=True)
class Posterior:
    """Each gene's covariance parameters, and what their uncertainty does to some variances of interest.

    Attributes
    ----------
    parameters
        (3, genes): serial correlation, donor ratio and series ratio at the posterior mean position.
    scale, spread
        (probes, genes). A probe's variance at `parameters`, times `scale`, is the scale of a t distribution
        that matches its posterior. `spread` is the variance of its log that is due to the parameters.
    """

    parameters: Floats
    scale: Floats
    spread: Floats


def posterior(
    profile: Profile, prior: VariancePrior, weights: Floats, strata: Floats, probes: Floats
) -> Posterior:
    """Average over the grid. `probes` (k, nodes) holds log variances per unit of residual variance."""
    grid, likely = profile.grid, weights.sum(axis=1) > 1e-3 / len(weights)
    positions, weights = grid.fine[:, likely], weights[likely]
    interpolation = grid.interpolation(positions)
    fine_probes, n_genes = probes @ interpolation, len(profile.residual_df)
    mean_position = np.empty((3, n_genes))
    shift, spread = np.empty((2, len(probes), n_genes))
    for genes in batched.gene_chunks(n_genes, 4 * len(weights)):
        mass = profile.likelihood(genes, prior, interpolation)
        mass *= weights @ strata[:, genes]
        mass /= mass.sum(axis=0)
        mean_position[:, genes] = positions @ mass
        at_mean, log_variance = (
            grid.interpolation(mean_position[:, genes]),
            profile.log_variance(genes, prior),
        )
        deviation = interpolation.T @ (log_variance - np.einsum("kg,kg->g", at_mean, log_variance))
        moment = mass * deviation
        mean = fine_probes @ mass + moment.sum(axis=0)
        mean_square = (
            fine_probes**2 @ mass + 2 * fine_probes @ moment + np.einsum("kg,kg->g", moment, deviation)
        )
        shift[:, genes], spread[:, genes] = mean - probes @ at_mean, np.maximum(mean_square - mean**2, 0)
    # A t distribution's scale inverts the mean precision, so it lies below the variance's geometric mean.
    return Posterior(grid.parameters(mean_position), np.exp(shift - spread / 2), spread)


def effective_df(df: Floats, spread: Floats) -> Floats:
    """Degrees of freedom of a chi-square whose log varies by `spread` more than one on `df`."""
    # trigamma(df / 2) is close to 2 / (df - 1).
    return 1 + 2 / (2 / np.maximum(df - 1, 1e-3) + spread)
