"""`tcbridge demo`: a simulated study, start to finish."""

from __future__ import annotations

import argparse
import shlex
from pathlib import Path
from typing import Any

import tcbridge as tc

from .output import output_folder
from .run import OUTPUTS, add_analysis_arguments, analyse

_INPUTS = ("demo_counts.csv", "demo_samples.csv")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--out", metavar="DIR", type=Path, default=Path("tcbridge-demo"), help="default: %(default)s"
    )
    add_analysis_arguments(parser)


def run(args: argparse.Namespace) -> int:
    adata: Any = tc.studies.simulate_demo()
    with output_folder(args.out, OUTPUTS) as folder:
        for name, table in zip(_INPUTS, (adata.to_df().T, adata.obs), strict=True):
            tc.io.write_table(table, folder / name)
        summary = analyse(adata, args, {}, folder)
    truth, result = adata.var["is_de"], adata.varm[args.method]
    print(f"A simulated RNA-seq study of {adata.n_vars:,} genes, of which {truth.sum()} truly differ.\n")
    print(summary, end="\n\n")
    if "qvalue" in result:
        right = truth[result["qvalue"] < args.fdr]
        print(f"Against the truth, {right.sum()} calls are right and {(~right).sum()} are false.")
    command = ["tcbridge", "run", *(str(args.out / name) for name in _INPUTS), "--out", "results"]
    print(
        f"Open {args.out / 'report.html'}. Lay your own files out like the demo's, and run them the same way:"
    )
    print(f"  {shlex.join(command)}")
    return 0
