"""Studies of the papers, power, FDR and speed. Run each as `python -m validation.NAME`."""

from __future__ import annotations

import os
from pathlib import Path
from typing import TYPE_CHECKING

import tcbridge as tc

if TYPE_CHECKING:
    import pandas as pd
    from anndata import AnnData
    from matplotlib.figure import Figure

RESULTS = Path(__file__).parent / "results"


def data_folder(name: str) -> Path:
    """The folder of a public data set."""
    if "TCBRIDGE_DATA" not in os.environ:
        raise SystemExit("Set TCBRIDGE_DATA to the folder of public data sets.")
    return Path(os.environ["TCBRIDGE_DATA"]) / name


def load(name: str) -> AnnData:
    """Read a public data set."""
    return tc.read(data_folder(name) / "expression.csv.gz", data_folder(name) / "samples.csv")


def save_table(table: pd.DataFrame, name: str) -> None:
    """Print a table, and write it with its index to results/NAME.csv."""
    print(f"\n{name}\n{table.round(4).to_string()}")
    tc.io.write_table(table.round(4), RESULTS / f"{name}.csv")


def save_figure(figure: Figure, name: str) -> None:
    """Write results/NAME.png."""
    with tc.io.staged_file(RESULTS / f"{name}.png") as path:
        figure.savefig(path, dpi=130)
