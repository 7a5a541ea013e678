"""AnnData to h5ad, whatever its annotation columns look like."""

from __future__ import annotations

import os
from typing import Any, cast

import anndata as ad
import pandas as pd

from ._atomic import staged_file

_HEADERS_KEY = "tcbridge_headers"


def write_h5ad(adata: ad.AnnData, path: str | os.PathLike[str]) -> None:
    """Write an h5ad file, whole or not at all, without changing `adata`.

    Columns of `obs` and `var` that h5ad has no type for, such as dates or mixed objects, are stored as
    text. Headers that it cannot hold, such as ``dose (mg/kg)``, are stored as ``dose (mg_kg)``, and
    :func:`tcbridge.read` gives them back as they were.

    Parameters
    ----------
    adata
        The data, in memory, a view or backed.
    path
        The file to write or replace.
    """
    source = adata.to_memory() if adata.isbacked else adata
    obs, obs_headers = _storable(cast("pd.DataFrame", source.obs))
    var, var_headers = _storable(cast("pd.DataFrame", source.var))
    renamed = {axis: headers for axis, headers in (("obs", obs_headers), ("var", var_headers)) if headers}
    elements: dict[str, Any] = {
        slot: {key: value for key, value in getattr(source, slot).items() if key is not None}
        for slot in ("layers", "obsm", "varm", "obsp", "varp", "uns")
    }
    for slot, axis in (("obsm", obs), ("varm", var)):
        # anndata refuses a file in which such a table's index has another string type than its axis.
        tables = {key: table for key, table in elements[slot].items() if isinstance(table, pd.DataFrame)}
        elements[slot] |= {key: table.set_axis(axis.index) for key, table in tables.items()}
    if renamed:
        elements["uns"][_HEADERS_KEY] = renamed
    elements |= {"X": source.X, "obs": obs, "var": var, "raw": source.raw}

    import h5py

    # Element by element, because AnnData.write_h5ad turns the text columns of its object into categories.
    with (
        staged_file(path) as staged,
        h5py.File(staged, "w") as file,
        ad.settings.override(allow_write_nullable_strings=True),
    ):
        file.attrs.update({"encoding-type": "anndata", "encoding-version": "0.1.0"})
        for name, element in elements.items():
            if element is not None:
                ad.io.write_elem(file, name, element)


def restore_headers(adata: ad.AnnData) -> None:
    """Give back the headers that :func:`write_h5ad` had to change."""
    for axis, headers in adata.uns.pop(_HEADERS_KEY, {}).items():
        originals = dict(zip(headers["stored"], headers["original"], strict=True))
        frame = getattr(adata, axis)
        frame.columns = [originals.get(name, name) for name in frame.columns]


def _storable(frame: pd.DataFrame) -> tuple[pd.DataFrame, dict[str, list[str]]]:
    """Return a frame that h5ad can hold, and the headers that had to change."""
    index_name = frame.index.name
    if not isinstance(index_name, str) or "/" in index_name or index_name in ("", ".", *frame.columns):
        index_name = None
    columns: dict[str, Any] = {}
    renamed: dict[str, list[str]] = {}
    for header, column in frame.items():
        name = str(header).replace("/", "_")
        while name in ("", ".", "_index", index_name, *columns) or (name != header and name in frame.columns):
            name += "_"
        if name != str(header):
            renamed.setdefault("stored", []).append(name)
            renamed.setdefault("original", []).append(str(header))
        columns[name] = _storable_column(column).set_axis(range(len(frame)))
    index = frame.index.astype(object).rename(index_name)
    return pd.DataFrame(columns, index=range(len(frame))).set_axis(index), renamed


def _storable_column(column: pd.Series) -> pd.Series:
    is_category = isinstance(column.dtype, pd.CategoricalDtype)
    if is_category and column.cat.categories.inferred_type in ("string", "integer", "floating", "boolean"):
        return column
    if is_category or column.dtype == object:
        column = column.astype(object).infer_objects()
    if column.dtype.kind == "f" and isinstance(column.dtype, pd.api.extensions.ExtensionDtype):
        return column.astype(float)
    if column.dtype.kind in "biuf":
        return column
    text = column.astype(object).map(str, na_action="ignore").astype(object)
    # Categories are the one form of text with gaps that every version of anndata reads.
    return text.astype("category") if text.isna().any() else text
