"""Gene sets in the GMT format: on each line a name, a description and the genes, between tabs."""

from __future__ import annotations

import io
import os
from pathlib import Path

from ..errors import InputError
from ._text import _as_utf8, _unpacked

_LAYOUT = "Each line needs a name, a description and the genes, separated by tabs."


def read_gmt(path: str | os.PathLike[str]) -> dict[str, list[str]]:
    """The genes of each set in a GMT file, which may be gzipped.

    Empty lines, comments that start with `#`, titles above the first set and empty cells are passed over.
    """
    path = Path(path).expanduser()
    try:
        text = _as_utf8(path, _unpacked(path)).decode()
    except OSError as error:
        raise InputError(
            f"Cannot read {path}: {error.strerror}. Give the path of a GMT file; none is downloaded."
        ) from error
    sets: dict[str, list[str]] = {}
    for number, line in enumerate(io.StringIO(text), 1):
        cells = [cell.strip().strip('"').strip() for cell in line.split("\t")]
        name, genes = cells[0], [cell for cell in cells[2:] if cell]
        if not any(cells) or name.startswith("#") or (not genes and (len(cells) > 1 or not sets)):
            continue
        if not name or not genes:
            raise InputError(f"{path}, line {number} is not a gene set. {_LAYOUT}")
        if set(sets.setdefault(name, genes)) != set(genes):
            raise InputError(f"{path}, line {number}: another set is already named {name!r}. Rename one.")
    if not sets:
        raise InputError(f"{path} holds no gene set. {_LAYOUT}")
    return sets
