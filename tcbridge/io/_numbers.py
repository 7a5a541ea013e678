"""Text cells to numbers: missing values, decimal commas and thousands separators."""

from __future__ import annotations

from concurrent.futures import ThreadPoolExecutor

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
_NULL = pa.scalar(None, pa.string())
_PROBE_CELLS = 200
_BLOCK_CELLS = 100_000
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
    probe = table.cells.slice(0, _PROBE_CELLS)
    if decimal == "," or pc.any(pc.match_substring(probe, ",")).as_py():
        return None
    try:
        values = _cast(table, table.cells)
    except pa.ArrowInvalid:
        return None
    # 12.345 among whole numbers below 1000 may be a count with a thousands separator.
    may_be_grouped = decimal is None and (is_missing(probe) | _matches(probe, _number(","))).all()
    if may_be_grouped and not (np.abs(values) >= 1000).any() and (np.floor(values) < values).any():
        return None
    return values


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
            f"{table.quote(fits[mark].argmin())} does not fit the decimal mark {mark!r} of the other "
            "numbers. Write them all with one decimal mark and no thousands separators."
        )
    cells = table.cells
    for old, new in {**dict.fromkeys(_OTHER_MARK[mark] + _SPACES, ""), mark: ".", "−": "-"}.items():
        if old != new and any(old.encode() in chunk.buffers()[2].to_pybytes() for chunk in cells.chunks):
            cells = pc.replace_substring(cells, old, new)
    return _cast(table, cells)


def _cast(table: Table, cells: pa.ChunkedArray) -> np.ndarray:
    values = np.empty(len(cells))

    def convert(start: int) -> None:
        block = slice(start, start + _BLOCK_CELLS)
        missing = pc.is_in(table.cells[block], _MISSING)
        values[block] = pc.if_else(missing, _NULL, cells[block]).cast(pa.float64()).to_numpy()

    with ThreadPoolExecutor(pa.cpu_count()) as pool:  # Arrow releases the GIL
        list(pool.map(convert, range(0, len(cells), _BLOCK_CELLS)))
    return values.reshape(len(table.header), table.n_rows)


def _number(mark: str) -> str:
    grouped = rf"[1-9]\d{{0,2}}(?:[{_OTHER_MARK[mark]}{_SPACES}]\d{{3}})+"
    digits = rf"(?:\d+|{grouped})(?:[{mark}]\d*)?|[{mark}]\d+"
    return rf"[-+−]?(?:(?:{digits})(?:[eE][-+−]?\d+)?|(?i:inf|infinity|nan))"


def _matches(cells: pa.ChunkedArray, pattern: str) -> np.ndarray:
    return pc.match_substring_regex(cells, f"^(?:{pattern})$").to_numpy()


def _decimal_mark(table: Table, fits: dict[str, np.ndarray], missing: np.ndarray) -> str:
    """Let the cells decide: 1,5 can be read one way only, but 1,500 two."""
    if not (fits["."].all() and fits[","].all()):
        return max(fits, key=lambda mark: np.count_nonzero(fits[mark]))
    has = {mark: pc.match_substring(table.cells, mark).to_numpy() for mark in _OTHER_MARK}
    if not (has[","].any() or has["."].any()):
        return "."
    # Three decimals throughout are a format, since counts would include small ones.
    for mark in ".," if table.delimiter == ";" else ".":
        if (has[mark] | missing).all():
            return mark
    raise InputError(
        f"{table.quote((has[','] | has['.']).argmax())} could have a decimal mark or a thousands separator. "
        'Save the file without thousands separators, or set decimal="." or decimal=",".'
    )
