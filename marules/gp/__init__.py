"""Gaussian-process regression, independent of trading."""

from marules.gp.covariances import RBF, Linear, Matern, Periodic, RationalQuadratic, White, Wiener
from marules.gp.kernel_algebra import Kernel
from marules.gp.process import GaussianProcess

__all__ = ["RBF", "GaussianProcess", "Kernel", "Linear", "Matern", "Periodic", "RationalQuadratic", "White", "Wiener"]
