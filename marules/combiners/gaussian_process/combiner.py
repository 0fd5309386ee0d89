"""The `gp` combiner's fit and score."""

import math
from collections.abc import Iterable, Iterator
from copy import copy
from typing import Any, Self

import numpy as np

from marules._internal.arrays import FloatArray, IndexArray, SignArray
from marules.combiners.base import Combiner
from marules.combiners.gaussian_process import kernels, lapack
from marules.combiners.gaussian_process.basis import PackedRows, select_basis
from marules.combiners.gaussian_process.likelihood import Likelihood, Solution
from marules.combiners.gaussian_process.optimizer import LikelihoodOptimizer
from marules.resampling import TrainingSample
from marules.rules import SignalMatrix
from marules.trading.direction import compute_direction_labels, compute_sides
lazy from marules.gp import RBF, Kernel, Linear, White

_SCORE_BLOCK_SIZE = 24
_MAX_WINDOW_SHIFT = 0.1  # a fraction of the window


class GP(Combiner):
    """Gaussian-process regression of the return on the signals, under Linear + RBF + White.

    The score is 2Φ(mean / sd) − 1 of the latent function, so an uncertain forecast is a small score. Equal rows are
    merged exactly. Past 1,500 distinct rows, each row is replaced by the nearest of a sample. `kernel_` holds the
    hyperparameters, and `weights_` the mean slope of the forecast in each rule.
    """

    light = False

    @property
    def kernel_(self) -> Kernel:
        """The fitted kernel, in the units of the signals and the returns."""
        self._check_fitted()
        linear_variance, rbf_variance, length = self._solution.hyperparameters.tolist()
        noise = math.sqrt(self._solution.noise_variance)
        row_norm = math.sqrt(self.n_features_in_)
        linear_kernel = Linear(noise * math.sqrt(linear_variance) / row_norm)
        return linear_kernel + RBF(length * row_norm, noise * math.sqrt(rbf_variance)) + White(noise)

    def fit_each(self, samples: Iterable[TrainingSample]) -> Iterator[Self]:
        """Yield a fitted copy for each of `samples`. A walk-forward refit may start from the previous optimum."""
        previous_rows = warm_start = None
        for sample in samples:
            model = copy(self)
            signals, returns, rows = model._validate_sample(*sample)
            is_next_window = previous_rows is not None and _is_next_window(previous_rows, rows)
            model._fit(signals, returns, rows, warm_start if is_next_window else None)
            previous_rows = rows
            warm_start = model._solution.hyperparameters
            yield model

    def _fit(
        self, signals: SignalMatrix, returns: FloatArray, rows: IndexArray, warm_start: FloatArray | None = None
    ) -> None:
        self._basis, basis_indices = select_basis(signals)
        # A resample's copies of a bar are one observation. As several, they would be evidence of low noise.
        is_first_copy = np.append(True, (np.diff(rows) != 0) | (np.diff(basis_indices) != 0) | (np.diff(returns) != 0))
        distances = self._basis.compute_distances()
        likelihood = Likelihood(distances, signals.rule_count, basis_indices[is_first_copy], returns[is_first_copy])
        is_exact = self._basis.row_count == len(signals.distinct_rows.signals)
        solution = LikelihoodOptimizer(likelihood, needs_double=is_exact).find_maximum(warm_start)
        self._solution = solution
        self._table = likelihood.compute_table(solution.hyperparameters)
        self.log_marginal_likelihood_ = likelihood.noise_log_likelihood + solution.gain
        row_weights = _compute_slope_weights(likelihood, solution) / np.bincount(basis_indices)
        self.weights_ = signals.dot(row_weights[basis_indices]) / signals.rule_count

    def predict(self, X: Any) -> SignArray:
        """Return the side of each row of `X`. It needs only the posterior mean, which is cheaper than the score."""
        distinct_signals, indices = self._validate_signals(X).distinct_rows
        means = [covariances @ self._solution.weights for covariances in self._iterate_covariances(distinct_signals)]
        return compute_direction_labels(compute_sides(np.concatenate([np.zeros(0), *means])[indices]))

    def _score(self, signals: SignalMatrix) -> FloatArray:
        distinct_signals, indices = signals.distinct_rows
        prior_variance = self._table[0]
        z_scores = []
        for covariances in self._iterate_covariances(distinct_signals):
            whitened = lapack.solve_triangular(self._solution.lower, covariances.T)
            variances = np.maximum(prior_variance - (whitened**2).sum(axis=0), 1e-12 * prior_variance)
            z_scores.append(covariances @ self._solution.weights / np.sqrt(self._solution.noise_variance * variances))
        return np.array([math.erf(z / math.sqrt(2)) for z in np.concatenate(z_scores).tolist()])[indices]

    def _iterate_covariances(self, signals: SignalMatrix) -> Iterator[FloatArray]:
        """Yield the covariances between blocks of rows of `signals` and the basis.

        The last block is padded: BLAS rounds according to the shape, and a score must not depend on the rows after it.
        """
        rows = PackedRows.from_signals(signals)
        for start in range(0, rows.row_count, _SCORE_BLOCK_SIZE):
            block = rows.select_rows(np.minimum(np.arange(start, start + _SCORE_BLOCK_SIZE), rows.row_count - 1))
            yield self._table.take(block.compute_distances(self._basis), mode="clip")


def _is_next_window(previous_rows: IndexArray, rows: IndexArray) -> bool:
    """Return whether both are runs of consecutive rows, and `rows` ends a little later. Folds and resamples are not."""
    is_consecutive = all((np.diff(window) == 1).all() for window in (previous_rows, rows))
    return is_consecutive and 0 < rows[-1] - previous_rows[-1] <= _MAX_WINDOW_SHIFT * len(rows)


def _compute_slope_weights(likelihood: Likelihood, solution: Solution) -> FloatArray:
    """Return the weights of the basis rows whose sum, over the number of rules, is the forecast's mean gradient."""
    linear_variance, rbf_variance, length = solution.hyperparameters
    table = likelihood.compute_rbf_table(length) * (rbf_variance / length**2)
    frequencies = likelihood.counts / likelihood.observation_count
    products = np.empty((2, len(frequencies)))
    kernels.multiply_table(likelihood.distances, table, np.array([frequencies, solution.weights]), products)
    return solution.weights * (linear_variance + products[0]) - frequencies * products[1]
