"""Checks of numeric options and seeds."""

from __future__ import annotations

from numbers import Integral, Real

import numpy as np

from .errors import InputError

Seed = int | np.random.SeedSequence | np.random.Generator | None


def require_count(option: str, value: object, low: int, high: int) -> None:
    """Refuse anything but a whole number from `low` to `high`."""
    if not (isinstance(value, Integral) and low <= int(value) <= high):
        raise InputError(f"{option}={value!r} is out of range. Use a whole number from {low:,} to {high:,}.")


def require_number(option: str, value: object, low: float, high: float) -> None:
    """Refuse anything but a number from `low` to `high`."""
    if not (isinstance(value, Real) and low <= float(value) <= high):
        raise InputError(f"{option}={value!r} is out of range. Use a number from {low:g} to {high:g}.")


def require_share(option: str, value: object) -> None:
    """Refuse anything but a number above 0 and below 1."""
    if not (isinstance(value, Real) and 0 < float(value) < 1):
        raise InputError(
            f"{option}={value!r} is not a probability. Use a number between 0 and 1, such as 0.05."
        )


def as_generator(rng: Seed) -> np.random.Generator:
    """NumPy's generator for a seed."""
    try:
        return np.random.default_rng(rng)
    except (TypeError, ValueError):
        raise InputError(f"rng={rng!r} is no seed. Use a whole number that is not negative.") from None
