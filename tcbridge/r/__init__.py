"""Bioconductor through rpy2: the same analyses in R, conversions, and the cross-check."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
