"""What can go wrong between Python and R."""

from ..errors import MissingDependencyError, TcbridgeError, TcbridgeWarning


class Rpy2NotFoundError(MissingDependencyError):
    """rpy2 is not installed."""


class RNotFoundError(MissingDependencyError):
    """R is not installed, or rpy2 cannot start it."""


class RPackageNotFoundError(MissingDependencyError):
    """R runs, but lacks a package."""


class RError(TcbridgeError, RuntimeError):
    """R stopped with an error."""


class RWarning(TcbridgeWarning):
    """A warning that R gave."""
