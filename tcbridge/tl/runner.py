"""The path that every method takes: AnnData in, checks, the method, results stored."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Collection, Mapping
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np
import pandas as pd

from .. import store
from ..design import Design, parse_design
from ..errors import InputError
from ..expression import Expression, copy_of, prepare_expression
from ..methods.result import Result
from ..stats.fdr import benjamini_hochberg
from ..stats.typing import Bools
from . import sums
from .mixing import mixing_notes, refuse_cells_as_replicates

if TYPE_CHECKING:
    from anndata import AnnData

Function = TypeVar("Function", bound=Callable[..., Any])

_DESIGN_OPTIONS = ("time_key", "condition_key", "replicate_key", "reference", "groups", "covariates")
_VALUE_OPTIONS = ("values", "layer", "weights", "scaling")

SHARED_OPTIONS_DOC = """adata
        Samples in rows and genes in columns.
    time_key
        Column of `obs` with the times: numbers, or text such as `30 min`, `2h`, `day 3`.
    condition_key
        Column of `obs` with the conditions. `None` tests one series for change over time.
    replicate_key
        Column of `obs` with the unit followed over time. `None` says that every sample is independent.
    reference, groups
        The control condition, and the others to compare with it. By default a usual control label, or else
        the first, against all others.
    values
        `"log"`, `"counts"` or `"linear"`. `"auto"` recognises counts and logs, and asks when in doubt.
    layer
        The layer to use in place of `X`. If `X` is empty, scanpy's layer `sum` is found.
    key_added
        The key in `varm` and `uns`; by default the function's name.
    copy
        Return a copy with the results, and leave `adata` as it is."""


def documents_shared_options(function: Function) -> Function:
    """Fill `{shared}` in a method's docstring."""
    function.__doc__ = (function.__doc__ or "").replace("{shared}", SHARED_OPTIONS_DOC)
    return function


def prepare(adata: AnnData, options: Mapping[str, Any]) -> tuple[Expression, Design]:
    """The design and the log expression of all genes. `options` may be a result's stored `params`."""
    obs = sums.sample_table(adata)
    keys: dict[str, Any] = {"condition_key": None, "replicate_key": None} | {
        name: options[name] for name in _DESIGN_OPTIONS if name in options
    }
    cells = sums.cells_per_row(adata, obs)
    if cells is None or cells.all():
        design = parse_design(obs, **keys)
    else:
        design = parse_design(obs[cells != 0], **keys).with_empty_rows(cells == 0)
    reading = {name: options[name] for name in _VALUE_OPTIONS if name in options}
    reading["layer"] = sums.values_layer(adata, reading.get("layer"))
    return prepare_expression(adata, design, **reading), design


def run(name: str, method: Callable[..., Result], arguments: Mapping[str, Any]) -> AnnData | None:
    """Run `method(expression, design, **its own options)` and store what it finds.

    `arguments` is the `locals()` of the public function: `adata`, the shared options and the method's own.
    Nothing is written unless everything succeeded.
    """
    options = dict(arguments)
    adata, key, copy = options.pop("adata"), options.pop("key_added"), options.pop("copy")
    if not hasattr(adata, "varm"):
        raise InputError(f"{name} needs an AnnData, not {type(adata).__name__}. Load the data with tc.read.")
    key = name if key is None else key
    store.require_free_key(adata, key)
    expression, design = prepare(adata, options)
    if options.get("replicate_key") is None:
        refuse_cells_as_replicates(expression, design)
    notes = [*mixing_notes(adata, design, options), _VALUE_NOTES[expression.kind]]

    untested = expression.untestable()
    testable = ~np.logical_or.reduce(list(untested.values()))
    if not testable.any():
        raise InputError(
            "No gene varies between the samples, so there is nothing to test. Check the matrix or layer."
        )
    own = {
        option: value for option, value in options.items() if option not in _DESIGN_OPTIONS + _VALUE_OPTIONS
    }
    result = method(expression if testable.all() else expression.of_genes(testable), design, **own)
    untested |= {reason: _widen(genes, testable, False) for reason, genes in result.untested.items()}

    table = _table(result, testable, untested, adata.var_names)
    tested = (table["status"] == "ok").to_numpy()
    arrays = {
        label: np.where(tested, _widen(array, testable, np.nan), np.nan).T
        for label, array in result.arrays.items()
    }
    store.require_free_arrays(adata, key, arrays)
    record = result.fitted | {
        "method": name,
        "params": _storable(options | {"values": expression.kind}),
        "scaling": expression.scaling(design),
        "design": design.to_dict() | {"description": "\n".join([design.describe(), *notes, *result.notes])},
    }
    if copy:
        adata = copy_of(adata)
    elif adata.is_view and adata.isbacked:
        raise InputError(
            "Results cannot be stored in a view of a backed file. Pass copy=True, or call .to_memory()."
        )
    elif adata.is_view:
        with warnings.catch_warnings(action="ignore"):  # becoming a real object is what the caller asked for
            adata.varm[key] = table
    store.write(adata, key, table, arrays, record)
    return adata if copy else None


_VALUE_NOTES = {
    "log": "Values: logs, used as they are.",
    "counts": "Values: counts, normalised by TMM and taken to log2 counts per million.",
    "linear": "Values: linear, taken to log2.",
}


def _widen(array: np.ndarray, genes: Bools, fill: object) -> np.ndarray:
    """Spread the last axis over all genes."""
    if genes.all():
        return array
    wide = np.full((*array.shape[:-1], len(genes)), fill, dtype=array.dtype)
    wide[..., genes] = array
    return wide


def _table(result: Result, testable: Bools, untested: dict[str, Bools], genes: pd.Index) -> pd.DataFrame:
    """The result columns for all genes, blank where a gene was not tested."""
    no_score = {"too few values": np.isnan(_widen(result.columns["score"].astype(float), testable, np.nan))}
    reasons = {"ok": 0}
    status = np.zeros(len(genes), dtype=np.int8)
    for reason, affected in (*no_score.items(), *untested.items()):
        if affected.any():
            status[affected] = reasons.setdefault(reason, len(reasons))

    columns: dict[str, Any] = {}
    for name, column in result.columns.items():
        if isinstance(column, pd.Categorical):
            codes = np.where(status == 0, _widen(column.codes, testable, -1), -1)
            columns[name] = pd.Categorical.from_codes(codes, dtype=column.dtype)
        else:
            columns[name] = np.where(status == 0, _widen(column.astype(float), testable, np.nan), np.nan)
        if name == "pvalue":
            columns["qvalue"] = benjamini_hochberg(columns["pvalue"])
    columns["status"] = np.array(list(reasons), dtype=object)[status]
    return pd.DataFrame(columns, index=genes, copy=False)


def _storable(options: Mapping[str, Any]) -> dict[str, Any]:
    """The options in types that h5ad can hold. Those that are None are left out."""
    stored: dict[str, Any] = {}
    for name, value in options.items():
        if name == "weights" and not isinstance(value, str | None):
            stored["weights_given"] = True
        elif isinstance(value, str | bool | int | float | np.generic):
            stored[name] = value
        elif isinstance(value, Collection):
            stored[name] = [str(item) for item in value]
        elif value is not None:
            stored[name] = repr(value)
    return stored
