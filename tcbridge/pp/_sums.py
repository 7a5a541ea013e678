"""Exact sums by group of counts in memory.

SciPy adds up entries that share a position when it makes a sparse matrix dense. Giving each cell its
group's row therefore sums the counts in one pass, several times faster than a product with an indicator.
Float64 holds every whole number up to 2**53, so nothing is rounded and no order of adding matters.
"""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import pairwise
from threading import Lock
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse._sparsetools import coo_todense  # `toarray`'s loop, which alone can add to a table

from ..stats.typing import Floats, Ints

N_THREADS = min(8, os.cpu_count() or 1)  # memory, not arithmetic, limits more
_BATCH_VALUES = 400_000  # about what stays in a core's cache
_RUN_VALUES = 12_000_000
_PROBE_VALUES = 2_000

Piece = tuple[Any, Floats]
"""An index into the table of groups × genes, and the sums to add there."""


class NotCountsError(ValueError):
    """The values are not counts. The message says what they are."""


def add_sums(total: Floats, counts: Any, group: Ints, *, threads: int = N_THREADS) -> None:
    """Add each row of `counts` (cells, genes) to the row of `total` that `group` names, unless that is -1."""
    if not sparse.issparse(counts):
        batches = _row_batches(_dense_sums, np.asarray(counts), group, counts.shape[1])
    elif counts.format == "csc":
        batches = _column_batches(counts, group, len(total))
    else:
        batches = _csr_batches(counts.tocsr(), group)
    lock = Lock()

    def add(batch: Callable[[], Piece]) -> None:
        where, sums = batch()
        # A fraction among the values shows in the sums, which are far fewer to check.
        _require_whole(sums)
        with lock:
            total[where] += sums

    with ThreadPoolExecutor(threads) as pool:  # NumPy and SciPy release the GIL
        for _ in pool.map(add, batches):
            pass


def spans(ends: np.ndarray, size: int) -> list[slice]:
    """Cut consecutive items into runs of about `size`, given their cumulative sizes from 0."""
    cuts = np.searchsorted(ends, np.arange(size, ends[-1], size))
    return [slice(int(start), int(stop)) for start, stop in pairwise(np.unique([0, *cuts, len(ends) - 1]))]


def _csr_batches(counts: Any, group: Ints) -> Iterator[Callable[[], Piece]]:
    """Read runs of cells where they lie or, if a run meets too many groups, gather the cells of each."""
    runs = spans(counts.indptr, _RUN_VALUES)
    present = [np.flatnonzero(np.bincount(group[run] + 1)[1:]) for run in runs]
    if 3 * sum(map(len, present)) * counts.shape[1] > counts.nnz:
        return _row_batches(_csr_sums, counts, group, counts.nnz / max(1, len(group)))

    def batch(run: slice, groups: Ints) -> Piece:
        row = np.full(groups[-1] + 2, len(groups), dtype=counts.indices.dtype)  # the last takes group -1
        row[groups] = np.arange(len(groups))
        scatter = partial(_scattered, counts, counts.indptr[run.start : run.stop + 1], row[group[run]])
        return groups, _exactly(partial(scatter, len(groups)), counts.dtype)

    return (partial(batch, run, groups) for run, groups in zip(runs, present, strict=True) if len(groups))


def _scattered(counts: Any, indptr: Ints, row: Ints, n_rows: int, dtype: type) -> Floats:
    """Add consecutive cells to their rows of a new table. Row `n_rows` is discarded."""
    sums: Floats = np.zeros((n_rows + 1, counts.shape[1]), dtype=dtype)
    lengths = np.diff(indptr)
    for cells in spans(indptr - indptr[0], _BATCH_VALUES):
        stored = slice(indptr[cells.start], indptr[cells.stop])
        values, rows = counts.data[stored], row[cells].repeat(lengths[cells])
        _require_counts(values)
        values = values.astype(dtype, copy=False)
        coo_todense(*sums.shape, len(values), rows, counts.indices[stored], values, sums.ravel(), 0)
    return sums[:-1]


def _row_batches(
    summer: Callable[[Any, Ints], Floats], counts: Any, group: Ints, values_per_row: float
) -> Iterator[Callable[[], Piece]]:
    # Small integers sort by radix.
    order = np.argsort((group + 1).astype(np.min_scalar_type(group.max(initial=0) + 1)), kind="stable")
    order = order[np.count_nonzero(group < 0) :]
    step = max(1, int(_BATCH_VALUES / max(1, values_per_row)))

    def batch(rows: Ints) -> Piece:
        groups = group[rows]
        bounds = np.flatnonzero(np.diff(groups, prepend=-1, append=-1))
        return groups[bounds[:-1]], summer(counts[rows], bounds)

    return (partial(batch, order[start : start + step]) for start in range(0, len(order), step))


def _dense_sums(block: np.ndarray, bounds: Ints) -> Floats:
    _require_counts(block.ravel("K"))
    return np.array([block[start:stop].sum(axis=0, dtype=float) for start, stop in pairwise(bounds)])


def _csr_sums(block: Any, bounds: Ints) -> Floats:
    _require_counts(block.data)
    shape = (len(bounds) - 1, block.shape[1])
    return _densified(sparse.csr_array((block.data, block.indices, block.indptr[bounds]), shape=shape))


def _column_batches(counts: Any, group: Ints, n_groups: int) -> Iterator[Callable[[], Piece]]:
    row = (group + 1).astype(np.int32)  # row 0 collects the cells that are left out

    def batch(genes: slice) -> Piece:
        indptr = counts.indptr[genes.start : genes.stop + 1]
        values, rows = counts.data[indptr[0] : indptr[-1]], row.take(counts.indices[indptr[0] : indptr[-1]])
        _require_counts(values)
        merged = (values, rows, (indptr - indptr[0]).astype(np.int32))
        return np.s_[:, genes], _densified(sparse.csc_array(merged, shape=(n_groups + 1, len(indptr) - 1)))[
            1:
        ]

    return (partial(batch, genes) for genes in spans(counts.indptr, _BATCH_VALUES))


def _densified(merged: Any) -> Floats:
    """Add up the entries that share a position, exactly."""

    def add_up(dtype: type) -> Floats:
        merged.data = merged.data.astype(dtype, copy=False)
        return merged.toarray()

    return _exactly(add_up, merged.dtype)


def _exactly(add_up: Callable[[type], Floats], stored_as: np.dtype) -> Floats:
    # Float32 is the usual type of counts. Sums only grow, so if none reaches 2**24, none was rounded.
    if stored_as == np.float32 and (sums := add_up(np.float32)).max(initial=0) < 2**24:
        return sums
    return add_up(np.float64)


def _require_counts(values: np.ndarray) -> None:
    if values.dtype.kind not in "biuf":
        raise NotCountsError("values that are not numbers")
    if values.min(initial=0) < 0:
        raise NotCountsError(f"negative values such as {values.min():.4g}")
    _require_whole(values[:_PROBE_VALUES].astype(float))


def _require_whole(values: Floats) -> None:
    if not values.max(initial=0) < 2**53:
        raise NotCountsError("missing, infinite or huge values")
    if (values != np.rint(values)).any():
        raise NotCountsError("fractions")
