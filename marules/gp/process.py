"""The regressor: fits a kernel to observations, then predicts and samples."""

import math
from numbers import Real
from statistics import NormalDist
from typing import Literal, Self

import numpy as np
from numpy.typing import ArrayLike

from marules._internal.arrays import FloatArray
from marules._internal.limits import check_memory
from marules._internal.parameter_checks import check_integer
from marules.errors import DataError, OptionError
from marules.gp.exact import ExactPosterior, ExactRegression, Projection
from marules.gp.input_pairs import DiagonalPairs, InputPairs, to_finite_array, to_points
from marules.gp.kernel_algebra import Kernel
from marules.gp.linear_algebra import iterate_blocks
from marules.gp.optimizer import LossFunction, optimize_hyperparameters
from marules.gp.sparse import SparsePosterior, SparseRegression, select_inducing_points

MAX_EXACT_POINTS = 4000
_DEFAULT_INDUCING_POINTS = 256
_TOLERANCE_PER_POINT = 1e-6
_SUBSAMPLE_SIZE = 4000  # a large sparse fit is first optimised on this many points


class GaussianProcess:
    """Regression under a Gaussian-process prior with mean zero, so centre and scale y first.

    `inducing` is the number of inducing points, None for the exact posterior, or "auto": exact up to 4,000 points and
    256 inducing points beyond. Until `fit` is called, predictions and samples are those of the prior. In every method,
    `noise=False` refers to the latent function, and `noise=True` to a new observation.
    """

    def __init__(
        self,
        kernel: Kernel,
        *,
        optimize: bool = True,
        restarts: int = 0,
        inducing: int | Literal["auto"] | None = "auto",
        seed: int = 0,
    ) -> None:
        if not isinstance(kernel, Kernel):
            raise OptionError(f"the kernel is {kernel!r}. Build one such as RBF() + White() from marules.gp.")
        self.kernel = self.kernel_ = kernel
        self.optimize = optimize
        self.restarts = check_integer("restarts", restarts, 0, math.inf)
        self.inducing = inducing if inducing in (None, "auto") else check_integer("inducing", inducing, 1, math.inf)
        self.seed = check_integer("seed", seed, 0, math.inf)
        self._posterior: ExactPosterior | SparsePosterior | None = None

    def fit(self, x: ArrayLike, y: ArrayLike, *, optimize: bool | None = None) -> Self:
        """Condition on the observations `y` at `x`.

        `kernel_` becomes the kernel that maximises the marginal likelihood within its bounds, unless `optimize` is
        false, here or in the constructor.
        """
        points = to_points(x)
        self._y = to_finite_array("y", y)
        if self._y.shape != (len(points),):
            raise DataError(f"x has {len(points):,} points and y has the shape {self._y.shape}. Give one y per point.")
        regression = self._build_regression(points)
        self.kernel_ = self.kernel
        if self.optimize if optimize is None else optimize:
            tolerance = _TOLERANCE_PER_POINT * len(points)
            subsample_loss = self._build_subsample_loss(regression)
            self.kernel_ = optimize_hyperparameters(
                regression.compute_loss, self.kernel, tolerance, self.restarts, self.seed, subsample_loss
            )
        self._posterior = regression.compute_posterior(self.kernel_)
        return self

    def _build_regression(self, points: FloatArray) -> ExactRegression | SparseRegression:
        if isinstance(self.inducing, str):
            inducing_count = _DEFAULT_INDUCING_POINTS if len(points) > MAX_EXACT_POINTS else None
        else:
            inducing_count = self.inducing
        _check_matrix_memory(min(inducing_count or len(points), len(points)), self.kernel)
        if inducing_count:
            return SparseRegression(points, self._y, select_inducing_points(points, inducing_count))
        return ExactRegression(points, self._y)

    def _build_subsample_loss(self, regression: ExactRegression | SparseRegression) -> LossFunction | None:
        """Return the loss on a random subsample if `regression` is sparse and large, and None otherwise."""
        if not isinstance(regression, SparseRegression) or len(regression.y) <= 2 * _SUBSAMPLE_SIZE:
            return None
        rows = np.random.default_rng(self.seed).choice(len(regression.y), _SUBSAMPLE_SIZE, replace=False)
        return SparseRegression(regression.x[rows], regression.y[rows], regression.inducing_points).compute_loss

    def log_marginal_likelihood(self) -> float:
        """Return the log marginal likelihood under `kernel_`; with inducing points, a lower bound on it."""
        return self._get_posterior().log_likelihood

    def predict(self, x: ArrayLike) -> FloatArray:
        """Return the mean at each point of `x`."""
        points = to_points(x)
        return np.concatenate([self._project_inputs(points[block]).mean for block in iterate_blocks(len(points))])

    def variance(self, x: ArrayLike, noise: bool = False) -> FloatArray:
        """Return the variance at each point of `x`."""
        points = to_points(x)
        variance = self.kernel_.compute_covariance(DiagonalPairs(points, noise))
        for block in iterate_blocks(len(points)):
            _, reduction, addition = self._project_inputs(points[block])
            variance[block] += (addition**2).sum(axis=0) - (reduction**2).sum(axis=0)
        return np.maximum(variance, 0)

    def covariance(self, x: ArrayLike, noise: bool = False) -> FloatArray:
        """Return the covariance matrix of the points of `x`."""
        points = to_points(x)
        _check_matrix_memory(len(points), self.kernel_)
        _, reduction, addition = self._project_inputs(points)
        prior = self.kernel_.compute_covariance(InputPairs(points, points, noise))
        return prior - reduction.T @ reduction + addition.T @ addition

    def interval(self, x: ArrayLike, level: float = 0.95, noise: bool = False) -> tuple[FloatArray, FloatArray]:
        """Return the lower and upper ends of the central interval with probability `level` at each point of `x`."""
        if not isinstance(level, Real) or not 0 < level < 1:
            raise OptionError(f"level is {level!r}, and must lie between 0 and 1, as 0.95 does.")
        mean = self.predict(x)
        half_width = -NormalDist().inv_cdf((1 - level) / 2) * np.sqrt(self.variance(x, noise))
        return mean - half_width, mean + half_width

    def sample(self, x: ArrayLike, count: int = 1, noise: bool = False, seed: int = 0) -> FloatArray:
        """Draw `count` functions at the points of `x`, one per row."""
        eigenvalues, eigenvectors = np.linalg.eigh(self.covariance(x, noise))
        count = check_integer("count", count, 1, math.inf)
        check_memory(24 * count * len(eigenvalues), f"{count:,} samples", "Draw fewer.")
        generator = np.random.default_rng(check_integer("seed", seed, 0, math.inf))
        draws = generator.standard_normal((count, len(eigenvalues)))
        return self.predict(x) + (draws * np.sqrt(np.maximum(eigenvalues, 0))) @ eigenvectors.T

    def leave_one_out(self) -> tuple[FloatArray, FloatArray]:
        """Return the mean and the variance of each observation given all the others, in closed form."""
        error, variance = self._get_posterior().compute_leave_one_out()
        return self._y - error, variance

    def _get_posterior(self) -> ExactPosterior | SparsePosterior:
        if self._posterior is None:
            raise DataError("this GaussianProcess has no observations yet. Call fit first.")
        return self._posterior

    def _project_inputs(self, x: FloatArray) -> Projection:
        if self._posterior is None:
            return Projection(np.zeros(len(x)), np.empty((0, len(x))), np.empty((0, len(x))))
        return self._posterior.project_inputs(x)

    def __repr__(self) -> str:
        return f"GaussianProcess({self.kernel_!r})"


def _check_matrix_memory(point_count: int, kernel: Kernel) -> None:
    matrix_count = 4 + len(kernel.get_free_parameters()) / 2
    check_memory(8 * point_count**2 * matrix_count, f"the covariances of {point_count:,} points", "Use fewer points.")
