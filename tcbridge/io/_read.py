"""The one entry point for reading, which picks a reader by the kind of file."""

from __future__ import annotations

import os
import pkgutil
import warnings
from collections.abc import Collection
from pathlib import Path
from typing import Literal

import anndata as ad
import pandas as pd

from ..errors import InputError, import_extra, require_choice
from ._genes import with_distinct_names
from ._geo import series_samples
from ._h5ad_writer import restore_headers
from ._matching import attach_sheet
from ._matrix import to_anndata
from ._sheet import Sheet, sheet_from_frame, sheet_from_table
from ._table import Table

# Named, not imported: these readers sit above this package in the import order.
_OTHER_READERS = dict.fromkeys([".rds", ".rda", ".rdata"], "tcbridge.r:read_r_object")


def read(
    expression: str | os.PathLike[str],
    samples: str | os.PathLike[str] | pd.DataFrame | None = None,
    *,
    backed: bool = False,
    samples_in: Literal["columns", "rows"] | None = None,
    annotations: str | Collection[str] = (),
    drop_unmatched: bool = False,
    worksheet: str | None = None,
    samples_worksheet: str | None = None,
    delimiter: str | None = None,
    decimal: Literal[".", ","] | None = None,
) -> ad.AnnData:
    """Read expression values and their sample sheet.

    Parameters
    ----------
    expression
        Delimited text, gzipped or not, which includes featureCounts tables and GEO series matrices; xlsx;
        h5ad; a Zarr folder; or an ExpressionSet or SummarizedExperiment in ``.rds``, ``.rda`` or ``.RData``.
    samples
        The sample sheet: text, xlsx, a GEO series matrix or a DataFrame, with one row per sample in any
        order. The column that holds the sample names is found by its content. For single cells it must have
        the same header as the column of `obs` that names each cell's sample.
    backed
        Leave the values of an h5ad file or Zarr folder on disk. Zarr then needs the extra ``dask``.
    samples_in
        Whether a table's samples are its ``"columns"`` or its ``"rows"``. By default the sheet or the
        headers decide.
    annotations
        Columns of the table that hold numbers but not expression. Text columns and usual ones, such as
        ``Length``, need not be named.
    drop_unmatched
        Leave out, with a warning, the samples that are only in the matrix or only in the sheet.
    worksheet, samples_worksheet
        The worksheets to read from workbooks. By default the first that holds a table.
    delimiter, decimal
        The separator and the decimal mark of the tables, where they cannot be told from the content.

    Returns
    -------
    anndata.AnnData
        Samples × genes. From a table, `X` is float64 with NaN for missing values. `obs` has the sheet's
        columns, which replace any of the same name, and `var` has the annotation columns.

    Raises
    ------
    InputError
        If a file is unreadable, ambiguous or too large, or the samples do not match the sheet.

    Examples
    --------
    >>> adata = tc.read("expression.csv.gz", "samples.xlsx")  # doctest: +SKIP
    """
    require_choice("samples_in", samples_in, (None, "columns", "rows"))
    require_choice("decimal", decimal, (None, ".", ","))
    if delimiter is not None and not (
        len(delimiter) == 1 and delimiter.isascii() and delimiter not in '"\r\n'
    ):
        raise InputError(f"delimiter={delimiter!r} cannot separate cells. Use one character, such as ';'.")
    path = _existing(expression)
    suffix = path.suffix.lower()
    is_store = suffix in (".h5ad", ".zarr") or (path.is_dir() and _is_zarr(path))
    if backed and not is_store:
        raise InputError(f"{path} cannot be left on disk: only h5ad and Zarr can. Use backed=False.")

    sheet: Sheet | None = None
    if isinstance(samples, pd.DataFrame):
        sheet = sheet_from_frame(samples)
    elif samples is not None:
        table = _read_table(_existing(samples), samples_worksheet, delimiter, is_sheet=True)
        sheet = sheet_from_table(series_samples(table) or table, decimal)

    if is_store:
        adata = _read_store(path, backed)
    elif suffix in _OTHER_READERS:
        adata = pkgutil.resolve_name(_OTHER_READERS[suffix])(path)
    else:
        table = _read_table(path, worksheet, delimiter, is_sheet=False)
        annotations = [annotations] if isinstance(annotations, str) else annotations
        adata = to_anndata(table, sheet, samples_in=samples_in, annotations=annotations, decimal=decimal)
        if series := series_samples(table):
            adata = attach_sheet(
                adata, sheet_from_table(series, "."), str(path), drop_unmatched=drop_unmatched
            )
    return adata if sheet is None else attach_sheet(adata, sheet, str(path), drop_unmatched=drop_unmatched)


def _existing(name: str | os.PathLike[str]) -> Path:
    if not isinstance(name, str | os.PathLike):
        raise InputError(f"Expected the path of a file, not a {type(name).__name__}. Give the file's name.")
    path = Path(name).expanduser()
    if not os.access(path, os.F_OK):
        raise InputError(f"{path} does not exist. Check the name; the current folder is {Path.cwd()}.")
    return path


def _is_zarr(folder: Path) -> bool:
    return any((folder / name).exists() for name in ("zarr.json", ".zgroup"))


def _read_table(path: Path, worksheet: str | None, delimiter: str | None, *, is_sheet: bool) -> Table:
    try:
        with path.open("rb") as file:
            is_zip = file.read(4) == b"PK\x03\x04"
        if is_zip:
            from ._workbook import read_workbook

            return read_workbook(
                path, worksheet=worksheet, option="samples_worksheet" if is_sheet else "worksheet"
            )
        from ._text import read_text

        # A short row of values may be a cut-off file. A short row of a sheet lacks only its last labels.
        return read_text(path, delimiter=delimiter, pad_short_rows=is_sheet)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Name a file that you can open.") from error


def _read_store(path: Path, backed: bool) -> ad.AnnData:
    is_lazy = backed and path.is_dir()
    if is_lazy:
        for module in ("dask", "xarray"):
            import_extra(module, "dask")
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Variable names are not unique")  # mended below
            if is_lazy:
                adata = ad.experimental.read_lazy(path)
                adata.obs, adata.var = adata.obs.to_memory(), adata.var.to_memory()
            else:
                adata = (
                    ad.read_zarr(path)
                    if path.is_dir()
                    else ad.read_h5ad(path, backed="r" if backed else None)
                )
                if adata.isbacked and "X" not in adata.file:  # only X can stay on disk
                    adata.file.close()
                    adata = ad.read_h5ad(path)
    except (OSError, KeyError, TypeError, ValueError) as error:
        raise InputError(
            f"{path} cannot be read as AnnData ({error}). "
            "Check that it is complete, and that anndata wrote it."
        ) from error
    restore_headers(adata)
    var = with_distinct_names(adata.var, str(path))
    if var is not adata.var:
        adata.var = var
    return adata
