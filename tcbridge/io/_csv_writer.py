"""Result tables as CSV that is safe to open in a spreadsheet."""

from __future__ import annotations

import csv
import os
import re
from typing import TYPE_CHECKING

from ._atomic import staged_file

if TYPE_CHECKING:
    import pandas as pd

_FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")
_SIGNED_NUMBER = re.compile(r"[+-](\d+\.?\d*|\.\d+)([eE][+-]?\d+)?")


def write_table(frame: pd.DataFrame, path: str | os.PathLike[str]) -> None:
    """Write a table as UTF-8 CSV, whole or not at all.

    Text that a spreadsheet would run as a formula gets a leading apostrophe. Numbers keep every digit,
    and missing values are empty cells.

    Parameters
    ----------
    frame
        The table. Its index is the first column, or columns if it has several levels.
    path
        The file to write or replace.
    """
    header = [_as_text("" if name is None else name) for name in (*frame.index.names, *frame.columns)]
    columns = [
        _cells(frame.index.get_level_values(level).to_series()) for level in range(frame.index.nlevels)
    ]
    columns += [_cells(column) for _, column in frame.items()]
    with staged_file(path) as staged, staged.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(header)
        writer.writerows(zip(*columns, strict=True))


def _cells(column: pd.Series) -> list[str | None]:
    import pyarrow as pa

    if column.dtype.kind in "iuf":
        # Arrow prints the shortest exact digits several times faster than Python.
        return pa.array(column, from_pandas=True).cast(pa.string()).to_numpy(zero_copy_only=False).tolist()
    cells = zip(column.tolist(), column.isna().tolist(), strict=True)
    return [None if missing else _as_text(value) for value, missing in cells]


def _as_text(value: object) -> str:
    text = str(value)
    return f"'{text}" if _FORMULA.match(text) and not _SIGNED_NUMBER.fullmatch(text) else text
