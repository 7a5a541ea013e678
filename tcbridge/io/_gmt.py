"""Gene sets in the GMT format: on each line a name, a description and the genes, between tabs."""

from __future__ import annotations

import io
import os
from collections.abc import Iterable
from pathlib import Path

from ..errors import InputError, listing, warn
from ._text import _as_utf8, _unpacked

_LAYOUT = "Each line needs a name, a description and the genes, separated by tabs."
_NO_DESCRIPTION = frozenset(["", "na", "nan", "none", "null"])


def read_gmt(path: str | os.PathLike[str], *, known_genes: Iterable[str] = ()) -> dict[str, list[str]]:
    """The genes of each set in a GMT file, which may be gzipped.

    Empty lines, comments that start with `#`, titles above the first set and empty cells are passed over.
    A file without descriptions is recognised by genes in their place: those of other sets, or `known_genes`.
    """
    path = Path(path).expanduser()
    try:
        text = _as_utf8(path, _unpacked(path)).decode()
    except OSError as error:
        raise InputError(
            f"Cannot read {path}: {error.strerror}. Give the path of a GMT file; none is downloaded."
        ) from error
    lines = {
        number: [cell.strip().strip('"').strip() for cell in line.split("\t")]
        for number, line in enumerate(io.StringIO(text), 1)
    }
    lines = {number: cells for number, cells in lines.items() if any(cells) and not cells[0].startswith("#")}
    start = _first_gene_column([cells for cells in lines.values() if len(cells) > 1], known_genes, path)
    sets: dict[str, list[str]] = {}
    for number, cells in lines.items():
        name, genes = cells[0], [cell for cell in cells[start:] if cell]
        if not genes and (len(cells) > 1 or not sets):
            continue
        if not name or not genes:
            raise InputError(f"{path}, line {number} is not a gene set. {_LAYOUT}")
        if set(sets.setdefault(name, genes)) != set(genes):
            raise InputError(f"{path}, line {number}: another set is already named {name!r}. Rename one.")
    if not sets:
        raise InputError(f"{path} holds no gene set. {_LAYOUT}")
    return sets


def _first_gene_column(lines: list[list[str]], known_genes: Iterable[str], path: Path) -> int:
    genes = set(known_genes).union(*(cells[2:] for cells in lines))
    seconds = [
        second for name, second, *_ in lines if second != name and second.casefold() not in _NO_DESCRIPTION
    ]
    found = [cell for cell in seconds if cell in genes]
    # Descriptions are hardly ever gene names, while many of a collection's genes may be unknown.
    if 4 * len(found) <= len(lines):
        return 2
    warn(f"{path} has no descriptions: its second column holds {listing(found, 3)}, and was read as genes.")
    return 1
