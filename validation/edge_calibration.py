"""How honest the bootstrap p-values of tc.tl.edge are.

python -m validation.edge_calibration [--runs N]
"""

from __future__ import annotations

import argparse
from collections.abc import Callable
from functools import partial
from typing import Any

import anndata as ad
import numpy as np
import pandas as pd

import tcbridge as tc

from . import save_table

subjects = partial(tc.studies.simulate_subjects, n_genes=2000)
counts = partial(tc.studies.simulate_counts, n_genes=2000)


def jagged(rng: int, **options: Any) -> ad.AnnData:
    """Half of the genes follow a course, the same in both conditions, that no stiff spline can fit."""
    adata, generator = subjects(times=8, rng=rng, **options), np.random.default_rng([rng, 1])
    course = generator.normal(size=(8, adata.n_vars)) * (generator.random(adata.n_vars) < 0.5)
    adata.X += course[pd.factorize(adata.obs["time"])[0]]
    return adata


def unbalanced(rng: int) -> ad.AnnData:
    adata = jagged(rng, n_replicates=5)
    return adata[np.random.default_rng([rng, 2]).random(adata.n_obs) < 0.7].copy()


# Each scenario's simulator, and the options of the analysis.
SCENARIOS: dict[str, tuple[Callable[..., ad.AnnData], dict[str, Any]]] = {
    "independent samples": (partial(subjects, sampling="independent"), {}),
    "heavy tails": (partial(subjects, sampling="independent", tail_df=4), {}),
    "no replicates, 12 times": (partial(subjects, sampling="independent", times=12, n_replicates=1), {}),
    "subjects": (subjects, {}),
    "2 subjects per group": (partial(subjects, n_replicates=2), {}),
    "6 subjects per group": (partial(subjects, n_replicates=6), {}),
    "serial correlation": (partial(subjects, times=8, n_replicates=4, autocorrelation=0.6), {}),
    "shared donors": (partial(subjects, sampling="shared"), {}),
    "20% missing": (partial(subjects, sampling="independent", missing=0.2), {}),
    "subjects, 20% missing": (partial(subjects, n_replicates=4, missing=0.2), {}),
    "donors, 20% missing": (partial(subjects, sampling="shared", n_replicates=4, missing=0.2), {}),
    "counts": (partial(counts, sampling="independent"), {}),
    "counts, subjects": (partial(counts, n_replicates=4), {}),
    "jagged course": (partial(jagged, sampling="independent"), {}),
    "jagged course, missed visits": (unbalanced, {}),
    "three conditions": (partial(subjects, n_conditions=3), {}),
    "one condition": (partial(subjects, n_conditions=1, n_replicates=4), {"condition_key": None}),
}


def measure(adata: ad.AnnData, options: dict[str, Any]) -> dict[str, float]:
    tc.tl.edge(adata, **options)
    table, truth = adata.varm["edge"], adata.var["is_de"].to_numpy()
    called = table["qvalue"].to_numpy() < 0.05
    return {
        "true_calls": (called & truth).sum(),
        "fdp": (called & ~truth).sum() / max(called.sum(), 1),
        "null_p_below_0.05": (table["pvalue"][~truth].dropna() < 0.05).mean(),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=20)
    n_runs, rows = parser.parse_args().runs, {}
    for name, (simulate, options) in SCENARIOS.items():
        runs = pd.DataFrame(measure(simulate(rng=seed), options) for seed in range(n_runs))
        rows[name] = {"runs": n_runs, **runs.mean(), "fdp_error": runs["fdp"].sem()}
    save_table(pd.DataFrame.from_dict(rows, orient="index").rename_axis("scenario"), "edge_calibration")


if __name__ == "__main__":
    main()
