"""A second-order model of the log likelihood around one solution, which proposes the optimiser's next step."""

import numpy as np

from marules._internal.arrays import FloatArray
from marules.combiners.gaussian_process import lapack
from marules.combiners.gaussian_process.likelihood import LOWER_BOUNDS, UPPER_BOUNDS, Likelihood, Solution

# The candidate lengths: multiples of the current one, starting with itself, and a grid over the whole range.
_LENGTH_FACTORS = np.exp([0, -0.02, 0.02, -0.06, 0.06, -0.15, 0.15, -0.3, 0.3, -0.55, 0.55])
_GLOBAL_LENGTHS = (0.01, 0.04, 0.07, 0.11, 0.17, 0.25, 0.37, 0.55, 0.8, 1.2, 2, 5, 100)
_MIN_DAMPING = 0.25
_MAX_DAMPING = 2.0


class QuadraticModel:
    """The log likelihood as a quadratic in the variances of Linear and of an RBF kernel at each candidate length.

    The likelihood is far from quadratic in the length, but C is linear in these variances. A step to another length
    removes the variance of the current RBF kernel and adds that of another. The curvature is the average information.
    If `is_estimated`, the trace terms of the gradient are stochastic estimates.
    """

    def __init__(self, likelihood: Likelihood, solution: Solution, is_estimated: bool) -> None:
        self.linear_variance, self.rbf_variance, length = solution.hyperparameters
        near_lengths = np.clip(length * _LENGTH_FACTORS, LOWER_BOUNDS[2], UPPER_BOUNDS[2])
        self.lengths = np.append(near_lengths, _GLOBAL_LENGTHS)
        rbf_tables = likelihood.compute_rbf_table(near_lengths), likelihood.get_grid_tables(_GLOBAL_LENGTHS)
        tables = np.vstack([likelihood.linear_table, *rbf_tables])
        weights = solution.weights / np.sqrt(solution.noise_variance)
        precision = likelihood.select_precision(solution.hyperparameters)
        products = likelihood.multiply_tables(tables, weights, precision)
        self.quadratic_terms = weights @ products
        with np.errstate(all="ignore"):  # the unused upper triangle is uninitialised
            lower = solution.lower.astype(precision, copy=False)
        self.trace_terms = tables @ likelihood.sum_inverse_by_distance(lower, is_estimated)
        whitened = lapack.solve_triangular(lower, products).astype(np.float64)
        profile_term = np.outer(self.quadratic_terms, self.quadratic_terms) / likelihood.observation_count
        self.curvature = (whitened.T @ whitened - profile_term) / 2
        self.gradient = (self.quadratic_terms - self.trace_terms) / 2

    def find_maximum(self, damping: float, radius: float) -> tuple[FloatArray, float]:
        """Return the hyperparameters at the maximum with the curvature times `damping`, and the predicted gain.

        The log of the length changes by at most `radius`.
        """
        hyperparameters, _, gain = self._find_best_step(damping, radius)
        return hyperparameters, gain

    def estimate_damping(self, radius: float) -> float:
        """Return the factor that corrects the curvature along the undamped step within `radius`.

        Where C changes by a common factor, the exact step is the Newton step times its quadratic over its trace term.
        """
        _, step, _ = self._find_best_step(1.0, radius)
        quadratic_term = self.quadratic_terms @ step
        trace_term = self.trace_terms @ step
        if quadratic_term * trace_term <= 0:
            return 1.0
        return float(np.clip(trace_term / quadratic_term, _MIN_DAMPING, _MAX_DAMPING))

    def _find_best_step(self, damping: float, radius: float) -> tuple[FloatArray, FloatArray, float]:
        """Return the best hyperparameters, the change of each kernel's variance, and the predicted gain."""
        curvature = damping * self.curvature
        current = np.zeros(len(self.gradient))
        current[:2] = self.linear_variance, self.rbf_variance
        slopes = self.gradient + curvature @ current  # at zero variances
        linear_curvature = max(curvature[0, 0], 1e-30)
        rbf_curvatures = np.maximum(curvature.diagonal()[1:], 1e-30)
        cross_curvatures = curvature[0, 1:]

        # For each length: solve for both variances, then alternate between them, which applies the bounds.
        determinants = np.maximum(
            linear_curvature * rbf_curvatures - cross_curvatures**2, 1e-9 * linear_curvature * rbf_curvatures
        )
        rbf_variances = _clip_variances((linear_curvature * slopes[1:] - cross_curvatures * slopes[0]) / determinants)
        linear_variances = _clip_variances((slopes[0] - cross_curvatures * rbf_variances) / linear_curvature)
        rbf_variances = _clip_variances((slopes[1:] - cross_curvatures * linear_variances) / rbf_curvatures)

        steps = np.column_stack([linear_variances, np.diag(rbf_variances)]) - current
        gains = ((self.gradient - steps @ curvature / 2) * steps).sum(axis=1)
        gains[np.abs(np.log(self.lengths / self.lengths[0])) > radius] = -np.inf
        best = int(gains.argmax())
        return (
            np.array([linear_variances[best], rbf_variances[best], self.lengths[best]]),
            steps[best],
            float(gains[best]),
        )


def _clip_variances(variances: FloatArray) -> FloatArray:
    return np.minimum(np.maximum(variances, LOWER_BOUNDS[0]), UPPER_BOUNDS[0])
