"""Bayes factors of a gene's standardised effects under each shape and size.

Without an effect, the m standardised effects t are multivariate t on d degrees of freedom. A component adds
normal effects, of g times the noise variance, in a subspace of r dimensions. With q the squared length of t
within that subspace, its Bayes factor is

    (1 + g)^(−r/2) · (1 − g/(1 + g) · q/(d + |t|²))^(−(d + m)/2).
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from ...stats import batched
from ...stats.linear_model import Fit
from ...stats.mixing import fit_weights
from ...stats.typing import Floats
from .shapes import FAMILIES, Shapes

SIZES = np.array([3.0, 10.0, 30.0, 150.0, 1500.0])
"""g for a single curve in a gene of typical precision."""

_SIZE_SHARES = np.array([0.25, 0.3, 0.25, 0.15, 0.05])
_PRIOR_GENES = 10.0
_TIMING_PRIOR_GENES, _TIMING_STEPS = 50.0, 25
_MAX_SPIKE_SHARE = FAMILIES["spike"]


@dataclass(frozen=True)
class Genes:
    """What the mixture sees of each gene.

    `fit.whitened` holds the standardised effects. `precision` is relative to the typical gene's, so that a
    size stands for about the same fold change in every gene.
    """

    fit: Fit
    df: Floats
    precision: Floats

    def __len__(self) -> int:
        return self.fit.whitened.shape[1]

    def select(self, genes: slice | np.ndarray) -> Genes:
        return Genes(self.fit.of_genes(genes), batched.of_genes(self.df, genes), self.precision[genes])

    def with_effects(self, standardised: Floats) -> Genes:
        return replace(self, fit=replace(self.fit, whitened=standardised))


class Evidence:
    """Some genes' Bayes factors, shape (sizes, components, genes), as `relative * exp(log_scale)`."""

    def __init__(self, genes: Genes, shapes: Shapes) -> None:
        self._genes, self._shapes = genes, shapes
        root, effects = genes.fit.root, genes.fit.whitened
        whitened_curves = (shapes.curves.T @ root.reshape(len(root), -1)).reshape(-1, *root.shape[1:])
        information = np.einsum("kmg,kmg->kg", whitened_curves, whitened_curves)
        estimable = information > 1e-10 * information.max(axis=0)
        along = shapes.curves.T @ np.einsum("img,mg->ig", root, effects)
        self._amplitudes = along / np.where(estimable, information, np.inf)
        self._directions = genes.fit.directions(shapes.waves)
        self._coordinates = np.einsum("kmg,mg->kg", self._directions, effects)

        total = batched.sum_of_squares(effects)
        in_span = np.arange(len(self._directions)) < shapes.spans[:, None]
        squares = np.vstack([along * self._amplitudes, in_span @ self._coordinates**2, total])
        dimensions = np.vstack(
            [estimable, in_span @ self._directions.any(axis=1).astype(float), genes.fit.rank]
        )
        self._in_span, self.dimensions = in_span, dimensions

        k = len(along)
        wide = component_size(SIZES[:, None, None] * genes.precision, dimensions[k:])
        single = SIZES[:, None, None] * genes.precision
        share = squares / (genes.df + total)
        self._shrinkage = single / (1 + single), wide / (1 + wide)
        logs = np.empty((len(SIZES), *squares.shape))
        for rows, size, shrinkage in zip(
            (slice(k), slice(k, None)), (single, wide), self._shrinkage, strict=True
        ):
            part = np.multiply(shrinkage, -share[rows], out=logs[:, rows])
            np.log1p(part, out=part)
            part *= -(genes.df + genes.fit.rank) / 2
            part -= np.log1p(size) / 2 * dimensions[rows]
        self.log_scale = np.maximum(logs.max(axis=(0, 1)), 0)
        logs -= self.log_scale
        self.relative = np.exp(np.maximum(logs, -600, out=logs), out=logs)

    def log_bayes_factor(self, weights: Floats) -> Floats:
        """Of the mixture with these weights (sizes, components)."""
        return np.log(np.tensordot(weights, self.relative, axes=2)) + self.log_scale

    def component_odds(self, weights: Floats, null_share: float) -> Floats:
        """Posterior odds of no change and then of each component, shape (1 + components, genes)."""
        unchanged = null_share / (1 - null_share) * np.exp(-self.log_scale)
        return np.vstack([unchanged, np.einsum("sk,skg->kg", weights, self.relative)])

    def posterior_mean(self, weights: Floats, null_share: float) -> Floats:
        """Of the standardised effects, shape (effects, genes)."""
        k, fit = len(self._amplitudes), self._genes.fit
        odds = self.relative * weights[..., None]
        total = self.component_odds(weights, null_share).sum(axis=0)
        single = (odds[:, :k] * self._shrinkage[0]).sum(axis=0) / total
        wide = (odds[:, k:] * self._shrinkage[1]).sum(axis=0) / total
        return (
            np.einsum("img,ig->mg", fit.root, self._shapes.curves @ (single * self._amplitudes))
            + np.einsum("kmg,kg->mg", self._directions, self._coordinates * (self._in_span.T @ wide[:-1]))
            + fit.whitened * wide[-1]
        )


def component_size(size: Floats, dimensions: Floats | float) -> Floats:
    """g in each dimension. A wider component spreads its effect more thinly."""
    return size / np.sqrt(np.maximum(dimensions, 1))


def evidence_by_chunk(genes: Genes, shapes: Shapes) -> Iterator[Evidence]:
    per_component = 2 * len(SIZES) + (len(genes.fit.root) if genes.fit.root.shape[-1] > 1 else 0)
    for chunk in batched.gene_chunks(len(genes), len(shapes.family) * per_component):
        yield Evidence(genes.select(chunk), shapes)


@dataclass(frozen=True)
class Mixture:
    """The share of each size and family among changed genes, shape (sizes, families), and of unchanged genes.

    `membership` (families, components) holds each component's share of its family.
    """

    shares: Floats
    membership: Floats
    null_share: float = 0.9

    @classmethod
    def prior(cls, shapes: Shapes, typical: Fit) -> Mixture:
        """Before the data, over the components that the design can estimate."""
        estimable = Evidence(Genes(typical, np.ones(1), np.ones(1)), shapes).dimensions[:, 0] > 0
        members = (np.arange(len(FAMILIES))[:, None] == shapes.family) & estimable
        shares = np.outer(_SIZE_SHARES, members.any(axis=1) * list(FAMILIES.values()))
        return cls(shares / shares.sum(), members / np.maximum(members.sum(axis=1, keepdims=True), 1))

    @property
    def weights(self) -> Floats:
        """(sizes, components)."""
        return self.shares @ self.membership

    def score(self, genes: Genes, shapes: Shapes) -> Floats:
        """Each gene's log Bayes factor."""
        weights = self.weights
        return np.hstack([part.log_bayes_factor(weights) for part in evidence_by_chunk(genes, shapes)])

    def posterior_mean(self, genes: Genes, shapes: Shapes) -> Floats:
        """Of the standardised effects, shape (effects, genes)."""
        weights = self.weights
        return np.hstack(
            [part.posterior_mean(weights, self.null_share) for part in evidence_by_chunk(genes, shapes)]
        )

    def learn(self, genes: Genes, shapes: Shapes) -> Mixture:
        """Update the shares from the data, with this mixture as the prior."""
        used = self.shares.ravel() > 0
        likelihood = np.hstack(
            [
                np.vstack(
                    [np.exp(-part.log_scale), (self.membership @ part.relative).reshape(used.size, -1)[used]]
                )
                for part in evidence_by_chunk(genes, shapes)
            ]
        )
        changed = self.shares.ravel()[used]
        start = np.append(self.null_share, (1 - self.null_share) * changed)
        found = fit_weights(likelihood, start, _PRIOR_GENES * np.append(1, changed), cycles=10)
        shares = np.zeros(used.size)
        shares[used] = found[1:] / found[1:].sum()
        learned = replace(self, shares=shares.reshape(self.shares.shape), null_share=float(found[0]))
        return learned._with_timing(genes, shapes)

    def _with_timing(self, genes: Genes, shapes: Shapes) -> Mixture:
        """Learn the shares within each family, such as the usual onset, but only from many genes.

        Noise that genes share can imitate one shape at one time far more easily than a whole family.
        """
        odds = np.hstack(
            [part.component_odds(self.weights, self.null_share) for part in evidence_by_chunk(genes, shapes)]
        )
        membership, gain = self.membership, np.ones(len(shapes.family))
        for _ in range(_TIMING_STEPS):
            counts = gain * (odds[1:] @ (1 / (odds[0] + gain @ odds[1:])))
            membership = (self.membership > 0) * counts + _TIMING_PRIOR_GENES * self.membership
            membership /= np.maximum(membership.sum(axis=1, keepdims=True), 1)
            gain = membership.sum(axis=0) / np.maximum(self.membership.sum(axis=0), 1e-300)
        return replace(self, membership=membership)

    def for_testing(self, prior: Mixture) -> Mixture:
        """Hold spikes to their prior share. They rest on few samples, where real noise is least normal."""
        spikes = self.shares[:, 0].sum()
        excess = max(spikes - _MAX_SPIKE_SHARE, 0)
        others = prior.shares.sum(axis=0) * (np.arange(len(FAMILIES)) > 0)
        shares = self.shares.copy()
        if excess:
            moved = shares[:, 0] * excess / spikes
            shares += np.outer(moved, others / others.sum())
            shares[:, 0] -= moved
        # A little of the prior keeps a rare shape, or a huge effect, within reach.
        return replace(self, shares=0.97 * shares + 0.03 * prior.shares)
