"""Simulated studies of the designs that people really have, each with the options that it needs."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import anndata as ad
import numpy as np

import tcbridge as tc

Edit = Callable[[ad.AnnData, np.random.Generator], ad.AnnData]
N_GENES = 2000


def _shift(adata: ad.AnnData, log2_shift: np.ndarray, rng: np.random.Generator) -> ad.AnnData:
    """Add to logs, or thin counts by as much."""
    if adata.X.dtype.kind == "f":
        adata.X = adata.X + log2_shift
    else:
        adata.X = rng.binomial(adata.X, np.exp2(log2_shift - log2_shift.max(axis=0)))
    return adata


def shared_course(adata: ad.AnnData, rng: np.random.Generator) -> ad.AnnData:
    """A smooth course of up to one cycle that all conditions share."""
    phase = (adata.obs["time"] / adata.obs["time"].max()).to_numpy()[:, None]
    cycles, start, height = rng.uniform(0, 1, (3, adata.n_vars))
    return _shift(adata, height * np.sin(2 * np.pi * (cycles * phase + start)), rng)


def unbalanced(adata: ad.AnnData, rng: np.random.Generator) -> ad.AnnData:
    """Only two of the control subjects."""
    controls = adata.obs.loc[adata.obs["condition"] == "control", "replicate"].unique()
    return adata[~adata.obs["replicate"].isin(controls[2:])].copy()


def missed_visits(adata: ad.AnnData, rng: np.random.Generator) -> ad.AnnData:
    return adata[np.sort(rng.permutation(adata.n_obs)[adata.n_obs // 6 :])].copy()


def staggered_conditions(adata: ad.AnnData, rng: np.random.Generator) -> ad.AnnData:
    """The conditions take turns, and share no time."""
    return adata[adata.obs["time"] % 2 == adata.obs["condition"].cat.codes % 2].copy()


def own_times(adata: ad.AnnData, rng: np.random.Generator) -> ad.AnnData:
    """Each subject is seen once in every four times, at random."""
    visits = adata.obs.assign(draw=rng.random(adata.n_obs), period=adata.obs["time"] // 4)
    return adata[visits.groupby(["replicate", "period"])["draw"].idxmin()].copy()


def shared_baseline(adata: ad.AnnData, rng: np.random.Generator) -> ad.AnnData:
    start = adata.obs["time"] == 0
    adata = adata[~start | (adata.obs["condition"] == "control")].copy()
    adata.obs["condition"] = adata.obs["condition"].astype(str).where(adata.obs["time"] > 0, "baseline")
    return adata


def batches(adata: ad.AnnData, rng: np.random.Generator) -> ad.AnnData:
    """Two batches, with most treated subjects in the second."""
    number = adata.obs["replicate"].str[-1].astype(int)
    second = (number > np.where(adata.obs["condition"] == "control", 3, 1)).to_numpy()
    adata.obs["batch"] = np.where(second, "b", "a")
    return _shift(adata, np.outer(second, rng.normal(0, 0.5, adata.n_vars)), rng)


def poor_sample(adata: ad.AnnData, rng: np.random.Generator, sd: float = 1.0) -> ad.AnnData:
    noisy = np.arange(adata.n_obs) == rng.integers(adata.n_obs)
    return _shift(adata, np.outer(noisy, rng.normal(0, sd, adata.n_vars)), rng)


def uneven_depth(adata: ad.AnnData, rng: np.random.Generator) -> ad.AnnData:
    """Low counts throughout, and five times fewer in the controls."""
    depth = np.where(adata.obs["condition"] == "control", 0.04, 0.2)
    adata.X = rng.binomial(adata.X, depth[:, None])
    return adata


def meaningless_labels(adata: ad.AnnData, rng: np.random.Generator) -> ad.AnnData:
    """Subjects are numbered from 1 in each condition, as if they were paired."""
    adata.obs["replicate"] = adata.obs["replicate"].str.rpartition("_")[2]
    return adata


def constant_differences(adata: ad.AnnData, rng: np.random.Generator) -> ad.AnnData:
    """Every gene differs by a constant, which the shape hypothesis must ignore."""
    offset = rng.normal(0, 0.5, adata.n_vars)
    adata.varm["true_lfc"] = adata.varm["true_lfc"] + offset[:, None]
    return _shift(adata, np.outer(adata.obs["condition"] != "control", offset), rng)


@dataclass(frozen=True)
class Study:
    simulate: Callable[..., ad.AnnData]
    edits: tuple[Edit, ...] = ()
    options: dict[str, Any] = field(default_factory=dict)

    def __call__(self, rng: int) -> ad.AnnData:
        generator = np.random.default_rng(rng)
        adata = self.simulate(rng=generator)
        for edit in self.edits:
            adata = edit(adata, generator)
        return adata


def _both(*edits: Edit, options: dict[str, Any] | None = None, **design: Any) -> dict[str, Study]:
    return {
        noise: Study(partial(simulate, n_genes=N_GENES, **design), edits, options or {})
        for noise, simulate in (
            ("Gaussian", tc.studies.simulate_subjects),
            ("counts", tc.studies.simulate_counts),
        )
    }


def _only(noise: str, *edits: Edit, **design: Any) -> dict[str, Study]:
    return {noise: _both(*edits, **design)[noise]}


_DESIGNS = {
    "subjects followed": _both(),
    "separate animals": _both(sampling="independent"),
    "donors in both conditions": _both(sampling="shared"),
    "labels recur by accident": _both(meaningless_labels),
    "one series": _both(n_conditions=1, times=6, options={"condition_key": None}),
    "four conditions": _both(n_conditions=4),
    "shape hypothesis": _both(
        constant_differences, times=6, durations=(2, 3, 4), options={"hypothesis": "shape"}
    ),
    "2 replicates": _both(n_replicates=2),
    "2 replicates, 3 times": _both(n_replicates=2, times=3),
    "2 separate animals, 3 times": _both(n_replicates=2, times=3, sampling="independent"),
    "10 replicates": _both(n_replicates=10, effect_scale=0.5),
    "24 times": _both(times=24),
    "24 times, separate animals": _both(times=24, sampling="independent", effect_scale=0.4),
    "2 against 6 subjects": _both(unbalanced, n_replicates=6),
    "missed visits": _both(missed_visits, n_replicates=4, times=6),
    "conditions at different times": _both(shared_course, staggered_conditions, times=12),
    "subjects at their own times": _both(shared_course, own_times, times=24, n_replicates=5),
    "shared baseline": _both(shared_baseline, times=6, sampling="shared", durations=(3, 4)),
    "16 times, no replicates": _both(shared_course, times=16, n_replicates=1, sampling="independent"),
    "16 times, one subject each": _both(times=16, n_replicates=1, durations=(4, 8, 12)),
    "one series, 18 times, no replicates": _both(
        times=18, n_replicates=1, n_conditions=1, sampling="independent", options={"condition_key": None}
    ),
    "unbalanced batches": _both(batches, n_replicates=4, options={"covariates": ["batch"]}),
    "a poor sample": _both(poor_sample),
    "a slightly poor sample": _both(partial(poor_sample, sd=0.5), sampling="independent"),
    "low counts, uneven depth": _only("counts", uneven_depth, sampling="independent", n_replicates=5),
    "heavy tails (t4)": _only("Gaussian", tail_df=4),
    "heavy tails, separate animals": _only("Gaussian", tail_df=4, sampling="independent"),
    "serial correlation 0.5": _only("Gaussian", autocorrelation=0.5),
    "serial correlation 0.7, 12 times": _only("Gaussian", autocorrelation=0.7, times=12),
    "serial correlation, donors": _only("Gaussian", autocorrelation=0.6, times=8, sampling="shared"),
    "serial correlation, one series": _only(
        "Gaussian", autocorrelation=0.6, times=12, n_conditions=1, options={"condition_key": None}
    ),
    "20% missing": _only("Gaussian", missing=0.2),
    "20% missing, separate animals": _only("Gaussian", missing=0.2, sampling="independent"),
    "20% missing, serial, heavy tails": _only(
        "Gaussian", missing=0.2, autocorrelation=0.5, tail_df=5, times=8
    ),
}
STUDIES = {(design, noise): study for design, kinds in _DESIGNS.items() for noise, study in kinds.items()}
