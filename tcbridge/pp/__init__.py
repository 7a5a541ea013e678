"""Preparing data for the methods."""

from ._pseudobulk import pseudobulk

__all__ = ["pseudobulk"]
