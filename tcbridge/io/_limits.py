"""How large a table may be. Tables are read whole, so these bound the memory and time a file can cost."""

from __future__ import annotations

from pathlib import Path

from ..errors import InputError

LIMITS = {
    "bytes": 2**30,
    "rows": 5_000_000,
    "columns": 1_000_000,
    "cells": 250_000_000,
    "worksheet cells": 50_000_000,
}


def require_within_limit(path: Path, unit: str, amount: int) -> None:
    """Refuse a file that holds too many of something."""
    if amount > LIMITS[unit]:
        unpacked = " when unpacked" if unit == "bytes" else ""
        raise InputError(
            f"{path} is too large: it has more than the limit of {LIMITS[unit]:,} {unit}{unpacked}. "
            "Check that it is the right file. Data of this size are read from h5ad or Zarr."
        )
