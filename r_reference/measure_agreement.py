"""Cross-check every public data set against R, and write agreement.csv beside this file.

Run from the repository's root: TCBRIDGE_DATA=FOLDER python r_reference/measure_agreement.py
"""

import os
from pathlib import Path
from typing import Any

import pandas as pd

import tcbridge as tc

ONE_SERIES = {"condition_key": None}
DATA_SETS: dict[str, dict[str, Any]] = {
    "calvano2005_endotoxin": {},
    "leong2014_fission": {},
    "orlando2008_cyclin": {"values": "linear"},
    "rade2023_tcell": {},
    "recam_single_cell": ONE_SERIES,
    "rensink2005_potato": {},
    "ronen2006_glucose": {},
    "shoemaker2015_flu": {},
    "spellman1998_alpha": ONE_SERIES,
    "spies2019_sim_3rep_4tp": {},
    "stegle2010_botrytis": {},
    "tomancak2002_fly": ONE_SERIES,
}


def main() -> None:
    tables = {}
    for name, options in DATA_SETS.items():
        folder = Path(os.environ["TCBRIDGE_DATA"]) / name
        check = tc.r.cross_check(tc.read(folder / "expression.csv.gz", folder / "samples.csv"), **options)
        print(f"\n{name}\n{check}", flush=True)
        tables[name] = check.table
    table = pd.concat(tables, names=["data_set"])
    table.to_csv(Path(__file__).with_name("agreement.csv"), float_format="%.1e")
    print(table.groupby("quantity", sort=False)["difference"].agg(["count", "max"]))


if __name__ == "__main__":
    main()
