"""Numerical building blocks. Arrays only; genes run along the last axis."""
