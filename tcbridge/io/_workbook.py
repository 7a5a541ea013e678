"""A worksheet of an xlsx workbook to a table."""

from __future__ import annotations

import re
import zipfile
import zlib
from functools import partial, reduce
from pathlib import Path

from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetVisibleEnum

from ..errors import InputError, listing, warn
from ._limits import require_within_limit
from ._table import Table, find_table

_LAST_CELL = re.compile(rb'dimension ref="(?:[A-Z]+\d+:)?([A-Z]+)(\d+)"')


def read_workbook(path: Path, *, worksheet: str | None, option: str) -> Table:
    """Read the table in a worksheet. `option` is how the user names another one."""
    try:
        _require_modest_size(path)
        with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as workbook:
            sheet = _choose(path, workbook, worksheet, option)
            values = sheet.to_python(skip_empty_area=False)
    except (CalamineError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(
            f"{path} is not a readable xlsx workbook ({error}). If it is an archive, unpack it. "
            "Otherwise save it again as xlsx or CSV, without a password."
        ) from error
    for (top, column), (bottom, _) in sheet.merged_cell_ranges:
        # A label merged down several rows is stored in the first alone.
        for row in values[top + 1 : bottom + 1]:
            row[column : column + 1] = values[top][column : column + 1]
    rows = ((number, [_as_typed(value) for value in row]) for number, row in enumerate(values, start=1))
    return find_table(path, rows, pad_short_rows=True)


def _require_modest_size(path: Path) -> None:
    with zipfile.ZipFile(path) as archive:
        require_within_limit(path, "bytes", sum(member.file_size for member in archive.infolist()))
        for member in archive.infolist():
            # One stray cell far from the table makes the whole rectangle between them take memory.
            with archive.open(member) as file:
                if last := _LAST_CELL.search(file.read(4096)):
                    n_columns = reduce(lambda total, letter: 26 * total + letter - ord("A") + 1, last[1], 0)
                    require_within_limit(path, "worksheet cells", n_columns * int(last[2]))


def _choose(path: Path, workbook: CalamineWorkbook, worksheet: str | None, option: str) -> CalamineSheet:
    names, load = workbook.sheet_names, partial(workbook.get_sheet_by_name, load_merged_cells=True)
    if worksheet is not None:
        if worksheet not in names:
            raise InputError(
                f"{path} has no worksheet {worksheet!r}. Set {option}= to one of {listing(names)}."
            )
        return load(worksheet)
    visible = [sheet.name for sheet in workbook.sheets_metadata if sheet.visible == SheetVisibleEnum.Visible]
    tables = [sheet for sheet in map(load, visible) if min(sheet.height, sheet.width) > 1]
    if not tables:
        raise InputError(
            f"{path} holds no table in its worksheets {listing(names)}. Check that it is the right file."
        )
    if len(tables) > 1:
        warn(
            f"{path} has tables in the worksheets {listing(sheet.name for sheet in tables)}. The first was "
            f"read. For another, set {option}= or move it to the front."
        )
    return tables[0]


def _as_typed(value: object) -> str:
    # Workbooks store every number as a float, sample 7 as 7.0.
    return repr(value).removesuffix(".0") if type(value) is float else str(value)
