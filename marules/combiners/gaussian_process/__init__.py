"""The `gp` combiner: Gaussian-process regression of the next return on the signals."""

from marules.combiners.gaussian_process.combiner import GP

__all__ = ["GP"]
