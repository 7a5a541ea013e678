"""Checks of numeric options."""

from __future__ import annotations

from numbers import Integral, Real

from ..errors import InputError


def require_count(option: str, value: object, low: int, high: int) -> None:
    """Refuse anything but a whole number from `low` to `high`."""
    if not (isinstance(value, Integral) and low <= int(value) <= high):
        raise InputError(f"{option}={value!r} is out of range. Use a whole number from {low:,} to {high:,}.")


def require_number(option: str, value: object, low: float, high: float) -> None:
    """Refuse anything but a number from `low` to `high`."""
    if not (isinstance(value, Real) and low <= float(value) <= high):
        raise InputError(f"{option}={value!r} is out of range. Use a number from {low:g} to {high:g}.")
