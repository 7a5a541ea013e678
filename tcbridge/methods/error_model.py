"""How a study's errors behave: precision weights, moderated variances and dependence within subjects."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from ..design import Design
from ..expression import Expression
from ..stats import batched, variance_components
from ..stats.linear_model import (
    Blocks,
    Fit,
    Layout,
    Model,
    NormalEquations,
    chunked_equations,
    fit_linear_model,
    fitted_values,
    join_fits,
)
from ..stats.residuals import kernel_evidence
from ..stats.shrinkage import VariancePrior, fit_variance_prior
from ..stats.typing import Floats, Ints
from ..stats.variance_components import Axis, Grid, Profile, effective_df
from .mean_model import MeanModel

N_SLOW_WAVES = 8
"""The waves whose variances get their own degrees of freedom. Faster ones share theirs."""

_EVIDENCE_NEEDED = 2.0
_LEARNING_BUDGET = 1 << 20
_MAX_PRIOR_DF = 1e4


@dataclass(frozen=True)
class Dependence:
    """The subject model of every gene.

    Attributes
    ----------
    parameters
        (3, genes): serial correlation, donor ratio and series ratio.
    wave_spread, curve_spread
        The extra uncertainty of the log variance of each slow wave and then the rest (waves + 1, genes),
        and of a point on a curve (genes,).
    """

    blocks: Blocks
    parameters: Floats
    wave_spread: Floats
    curve_spread: Floats
    notes: list[str] = field(default_factory=list)

    def fit(self, values: Floats, model: Model, weights: Floats | None) -> Fit:
        serial, donor, series = self.parameters
        chunks = chunked_equations(Layout(model, self.blocks), values, weights, serial)
        return join_fits([equations.solve(series[genes], donor[genes]) for genes, equations in chunks])

    def summary(self) -> dict[str, Any]:
        serial, donor, series = self.parameters
        total = 1 + donor + series
        return {
            "median_serial_correlation": float(np.median(serial)),
            "median_donor_share": float(np.median(donor / total)),
            "median_subject_share": float(np.median(series / total)),
        }


@dataclass(frozen=True)
class ModeratedFit:
    """A fit with moderated variances.

    Attributes
    ----------
    standardised
        (effects, genes): without an effect, multivariate t on `df` degrees of freedom.
    curve_variance, curve_df
        The variance and degrees of freedom for an interval at one time.
    """

    fit: Fit
    prior: VariancePrior
    variance: Floats
    standardised: Floats
    df: Floats
    curve_variance: Floats
    curve_df: Floats


def scaled_residuals(values: Floats, model: Model, weights: Floats | None) -> Floats:
    """Residuals times the root of their weights; NaN where missing."""
    residuals = values - fitted_values(values, model, weights)
    return residuals if weights is None else residuals * np.sqrt(weights)


def unit_residuals(residuals: Floats, expression: Expression) -> Floats:
    """The informative genes' residuals at about unit variance, and zero where missing."""
    known = np.nan_to_num(residuals.compress(expression.informative, axis=1))
    mean_square = batched.sum_of_squares(known) / len(known)
    return known / np.sqrt(mean_square + 0.1 * np.median(mean_square) + 1e-300)


def _variance_prior(variance: Floats, df: Floats, expression: Expression, trend: bool) -> VariancePrior:
    known = expression.mean[expression.informative]
    level = np.clip(expression.mean, known.min(), known.max()) if trend and len(known) else None
    return fit_variance_prior(variance, df, trend=level, use=expression.informative)


def _blocks(design: Design) -> Blocks:
    # Uneven times are usually chosen to follow the process, so correlation fades more slowly than the hours.
    gaps = np.sqrt(np.diff(design.time)[np.diff(design.series) == 0])
    steps = np.sqrt(np.abs(np.diff(design.time, prepend=design.time[0]))) / (gaps.mean() if len(gaps) else 1)
    return Blocks(design.series, design.subject, np.cumsum(np.maximum(steps, 0.05)))


def _choose_grid(blocks: Blocks, model: Model, residuals: Floats) -> tuple[Grid, list[str]]:
    """The covariance parameters that the residuals give evidence for, and that decision in words."""
    same_series, same_donor = (codes[:, None] == codes for codes in (blocks.series, blocks.donor))
    neighbours = same_series * 0.5 ** np.abs(blocks.clock[:, None] - blocks.clock)
    basis, covariance = model.residual_basis, residuals @ residuals.T
    series, serial, donor = (
        evidence > _EVIDENCE_NEEDED
        for evidence in kernel_evidence(covariance, basis, [same_series, neighbours, same_donor])
    )
    members = np.eye(blocks.series.max() + 1)[blocks.series]
    between_df = np.linalg.matrix_rank(basis.T @ members, tol=1e-6)
    separable = 0 < between_df < basis.shape[1]
    repeated = len(blocks.series) > members.shape[1]

    grid = Grid(Axis.absent(), Axis.absent(), Axis.absent())
    notes = []
    if serial:
        grid = replace(
            grid, serial=Axis.serial(step=float(np.clip(1.5 / np.sqrt(basis.shape[1]), 0.06, 0.2)))
        )
        notes.append("Errors at neighbouring times are correlated, and the test allows for that.")
    if donor:
        size = len(blocks.donor) / (blocks.donor.max() + 1)
        grid = replace(grid, donor=Axis.ratio(size, n_coarse=5, step=0.8))
    if (same_donor != same_series).any():
        notes.append(
            f"Labels that recur across conditions {'do' if donor else 'do not'} pair the samples, by the data."
        )
    if separable and repeated:
        # Without evidence of subject effects in general, only a gene's own glaring one is believed.
        smallest = 0.0 if series or serial or donor else 1.0
        step = float(np.clip(2 / np.sqrt(between_df), 0.1, 0.35))
        size = len(blocks.series) / members.shape[1]
        grid = replace(grid, series=Axis.ratio(size, n_coarse=8, step=step, smallest=smallest))
    elif repeated and between_df == 0 and members.shape[1] > 1:
        notes.append(
            "With one series per condition, a constant difference may be the subject's, not the condition's."
        )
    return grid, notes


def _probes(mean: MeanModel, layout: Layout, grid: Grid) -> Floats:
    """On the fine grid, a complete gene's log variance for each slow wave, for the rest, and for one time."""
    serial, donor, series = grid.parameters(grid.positions(coarse=True))
    fit = NormalEquations(layout, np.zeros((len(mean.model.matrix), len(serial))), None, serial).solve(
        series, donor
    )
    waves = mean.waves()
    pivots = np.einsum("ik,img,kmg->kg", waves, fit.root, fit.directions(waves), optimize=True)
    by_wave = -2 * np.log(np.where(pivots > 0, pivots, 1)).reshape(-1, mean.n_curves, pivots.shape[-1]).mean(
        axis=1
    )
    rest = by_wave[min(N_SLOW_WAVES, len(by_wave) - 1) :].mean(axis=0)
    estimable = (pivots[:, 0] > 0).reshape(-1, mean.n_curves).any(axis=1)
    point = np.log(np.exp(by_wave[estimable]).mean(axis=0))
    by_wave[~estimable] = rest
    probes = np.vstack([by_wave[:N_SLOW_WAVES], rest, point])
    return np.broadcast_to(probes, (len(probes), len(serial))) @ grid.interpolation().T


def _learning_genes(expression: Expression, n_points: int) -> Ints:
    """As many informative genes as the budget allows, chosen by name so that their order does not matter."""
    genes = np.flatnonzero(expression.informative)
    stride = int(np.ceil(len(genes) / max(1000, _LEARNING_BUDGET // n_points)))
    return genes if stride <= 1 else genes[np.argsort(expression.gene_names[genes].astype(str))[::stride]]


def estimate_dependence(
    expression: Expression, design: Design, mean: MeanModel, residuals: Floats, *, trend: bool
) -> tuple[Dependence, VariancePrior]:
    """Learn each gene's covariance within subjects from its scaled residuals, and the prior of its variance."""
    blocks = _blocks(design)
    grid, notes = _choose_grid(blocks, mean.model, unit_residuals(residuals, expression))
    layout = Layout(mean.model, blocks)
    profile = Profile.compute(
        residuals, Layout(Model(mean.model.matrix, mean.model.effects[:, :0]), blocks), grid
    )
    genes = _learning_genes(expression, grid.positions().shape[1])

    def prior_at(serial: float) -> VariancePrior:
        prior = _variance_prior(*profile.within_subjects(serial), expression, trend)
        return replace(prior, df=min(prior.df, _MAX_PRIOR_DF))

    serial = 0.0
    if len(grid.serial.fine) > 1:
        # The variance and the serial correlation trade off, so find the latter first, free of any prior.
        serial = grid.positions()[0] @ variance_components.learn_weights(
            profile, VariancePrior(0.0, 1.0), genes
        )
    prior = prior_at(serial)
    weights = variance_components.learn_weights(profile, prior, genes)
    found = variance_components.posterior(profile, prior, weights, _probes(mean, layout, grid))
    spread = found.log_variance_spread
    return Dependence(blocks, found.parameters, spread[:-1], spread[-1], notes), prior


@dataclass(frozen=True)
class ErrorModel:
    """Everything about the errors that is estimated once, whatever is then tested."""

    expression: Expression
    weights: Floats | None
    trend: bool
    dependence: Dependence | None = None
    prior: VariancePrior | None = None

    @classmethod
    def estimate(
        cls,
        expression: Expression,
        design: Design,
        mean: MeanModel,
        weights: Floats | None,
        *,
        trend: bool,
        residuals: Floats | None = None,
    ) -> ErrorModel:
        """`residuals` are the `scaled_residuals` under `weights`, if the caller already has them."""
        if not (design.follows_subjects or design.shares_subjects):
            return cls(expression, weights, trend)
        residuals = (
            scaled_residuals(expression.values, mean.model, weights) if residuals is None else residuals
        )
        return cls(
            expression, weights, trend, *estimate_dependence(expression, design, mean, residuals, trend=trend)
        )

    @property
    def notes(self) -> list[str]:
        return [] if self.dependence is None else self.dependence.notes

    def summary(self, prior: VariancePrior) -> dict[str, Any]:
        """The hyperparameters, for `uns`."""
        subjects = {} if self.dependence is None else self.dependence.summary()
        return {"prior_df": prior.df, "prior_variance": float(np.median(prior.variance))} | subjects

    def fit(self, mean: MeanModel) -> ModeratedFit:
        """Fit every gene and moderate its variance."""
        fit_model = fit_linear_model if self.dependence is None else self.dependence.fit
        fit = fit_model(self.expression.values, mean.model, self.weights)
        prior = self.prior or _variance_prior(fit.variance, fit.residual_df, self.expression, self.trend)
        variance = prior.moderate(fit.variance, fit.residual_df)
        # Runs of zero counts look precise, but are not.
        variance = np.where(self.expression.informative, variance, np.fmax(variance, prior.variance))
        variance = np.where(variance > 0, variance, np.nan)
        df, standardised = fit.residual_df + prior.df, fit.whitened / np.sqrt(variance)
        if self.dependence is None:
            return ModeratedFit(fit, prior, variance, standardised, df, variance, df)

        spread, curve_spread = self.dependence.wave_spread, self.dependence.curve_spread
        standardised, common_df = _to_common_df(standardised, fit, mean, df, spread)
        curve_variance = variance * np.exp(-curve_spread / 2)
        return ModeratedFit(
            fit, prior, variance, standardised, common_df, curve_variance, effective_df(df, curve_spread)
        )


def _to_common_df(
    standardised: Floats, fit: Fit, mean: MeanModel, df: Floats, spread: Floats
) -> tuple[Floats, Floats]:
    """Rescale each slow wave's part of the effects to the same tail probability on the best-known wave's df.

    A constant difference is judged between subjects, with few degrees of freedom, and a fast wave within
    them, with many. For r coordinates with sum of squares q on ν degrees of freedom,
    (ν + r/2 − 1) log(1 + q/ν) is close to chi-square on r, exactly so for r = 2.
    """
    r, least = mean.n_curves, spread.min(axis=0)
    common_df, own_df = effective_df(df, least), effective_df(df, spread[:-1])
    # A t distribution's scale is the mean of the precision, which lies above its geometric mean.
    rescaled = standardised * np.exp(least / 4)
    waves = mean.waves()[:, : r * len(own_df)]
    for genes in batched.gene_chunks(len(least), waves.size):
        directions = fit.of_genes(genes).directions(waves)
        parts = np.einsum("kmg,mg->kg", directions, rescaled[:, genes]).reshape(len(own_df), r, -1)
        squares = np.einsum("wrg,wrg->wg", parts, parts) + 1e-300
        own, common = own_df[:, genes], common_df[genes]
        chi_square = (own + r / 2 - 1) * np.log1p(
            squares * np.exp((spread[:-1, genes] - least[genes]) / 2) / own
        )
        change = np.sqrt(common * np.expm1(chi_square / (common + r / 2 - 1)) / squares) - 1
        rescaled[:, genes] += np.einsum(
            "kmg,kg->mg", directions, (parts * change[:, None]).reshape(len(directions), -1)
        )
    return rescaled, common_df
