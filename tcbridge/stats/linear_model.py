"""The one linear model: generalised least squares for all genes at once.

A gene's observations have mean `nuisance @ a + effects @ b` and covariance

    variance * (W^-1/2 R W^-1/2 + series_ratio * [same series] + donor_ratio * [same donor])

where W holds the precision weights (zero for a missing value) and R is the serial correlation
within a series. R has a banded inverse and the two random intercepts are absorbed by Woodbury's
identity, so the cost is linear in the observations and the subjects.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, fields
from functools import cached_property

import numpy as np
from scipy import sparse

from . import batched
from .typing import Floats, Ints


@dataclass(frozen=True)
class Model:
    """Model matrices with one row per observation. Nuisance columns, if any, must span the intercept."""

    nuisance: Floats
    effects: Floats

    @cached_property
    def matrix(self) -> Floats:
        return np.hstack([self.nuisance, self.effects])


@dataclass(frozen=True)
class Blocks:
    """Which observations share errors. The rows of a series are adjacent and in time order.

    Under a serial correlation r, two observations of a series correlate by r ** (the difference of their
    clock values). Every series lies within one donor. Codes count from 0.
    """

    series: Ints
    donor: Ints
    clock: Floats


@dataclass(frozen=True)
class Fit:
    """What a test needs from each gene's fit. A last axis of length 1 is shared by all genes.

    Attributes
    ----------
    whitened
        (effects, genes): independent N(0, variance) without an effect; zero where not estimable.
    root
        (effects, effects, genes): lower root of the effects' information, nuisance removed.
    rank
        The number of estimable effects.
    log_determinant
        Of the covariance and the information, as the restricted likelihood needs it.
    """

    whitened: Floats
    root: Floats
    rank: Floats
    residual_ss: Floats
    residual_df: Floats
    log_determinant: Floats

    @property
    def variance(self) -> Floats:
        """The residual variance; NaN without residual degrees of freedom."""
        return self.residual_ss / np.where(self.residual_df > 0, self.residual_df, np.nan)

    def of_genes(self, genes: slice | np.ndarray) -> Fit:
        return Fit(*(batched.of_genes(getattr(self, field.name), genes) for field in fields(self)))

    def directions(self, coefficients: Floats) -> Floats:
        """Orthonormal whitened directions (k, effects, genes) for the columns of `coefficients` (effects, k).

        Each column is made orthogonal to those before it, and is zero if they leave nothing of it.
        """
        whitened = np.tensordot(coefficients.T, self.root, axes=1)
        gram = np.einsum("img,jmg->ijg", whitened, whitened)
        scale = batched.sum_of_squares(coefficients)[:, None] * batched.sum_of_squares(self.root).mean(axis=0)
        return batched.solve_lower(batched.cholesky(gram, scale), whitened)

    def contrasts(self, matrix: Floats) -> tuple[Floats, Floats]:
        """Estimates and unscaled variances of the columns of `matrix` (effects, k); NaN if not estimable."""
        right = matrix[..., None]
        solution = batched.solve_lower(self.root, right)
        estimable = np.where(batched.spans(self.root, solution, right), 1.0, np.nan)
        estimate = np.einsum("ikg,i...g->...kg", solution, self.whitened)
        return estimate * estimable, batched.sum_of_squares(solution) * estimable


def _row_products(left: Floats, right: Floats) -> sparse.csr_array:
    """Each row's outer product as a column, shape (p * q, rows)."""
    row, i = np.nonzero(left)
    entry, j = np.nonzero(right[row])
    row, i = row[entry], i[entry]
    shape = (left.shape[1] * right.shape[1], len(left))
    return sparse.csr_array((left[row, i] * right[row, j], (i * right.shape[1] + j, row)), shape=shape)


def _membership(codes: Ints) -> sparse.csr_array:
    return sparse.csr_array((np.ones(len(codes)), (codes, np.arange(len(codes)))))


class Layout:
    """A model and its blocks, with the sparse operators that all genes share."""

    def __init__(self, model: Model, blocks: Blocks | None = None) -> None:
        self.model, self.blocks = model, blocks
        self._products: dict[int, sparse.csr_array] = {}
        if blocks is not None:
            self.series_sums = _membership(blocks.series)
            self.series_columns = _row_products(self.series_sums.T.toarray(), model.matrix)
            self.donor_sums = _membership(blocks.donor[np.unique(blocks.series, return_index=True)[1]])

    def products(self, lag: int) -> sparse.csr_array:
        """Outer products of the model's rows that lie `lag` apart."""
        if lag not in self._products:
            matrix = self.model.matrix
            self._products[lag] = _row_products(matrix[lag:], matrix[: len(matrix) - lag])
        return self._products[lag]

    def elements_per_gene(self, shared: bool) -> int:
        n, p = self.model.matrix.shape
        n_series = 0 if self.blocks is None else self.series_sums.shape[0]
        return 4 * n if shared else n + p * (p + n_series)


def _precision_bands(
    weights: Floats, blocks: Blocks | None, serial: Floats | float
) -> tuple[Floats, dict[int, Floats], Floats]:
    """The main diagonal, the other bands by lag, and the log determinant of the serial covariance."""
    if blocks is None or not np.any(serial):
        return weights, {}, np.zeros(1)
    main = weights * np.ones_like(serial)
    bands: dict[int, Floats] = {}
    log_determinant = np.zeros(main.shape[1])
    observed = weights > 0
    unlinked = observed.copy()
    # Each observation is linked to the nearest earlier one of its series that was observed.
    for lag in range(1, int(np.bincount(blocks.series).max())):
        unlinked[lag:] &= (blocks.series[lag:] == blocks.series[:-lag])[:, None]
        linked = unlinked[lag:] & observed[:-lag]
        if linked.any():
            unlinked[lag:] &= ~linked
            step = np.abs(blocks.clock[lag:] - blocks.clock[:-lag])
            correlation = linked * serial ** step[:, None]
            innovation = 1 - correlation**2
            main[lag:] += weights[lag:] * correlation**2 / innovation
            main[:-lag] += weights[:-lag] * correlation**2 / innovation
            bands[lag] = -np.sqrt(weights[lag:] * weights[:-lag]) * correlation / innovation
            log_determinant += np.log(innovation).sum(axis=0)
    return main, bands, log_determinant


@dataclass(frozen=True)
class _Products:
    """Inner products, under the precision, of the model's columns (x) and the values (y)."""

    xx: Floats
    xy: Floats
    yy: Floats
    log_determinant: Floats


@dataclass(frozen=True)
class _Intercepts:
    """Inner products of each block's indicator with the columns (x), the values (y) and itself."""

    x: Floats
    y: Floats
    size: Floats

    def absorb(self, products: _Products, ratio: Floats) -> _Products:
        """Add these random intercepts to the covariance, by Woodbury's identity."""
        inflation = 1 + ratio * self.size
        share = ratio / inflation
        return _Products(
            products.xx - np.einsum("sig,sjg->ijg", self.x * share[:, None], self.x),
            products.xy - np.einsum("sig,sg->ig", self.x, share * self.y),
            products.yy - np.einsum("sg,sg->g", share * self.y, self.y),
            products.log_determinant + np.log(inflation).sum(axis=0),
        )

    def pool(self, sums: sparse.csr_array, ratio: Floats) -> _Intercepts:
        """The next level's inner products once this level is absorbed."""
        kept = 1 / (1 + ratio * self.size)
        x = self.x * kept[:, None]
        pooled = (sums @ x.reshape(len(x), -1)).reshape(-1, *x.shape[1:])
        return _Intercepts(pooled, sums @ (self.y * kept), sums @ (self.size * kept))


class NormalEquations:
    """The cross products of some genes, ready to be solved for any variance ratios.

    `values` is (observations, genes) with NaN for missing. `weights` has that shape, or one column that
    all genes share. The `serial` correlation is shared or given per gene.
    """

    def __init__(
        self, layout: Layout, values: Floats, weights: Floats | None = None, serial: Floats | float = 0.0
    ) -> None:
        matrix, self._layout = layout.model.matrix, layout
        n, p = matrix.shape
        weights = np.ones((n, 1)) if weights is None else weights
        self._centre = values.mean(axis=0)
        if np.isnan(self._centre).any():
            present = ~np.isnan(values)
            weights, values = weights * present, np.where(present, values, 0)
            self._centre = values.sum(axis=0) / np.maximum(present.sum(axis=0), 1)
        # Centring keeps the residual sum of squares, a difference, accurate. It needs an intercept.
        self._centre *= layout.model.nuisance.size > 0
        values = values - self._centre
        self._n_observed = np.count_nonzero(weights, axis=0)

        main, bands, log_determinant = _precision_bands(weights, layout.blocks, serial)
        xx = (layout.products(0) @ main).reshape(p, p, -1)
        weighted = values if not bands and main.shape[1] == 1 and (main == 1).all() else main * values
        row_sums = main.copy() if bands else main
        for lag, band in bands.items():
            cross = (layout.products(lag) @ band).reshape(p, p, -1)
            xx += cross + cross.swapaxes(0, 1)
            for here, there in ((slice(lag, None), slice(-lag)), (slice(-lag), slice(lag, None))):
                weighted[here] += band * values[there]
                row_sums[here] += band
        self._products = _Products(
            xx, matrix.T @ weighted, np.einsum("ig,ig->g", weighted, values), log_determinant
        )
        if layout.blocks is not None:
            columns = (layout.series_columns @ row_sums).reshape(-1, p, main.shape[1])
            self._series = _Intercepts(columns, layout.series_sums @ weighted, layout.series_sums @ row_sums)
            # Ratios are relative to an observation of the gene's average weight.
            self._mean_weight = weights.sum(axis=0) / np.maximum(self._n_observed, 1)

    def _factor(self, series_ratio: Floats | float, donor_ratio: Floats | float) -> tuple[_Products, Floats]:
        products = self._products
        if np.any(series_ratio) or np.any(donor_ratio):
            per_weight = 1 / np.where(self._mean_weight > 0, self._mean_weight, 1)
            products = self._series.absorb(products, series_ratio * per_weight)
            if np.any(donor_ratio):
                donors = self._series.pool(self._layout.donor_sums, series_ratio * per_weight)
                products = donors.absorb(products, donor_ratio * per_weight)
        return products, batched.cholesky(products.xx, batched.diagonal(self._products.xx))

    def solve(self, series_ratio: Floats | float = 0.0, donor_ratio: Floats | float = 0.0) -> Fit:
        """Fit with variance ratios that are shared or given per gene."""
        products, root = self._factor(series_ratio, donor_ratio)
        whitened = batched.solve_lower(root, products.xy)
        independent = batched.diagonal(root) > 0
        first = self._layout.model.nuisance.shape[1]
        residual_ss = products.yy - batched.sum_of_squares(whitened)
        return Fit(
            whitened=whitened[first:].copy(),
            root=root[first:, first:].copy(),
            rank=independent[first:].sum(axis=0, dtype=float),
            residual_ss=np.where(residual_ss > 1e-13 * products.yy, residual_ss, 0),
            residual_df=self._n_observed - independent.sum(axis=0, dtype=float),
            log_determinant=products.log_determinant + batched.log_determinant(root),
        )

    def fitted_values(self) -> Floats:
        """The fitted means, shape (observations, genes), ignoring random intercepts."""
        products, root = self._factor(0.0, 0.0)
        coefficients = batched.solve_upper(root, batched.solve_lower(root, products.xy))
        return self._layout.model.matrix @ coefficients + self._centre


def chunked_equations(
    layout: Layout, values: Floats, weights: Floats | None, serial: Floats | float = 0.0
) -> Iterator[tuple[slice, NormalEquations]]:
    """Normal equations for one chunk of genes after another."""
    weights, serial = np.ones((len(values), 1)) if weights is None else weights, np.atleast_1d(serial)
    shared = weights.shape[1] == len(serial) == 1 and not np.isnan(values.sum())
    for genes in batched.gene_chunks(values.shape[1], layout.elements_per_gene(shared)):
        own_weights, own_serial = batched.of_genes(weights, genes), batched.of_genes(serial, genes)
        yield genes, NormalEquations(layout, values[:, genes], own_weights, own_serial)


def join_fits(fits: list[Fit]) -> Fit:
    """Concatenate the fits of consecutive chunks, keeping shared what they all share."""
    sizes = [len(fit.residual_ss) for fit in fits]

    def join(parts: list[Floats]) -> Floats:
        if len(parts) == 1 or all(part.shape[-1] == 1 and np.array_equal(part, parts[0]) for part in parts):
            return parts[0]
        full = [
            np.broadcast_to(part, (*part.shape[:-1], size)) for part, size in zip(parts, sizes, strict=True)
        ]
        return np.concatenate(full, axis=-1)

    return Fit(*(join([getattr(fit, field.name) for fit in fits]) for field in fields(Fit)))


def fit_linear_model(values: Floats, model: Model, weights: Floats | None = None) -> Fit:
    """Weighted least squares with independent errors. `values` is (observations, genes)."""
    return join_fits(
        [equations.solve() for _, equations in chunked_equations(Layout(model), values, weights)]
    )


def fitted_values(values: Floats, model: Model, weights: Floats | None = None) -> Floats:
    """The means that `fit_linear_model` fits, shape (observations, genes)."""
    fitted = np.empty(values.shape)
    for genes, equations in chunked_equations(Layout(model), values, weights):
        fitted[:, genes] = equations.fitted_values()
    return fitted
