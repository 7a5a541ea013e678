"""Times as people write them: `12`, `30 min`, `2h`, `day 3`, `T0`, `1h30min`."""

from __future__ import annotations

import re

import numpy as np
import pandas as pd

from ..errors import InputError, listing
from ..stats.typing import Floats
from .columns import encode

_SECONDS = {"s": 1, "min": 60, "h": 3600, "d": 86400, "wk": 604800, "mo": 2629800, "yr": 31557600}
_SPELLINGS = {
    "s": "s sec secs second seconds",
    "min": "min mins minute minutes mpi '",
    "h": "h hr hrs hour hours hpi hpf hpt",
    "d": "d day days dpi dpf dpt",
    "wk": "w wk wks week weeks wpi",
    "mo": "mo month months",
    "yr": "y yr yrs year years",
}
_UNITS = {spelling: unit for unit, spellings in _SPELLINGS.items() for spelling in spellings.split()}
_NEUTRAL_WORDS = {"", "t", "tp", "time", "timepoint"}
_AT_ZERO = {"", "m", *_UNITS}
_NUMBER = r"(?:\d+(?:[.,]\d*)?|\.\d+)(?:e[-+]\d+)?"
_LABEL = re.compile(
    rf"(?P<before>[a-z ]*?)[ _=]*(?P<sign>[-+]?)(?P<number>{_NUMBER})[ _-]*(?P<after>[a-z']*)\.?"
    rf"(?: *(?P<second_number>{_NUMBER}) *(?P<second_unit>[a-z]+))?"
)


def parse_times(column: pd.Series) -> tuple[Floats, str]:
    """Each sample's time as a number, and the unit ("" if none is named). Mixed units become the smallest."""
    codes, labels = encode(column)
    if pd.api.types.is_datetime64_any_dtype(column):
        column = column - column.min()
    if pd.api.types.is_timedelta64_dtype(column):
        return column.dt.total_seconds().to_numpy() / _SECONDS["h"], "h"
    times, unit = _parse_labels(labels, str(column.name))
    # Computed times such as 0.1 + 0.2 and 0.3 are one time.
    first: dict[str, float] = {}
    return np.array([first.setdefault(f"{time:.14g}", time) for time in times])[codes], unit


def _parse_labels(labels: list[str], name: str) -> tuple[Floats, str]:
    found = [_LABEL.fullmatch(label.casefold().replace("−", "-")) for label in labels]
    matches = [match for match in found if match]
    if len(matches) < len(labels):
        unread = [label for label, match in zip(labels, found, strict=True) if not match]
        raise InputError(
            f"Column {name!r} holds {listing(unread)}, which cannot be read as a time. "
            "Use numbers, with or without units, such as 0, '30 min', '2h' or 'day 3'."
        )
    if any(re.fullmatch(r"[1-9]\d{0,2},\d{3}", match["number"]) for match in matches):
        raise InputError(
            f"Column {name!r} holds {listing(label for label in labels if ',' in label)}, where the comma "
            "may mark decimals or thousands. Write decimals with a point, and thousands without a mark."
        )
    numbers = np.array([float(match["number"].replace(",", ".")) for match in matches])
    # In `day-1, day-3` the hyphen joins words; in `D-1, D0, D1` it is a minus.
    if not all(match["sign"] == "-" and match.start("sign") == match.end("before") > 0 for match in matches):
        signs = np.array([-1 if match["sign"] == "-" else 1 for match in matches])
    else:
        signs = np.ones(len(matches), dtype=int)

    words = [
        match["after"] or ("" if match["before"] in _NEUTRAL_WORDS else match["before"]) for match in matches
    ]
    seconds = [match["second_unit"] for match in matches]
    # Zero needs no unit, but `P0` does not come before `E18`.
    named = {word for word, number in zip(words, numbers, strict=True) if number or word not in _AT_ZERO}
    named |= set(filter(None, seconds))
    prefixes = {match["before"].strip() if match["after"] else "" for match in matches} - _NEUTRAL_WORDS
    if prefixes and any(match["before"].strip() != min(prefixes) for match in matches):
        raise InputError(
            f"Column {name!r} holds {listing(labels)}, where a word such as {min(prefixes)!r} may change the "
            "time. Keep only numbers and units, with a minus sign for times before zero."
        )
    known = _UNITS | ({"m": "min"} if {"h", "s"} & {_UNITS.get(word) for word in named} else {})
    units = {known.get(word, word) for word in named}
    if len(units) <= 1 and not any(seconds):
        return signs * numbers + 0.0, next((unit for unit in units if unit in _SECONDS), "")
    if not units <= _SECONDS.keys():
        raise InputError(
            f"Column {name!r} mixes times whose units cannot be compared: {listing(labels)}. "
            f"Give every time a unit ({', '.join(_SECONDS)}), or use plain numbers in one unit."
        )
    unit = min(units, key=_SECONDS.__getitem__)
    total = numbers * [_SECONDS[known.get(word, unit)] for word in words]
    for index, match in enumerate(matches):
        if match["second_unit"]:
            total[index] += (
                float(match["second_number"].replace(",", ".")) * _SECONDS[known[match["second_unit"]]]
            )
    return (signs * total / _SECONDS[unit]).round(9) + 0.0, unit
