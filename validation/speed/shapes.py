"""Studies of other shapes: how time and memory grow."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from itertools import combinations
from typing import Any

import numpy as np

import tcbridge as tc

from .measure import Bench, Row, peak_memory, verdict

# Each column's method, and whether it is given counts.
METHODS = {
    "`moderated_f`": ("moderated_f", False),
    "`temporal_de`": ("temporal_de", False),
    "`temporal_de`, counts": ("temporal_de", True),
    "`betr`": ("betr", False),
    "`mb`": ("mb", False),
    "`pca_de`": ("pca_de", False),
}


def time_methods(bench: Bench, *, gaps: bool = False, **shape: Any) -> dict[str, float]:
    studies = {counts: bench.study(counts=counts, **shape) for counts in (False, True)}
    if gaps:
        patterns = np.random.default_rng(0).permutation(list(combinations(range(24), 5)))
        for adata in studies.values():
            adata.X = adata.X.astype(float)
            np.put_along_axis(adata.X, patterns[: adata.n_vars].T, np.nan, axis=0)
    return {
        column: bench.time(partial(getattr(tc.tl, method), studies[counts]))[0]
        for column, (method, counts) in METHODS.items()
    }


def shape(label: str, options: dict[str, Any], bench: Bench) -> Iterator[Row]:
    yield "shapes", {"Shape": label, **time_methods(bench, **options)}


def tenfold(what: str, shapes: dict[str, dict[str, Any]], bench: Bench) -> Iterator[Row]:
    small, large = (time_methods(bench, **options) for options in shapes.values())
    for label, times in zip(shapes, (small, large), strict=True):
        yield "shapes", {"Shape": label, **times}
    ratios = {column: large[column] / small[column] for column in METHODS}
    yield "scaling", {"Ten times the": what, **ratios, "All within 12×": verdict(max(ratios.values()) <= 12)}


def memory(bench: Bench) -> Iterator[Row]:
    for counts in (False, True):
        tc.io.write_h5ad(bench.study(counts=counts, n_genes=200_000), bench.folder / f"{counts}.h5ad")
    for column, (method, counts) in METHODS.items():
        code = f"tc.tl.{method}(tc.read(path))"
        yield peak_memory(f"{column}, 200,000 genes", code, bench.folder / f"{counts}.h5ad")


JOBS = {
    "few_genes": partial(shape, "500 genes", {"n_genes": 500}),
    "many_genes": partial(tenfold, "genes", {"20,000 genes": {}, "200,000 genes": {"n_genes": 200_000}}),
    "many_times": partial(shape, "48 times, 288 samples", {"times": 48}),
    "many_subjects": partial(
        tenfold,
        "subjects",
        {
            "100 samples from 20 subjects": {"times": 5, "n_replicates": 10},
            "1,000 samples from 200 subjects": {"times": 5, "n_replicates": 100},
        },
    ),
    "gaps": partial(shape, "A different 5 of 24 samples missing in every gene", {"gaps": True}),
    "memory": memory,
}
