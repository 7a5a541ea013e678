"""Turning R's answer into a result that says what ran."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ..methods.result import Result
from ..stats.typing import Bools


def describe(ran: str, versions: Mapping[str, str]) -> str:
    """What ran, with its versions in brackets."""
    return f"{ran} ({', '.join(f'{name} {version}' for name, version in versions.items())})"


def as_result(
    answer: Mapping[str, Any],
    scored: Bools,
    ran: str,
    versions: dict[str, str],
    *,
    untested: dict[str, Bools],
    notes: Sequence[str] = (),
) -> Result:
    """A result for all genes from R's `columns` for the genes in `scored`, and its `fitted` numbers."""
    columns = {name: np.full(len(scored), np.nan) for name in answer["columns"]}
    for name, column in answer["columns"].items():
        columns[name][scored] = column
    fitted = {
        name: value.item() if value.shape == (1,) else value
        for name, value in answer["fitted"].items()
        if value is not None
    }
    return Result(
        columns,
        untested=untested,
        fitted=fitted | {"r": {"ran": ran, "versions": versions}},
        notes=[*notes, f"Ran in R: {describe(ran, versions)}."],
    )
