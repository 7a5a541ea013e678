"""Gene names that identify their rows."""

from __future__ import annotations

import re

import pandas as pd

from ..errors import listing, warn

_DATE = re.compile(r"\d{4}-\d\d-\d\d( 00:00:00)?")


def with_distinct_names(var: pd.DataFrame, source: str) -> pd.DataFrame:
    """Number repeated and empty names, and keep what was typed in ``original_name``."""
    names = var.index.tolist()
    if dates := [name for name in names if name[4:5] == "-" and _DATE.fullmatch(name)]:
        warn(
            f"{source} has dates as gene names: {listing(dates)}. A spreadsheet does this to names such as "
            "SEPT1 and MARCH1. Format the column as text and type them again."
        )
    taken = set(names)
    if len(taken) == len(names) and "" not in taken:
        return var
    last_number: dict[str, int] = {"": 0}
    distinct, renamed = [], {}
    for name in names:
        new = name
        if name in last_number:
            while new in taken:
                last_number[name] += 1
                new = f"{name or 'unnamed'}-{last_number[name]}"
            taken.add(new)
            renamed[new] = name
        last_number.setdefault(name, 0)
        distinct.append(new)
    warn(
        f"{source} has repeated or empty gene names. All are kept, and {len(renamed)} got a number: "
        f"{listing(renamed, 4)}. var['original_name'] has them as typed."
    )
    return var.assign(original_name=names).set_axis(pd.Index(distinct, name=var.index.name))
