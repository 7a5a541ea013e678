"""temporal_de beside R's limma and edgeR, where the truth is known: python -m validation.power [PART ...]"""

from __future__ import annotations

import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path
from typing import Any

import anndata as ad
import numpy as np
import pandas as pd

import tcbridge as tc

from . import data_folder, load, save_table

N_REAL_RUNS = 400
INDEPENDENT = {"replicate_key": None}
LIMMA = {
    "limma F": ("r.limma", INDEPENDENT),
    "limma splines": ("r.limma", INDEPENDENT | {"spline_df": 2}),
    "limma per time": ("r.limma", INDEPENDENT | {"per_time": True}),
}
# Random labels name subjects that do not exist. temporal_de runs both with and without them.
ON_REAL_NOISE = {
    "temporal_de": ("temporal_de", INDEPENDENT),
    "temporal_de, idle subject labels": "temporal_de",
}
# Every gene is scored, since an untested one would rank last.
ALL_GENES = {"filter_counts": False}


def leukaemia_arrays() -> ad.AnnData:
    """The 42 B-cell NEG arrays of Bioconductor's ALL (Chiaretti et al. 2004)."""
    export = "data(ALL, package='ALL'); saveRDS(ALL, commandArgs(TRUE))"
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "all.rds"
        subprocess.run(["Rscript", "-e", export, str(path)], check=True, capture_output=True)
        adata = tc.read(path)
    return adata[adata.obs["BT"].astype(str).str.startswith("B") & (adata.obs["mol.biol"] == "NEG")].copy()


def leaf_residuals() -> ad.AnnData:
    """Mock-treated Arabidopsis leaves (Stegle et al. 2010), as independent contrasts within each time."""
    adata = load("stegle2010_botrytis")
    mock = adata[adata.obs["condition"] == "mock"]
    by_time = mock.X[np.argsort(mock.obs["time"].to_numpy(), kind="stable")].reshape(-1, 4, mock.n_vars)
    helmert = np.array([[1, -1, 0, 0], [1, 1, -2, 0], [1, 1, 1, -3]]) / np.sqrt([[2], [6], [12]])
    return ad.AnnData((helmert @ by_time).reshape(-1, mock.n_vars) + mock.X.mean(axis=0), var=mock.var)


def spiked(noise: ad.AnnData, **options: Any) -> pd.DataFrame:
    scenarios = {
        name: partial(tc.studies.spike_in, noise, name, **options) for name in ("sustained", "spike", "null")
    }
    return tc.studies.compare(scenarios, ON_REAL_NOISE | LIMMA, n_runs=N_REAL_RUNS, rng=2027).summary


def along_a_factor(noise: ad.AnnData, share: float, rng: int) -> ad.AnnData:
    """The genes that load most on the main noise factor change along it, by 0.3 to 0.8 at every time."""
    adata = tc.studies.spike_in(noise, "null", rng=rng)
    real = noise[:, adata.var_names].X
    loading = np.linalg.svd(real - real.mean(axis=0), full_matrices=False)[2][0]
    adata.var["is_de"] = changed = np.abs(loading) > np.quantile(np.abs(loading), 1 - share)
    shift = changed * np.sign(loading) * np.random.default_rng(rng).uniform(0.3, 0.8, adata.n_vars)
    adata.X = adata.X + np.outer(adata.obs["condition"] == "treated", shift)
    return adata


def factors() -> pd.DataFrame:
    noise = leukaemia_arrays()
    scenarios = {
        f"{share:.0%} along a factor": partial(along_a_factor, noise, share) for share in (0.05, 0.2)
    }
    methods = {"temporal_de": ("temporal_de", INDEPENDENT), "limma F": LIMMA["limma F"]}
    return tc.studies.compare(scenarios, methods, n_runs=100, rng=2027).summary


def simulations() -> pd.DataFrame:
    ours = {"temporal_de": "temporal_de"}
    blocked = {"moderated_f": "moderated_f", "limma duplicateCorrelation": "r.limma"}
    for_counts = {
        "voom F": ("r.limma", INDEPENDENT | ALL_GENES),
        "edgeR": ("r.edger", INDEPENDENT | ALL_GENES),
    }
    studies = [
        ({"paper": "paper"}, ours | LIMMA, 200),
        ({"subjects": "subjects"}, ours | blocked | LIMMA, 40),
        ({"counts": partial(tc.studies.simulate_counts, sampling="independent")}, ours | for_counts, 20),
        (
            {"counts, subjects": "counts"},
            ours | {"voomLmFit blocks": ("r.limma", ALL_GENES)} | for_counts,
            10,
        ),
    ]
    return pd.concat(
        tc.studies.compare(study, methods, n_runs=n, rng=2027).summary for study, methods, n in studies
    )


def outside_benchmarks() -> pd.DataFrame:
    tables = []
    for name, spline_df in (("spies2019_sim_3rep_4tp", 2), ("stegle2010_botrytis", 5)):
        adata = load(name)
        adata.var["is_de"] = pd.read_csv(data_folder(name) / "genes.csv")["is_de"].to_numpy() > 0
        methods = {
            "temporal_de": "temporal_de",
            **LIMMA,
            "limma splines": ("r.limma", {"spline_df": spline_df}),
        }
        methods |= {"edgeR": "r.edger"} if name.startswith("spies") else {}
        tables.append(tc.studies.compare({name: adata}, methods, options=ALL_GENES).summary)
    return pd.concat(tables)[["auc", "true_calls", "false_calls", "fdp"]]


PARTS = {
    "leukaemia": lambda: spiked(leukaemia_arrays()),
    "leaves": lambda: spiked(leaf_residuals(), changed=0.1),
    "factors": factors,
    "simulations": simulations,
    "benchmarks": outside_benchmarks,
}

if __name__ == "__main__":
    for part in sys.argv[1:] or PARTS:
        save_table(PARTS[part](), f"power_{part}")
