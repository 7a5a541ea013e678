"""Text cells to numbers: missing values, decimal commas and thousands separators."""

from __future__ import annotations

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..errors import InputError
from ._table import Table

_MISSING_WORDS = ["NA", "N/A", "N.A.", "NaN", "<NA>", "#N/A", "#NA", "Null", "None", "Missing", "ND", "N.D."]
_SPREADSHEET_ERRORS = ["#NV", "#DIV/0!", "#NUM!", "#VALUE!"]
_MISSING = pa.array(
    ["", "-", "--", "–", "—", ".", "?", r"\N", *_SPREADSHEET_ERRORS]
    + [spelling for word in _MISSING_WORDS for spelling in (word, word.lower(), word.upper())]
)
_OTHER_MARK = {".": ",", ",": "."}
_SPACES = " '’\u00a0\u202f"


def is_missing(cells: pa.ChunkedArray) -> np.ndarray:
    """Mark the cells that spell a missing value."""
    return pc.is_in(cells, _MISSING).to_numpy()


def is_text(cells: pa.ChunkedArray) -> np.ndarray:
    """Mark the cells that are neither missing nor a number with either decimal mark."""
    return ~(is_missing(cells) | _matches(cells, f"{_number('.')}|{_number(',')}"))


def plain_numbers(table: Table, decimal: str | None) -> np.ndarray | None:
    """Convert a table quickly, as columns × rows, if all its numbers are written as programs write them."""
    if decimal == "," or (decimal is None and table.delimiter == ";"):
        return None
    try:
        return _cast(table, table.cells)
    except pa.ArrowInvalid:
        return None


def numbers(table: Table, decimal: str | None) -> np.ndarray:
    """Convert a table, as columns × rows with NaN for missing, or say which cell is in the way."""
    if (values := plain_numbers(table, decimal)) is not None:
        return values
    missing = is_missing(table.cells)
    fits = {mark: missing | _matches(table.cells, _number(mark)) for mark in _OTHER_MARK}
    if len(text := np.flatnonzero(~(fits["."] | fits[","]))):
        others = f", nor are {len(text) - 1} other cells" if len(text) > 1 else ""
        raise InputError(
            f"{table.quote(text[0])} is not a number{others}. Correct it, or write NA for a missing value. "
            "If the column is not expression, name it in annotations= or remove it."
        )
    mark = decimal or _decimal_mark(table, fits, missing)
    if not fits[mark].all():
        raise InputError(
            f"{table.quote(fits[mark].argmin())} does not fit the decimal mark {mark!r} of the other numbers. "
            "Write them all with one decimal mark and no thousands separators."
        )
    cells = table.cells
    for old, new in {**dict.fromkeys(_OTHER_MARK[mark] + _SPACES, ""), mark: ".", "−": "-"}.items():
        if old != new and any(old.encode() in chunk.buffers()[2].to_pybytes() for chunk in cells.chunks):
            cells = pc.replace_substring(cells, old, new)
    return _cast(table, cells)


def _cast(table: Table, cells: pa.ChunkedArray) -> np.ndarray:
    present = pc.if_else(pc.is_in(table.cells, _MISSING), pa.scalar(None, pa.string()), cells)
    values = np.require(present.cast(pa.float64()).to_numpy(), requirements="W")
    return values.reshape(len(table.header), table.n_rows)


def _number(mark: str) -> str:
    grouped = rf"[1-9]\d{{0,2}}(?:[{_OTHER_MARK[mark]}{_SPACES}]\d{{3}})+"
    return rf"[-+−]?(?:(?:(?:\d+|{grouped})(?:[{mark}]\d*)?|[{mark}]\d+)(?:[eE][-+−]?\d+)?|(?i:inf|infinity|nan))"


def _matches(cells: pa.ChunkedArray, pattern: str) -> np.ndarray:
    return pc.match_substring_regex(cells, f"^(?:{pattern})$").to_numpy()


def _decimal_mark(table: Table, fits: dict[str, np.ndarray], missing: np.ndarray) -> str:
    """Let the cells decide: 1,5 can be read one way only, but 1,500 two."""
    if not (fits["."].all() and fits[","].all()):
        return max(fits, key=lambda mark: np.count_nonzero(fits[mark]))
    has = {mark: pc.match_substring(table.cells, mark).to_numpy() for mark in _OTHER_MARK}
    semicolons = table.delimiter == ";"
    if not has[","].any() and not (semicolons and has["."].any()):
        return "."
    for mark, marked in has.items():
        if (
            semicolons and (marked | missing).all()
        ):  # three decimals throughout; counts would include small ones
            return mark
    raise InputError(
        f"{table.quote((has[','] | has['.']).argmax())} could have a decimal mark or a thousands separator. "
        'Save the file without thousands separators, or name the decimal mark with decimal="." or decimal=",".'
    )
