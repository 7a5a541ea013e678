"""The HTML report: one file that opens offline."""

from ._write import write

__all__ = ["write"]
