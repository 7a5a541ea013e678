"""The general test: each gene's effect curves against a learned mixture of temporal shapes."""

from .analysis import Hypothesis, temporal_de

__all__ = ["Hypothesis", "temporal_de"]
