"""Figures 2 and 3 of Aryee et al. (2009) and its overlap of gene lists. Needs R with limma."""

from __future__ import annotations

import math
from functools import partial
from typing import TYPE_CHECKING, Any

import matplotlib.pyplot as plt
import pandas as pd

import tcbridge as tc

from . import load, save_figure, save_table

if TYPE_CHECKING:
    from anndata import AnnData

# The paper's limma ignores subjects.
LIMMA = ("moderated_f", {"replicate_key": None})
NATIVE = {"BETR": "betr", "limma (tcbridge)": LIMMA, "MB": "mb", "EDGE": "edge"}
# A ROC curve needs only EDGE's statistic, not its bootstrap p-value.
RANKERS: dict[str, Any] = NATIVE | {
    "EDGE": ("edge", {"n_bootstrap": 1}),
    "limma (R)": ("r.limma", {"replicate_key": None}),
}
PUBLISHED_POWER = {"BETR": 0.65, "limma (tcbridge)": 0.62, "MB": 0.56, "EDGE": 0.56, "limma (R)": 0.62}


def noise() -> None:
    """limma's power by noise level, on other seeds than the figures'. log2(1.5) is the paper's own."""
    levels = (round(math.log2(1.5), 3), 1.2, 1.26, 1.32)
    scenarios = {level: partial(tc.studies.simulate_paper, noise_sd=level) for level in levels}
    summary = tc.studies.compare(scenarios, LIMMA, n_runs=200, rng=1).summary
    save_table(summary.droplevel("method").rename_axis("noise_sd")[["power", "power_se"]], "betr_paper_noise")


def power_table(found: tc.studies.Comparison) -> pd.DataFrame:
    """Power and AUC, and each method's lead over R's limma in the same runs."""
    lead = found.difference("limma (R)")[["power", "power_se"]].set_axis(["lead", "lead_se"], axis=1)
    return found.summary[["power", "power_se", "auc", "auc_se"]].join(lead)


def figures() -> None:
    """The ROC curves, and power by the number of times with a difference."""
    found = tc.studies.compare("paper", RANKERS, n_runs=200)
    table = power_table(found).droplevel("scenario")
    save_table(
        table.assign(published=pd.Series(PUBLISHED_POWER), ran=pd.Series(found.ran)), "betr_paper_power"
    )

    scenarios = {length: partial(tc.studies.simulate_paper, durations=length) for length in (1, 2, 3, 4)}
    lasting = tc.studies.compare(scenarios, RANKERS, n_runs=100)
    save_table(power_table(lasting).rename_axis(["duration", "method"]), "betr_paper_durations")

    figure, (left, right) = plt.subplots(1, 2, figsize=(9, 3.8), layout="constrained")
    tc.pl.roc(found, max_fpr=0.3, ax=left).set_title("Figure 2: differences at 3 or 4 times")
    tc.pl.power_by_duration(lasting, ax=right).set_title("Figure 3: power by duration")
    save_figure(figure, "betr_paper")


def real_base(study: AnnData) -> None:
    """The paper's recipe on a real control arm at 4 times, at the same noise."""
    base = study[(study.obs["condition"] == "wt") & (study.obs["time"] <= 60)].copy()
    found = tc.studies.compare(partial(tc.studies.simulate_paper, base), RANKERS, n_runs=100)
    save_table(power_table(found).droplevel("scenario"), "betr_paper_real_base")


def overlaps(studies: dict[str, AnnData]) -> None:
    """The four methods' gene lists at an FDR of 1%."""
    tables = {}
    for name, study in studies.items():
        found = tc.studies.overlap(study, NATIVE, fdr=0.01)
        tables[name] = found.summary.assign(union=len(found.union), common=len(found.common))
    save_table(pd.concat(tables, names=["study"]), "betr_paper_overlap")


def main() -> None:
    studies = {name: load(name) for name in ("calvano2005_endotoxin", "leong2014_fission")}
    overlaps(studies)
    noise()
    figures()
    real_base(studies["leong2014_fission"])


if __name__ == "__main__":
    main()
