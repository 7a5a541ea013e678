"""A sample sheet's columns, as numbers or as labels with one spelling each."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ..errors import InputError, listing, warn
from ._headers import folded
from ._numbers import is_text, numbers
from ._table import Table

# Fewer than in a matrix: "none", "-" and "Na" are treatments.
_NO_LABEL = frozenset(["", "NA", "N/A", "n/a", "NaN", "nan", "#N/A", "<NA>", "NULL", "null"])
_CODE = re.compile(r"0\d+|\d{16,}|\d+[eE]\d+")


@dataclass(frozen=True)
class Sheet:
    """A sample sheet before it is matched with the samples."""

    source: str
    columns: pd.DataFrame
    typed: dict[str, list[str]]
    """Each column as it was typed, for any of them may hold the sample names."""


def sheet_from_table(table: Table, decimal: str | None) -> Sheet:
    """Give the columns of a file their types."""
    if not table.n_rows:
        raise InputError(f"{table.path} has a header but no samples. Give it one row for each sample.")
    headers = _distinct_headers(str(table.path), table.header)
    columns = {name: column_values(table.select(columns=[at]), decimal) for at, name in enumerate(headers)}
    return Sheet(
        str(table.path), pd.DataFrame(columns), {name: table.text(at) for at, name in enumerate(headers)}
    )


def sheet_from_frame(frame: pd.DataFrame) -> Sheet:
    """Take a DataFrame whose index or one of whose columns holds the sample names."""
    source = "the sample sheet"
    headers = _distinct_headers(source, [str(header).strip() for header in frame.columns])
    columns = frame.set_axis(headers, axis=1).reset_index(drop=True)
    typed = {name: [str(value).strip() for value in columns[name]] for name in headers}
    return Sheet(source, columns, {**typed, "": [str(name).strip() for name in frame.index]})


def column_values(column: Table, decimal: str | None) -> np.ndarray:
    """Return a column as numbers if it holds nothing else, and otherwise as text with None for missing."""
    text = column.text(0)
    if not is_text(column.cells).any() and not any(map(_CODE.fullmatch, text)):
        values = numbers(column, decimal)[0]
        present = ~np.isnan(values)
        # Animals 1.1 and 1.10 are two, and a dose of "none" is not a gap.
        spellings = {cell for cell, keep in zip(text, present, strict=True) if keep}
        if len(spellings) == len(set(values[present])) and present.any() and "none" not in map(folded, text):
            whole = (
                np.isfinite(values).all() and (values == values.round()).all() and abs(values).max() < 2**53
            )
            return values.astype(np.int64) if whole else values
    return np.array([None if cell in _NO_LABEL else cell for cell in text], dtype=object)


def with_one_spelling(columns: pd.DataFrame, source: str) -> pd.DataFrame:
    """Spell labels that differ only in case or spaces as most of their rows do."""
    columns = columns.copy()
    for name, column in columns.items():
        if column.dtype.kind != "O":
            continue
        trimmed = {label: " ".join(label.split()) for label in column.unique() if isinstance(label, str)}
        spellings: dict[str, Counter[str]] = defaultdict(Counter)
        for label, count in column.value_counts().items():
            if isinstance(label, str) and label in trimmed:
                spellings[folded(label)][trimmed[label]] += count
        chosen = {key: max(sorted(counts), key=counts.__getitem__) for key, counts in spellings.items()}
        for key, counts in spellings.items():
            if len(counts) > 1:
                warn(
                    f"{source}, column {name!r}: {listing(sorted(counts))} were read as one label, "
                    f"{chosen[key]!r}. If they are not the same, make them differ by more than letter case."
                )
        changed = {label: chosen[folded(label)] for label in trimmed if label != chosen[folded(label)]}
        if changed:
            columns[name] = [changed.get(label, label) for label in column]
    return columns


def _distinct_headers(source: str, headers: list[str]) -> list[str]:
    names = [header or f"Unnamed: {at}" for at, header in enumerate(headers)]
    counts = Counter(map(folded, names))
    if repeated := [name for name in names if counts[folded(name)] > 1]:
        raise InputError(
            f"{source} has the same header more than once: {listing(repeated)}. Rename or remove one."
        )
    return names
