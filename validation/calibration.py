"""temporal_de's false discovery rate and band coverage on every design: python -m validation.calibration"""

from __future__ import annotations

import joblib
import pandas as pd

import tcbridge as tc

from . import save_table
from .designs import STUDIES, Study

N_RUNS = 40


def score(study: Study, seed: int) -> dict[str, float]:
    """One run's calls and the coverage of its bands."""
    adata = study(seed)
    tc.tl.temporal_de(adata, **study.options)
    called, changed = adata.varm["temporal_de"]["qvalue"] < 0.05, adata.var["is_de"]
    bands = pd.merge(tc.get.effects(adata).dropna(), tc.studies.true_effects(adata))
    bands = bands[bands["lower"] < bands["upper"]]
    covered = bands["true_lfc"].between(bands["lower"], bands["upper"])
    return {
        "auc": tc.studies.auc(changed, adata.varm["temporal_de"]["score"]),
        "calls": called.sum(),
        "power": (called & changed).sum() / changed.sum(),
        "fdp": (called & ~changed).sum() / max(called.sum(), 1),
        "coverage": covered.mean(),
        "coverage_changed": covered[changed[bands["gene"]].to_numpy()].mean(),
    }


def main() -> None:
    keys = [(*design, seed) for design in STUDIES for seed in range(1000, 1000 + N_RUNS)]
    scores = joblib.Parallel(-1, verbose=1)(joblib.delayed(score)(STUDIES[key[:2]], key[2]) for key in keys)
    runs = pd.DataFrame(scores, pd.MultiIndex.from_tuples(keys, names=["design", "noise", "seed"]))
    by_design = runs.groupby(["design", "noise"], sort=False)
    table = by_design.mean().assign(fdp_se=by_design["fdp"].sem())
    save_table(table[["power", "fdp", "fdp_se", "coverage", "coverage_changed"]], "calibration")


if __name__ == "__main__":
    main()
