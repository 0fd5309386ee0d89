"""Maximises the marginal likelihood over its three hyperparameters, by Newton's method from two starting points."""

import math
from operator import attrgetter

import numpy as np

from marules._internal.arrays import FloatArray
from marules.combiners.gaussian_process.likelihood import LOWER_BOUNDS, UPPER_BOUNDS, Likelihood, Solution
from marules.combiners.gaussian_process.quadratic_model import QuadraticModel

_LENGTH_GRID = tuple(np.geomspace(LOWER_BOUNDS[2], UPPER_BOUNDS[2], 13).tolist())
_LOCAL_VARIANCE_GRID = np.geomspace(0.25, 1000, 25)
_START_MARGIN = 4.0  # a start is skipped if its predicted gain is this much less than that of the other
_EXACT_TOLERANCE = 0.005  # the predicted gain in log likelihood below which no step is taken
_ESTIMATED_TOLERANCE = 0.03  # the same where the gradient is an estimate
_SHORT_STEP_FACTOR = 40  # a step that accurately predicts a gain below this many tolerances is the last
_MAX_EXACT_ROWS = 600  # a larger basis estimates its gradient
_STRONG_EFFECT_GAIN = 20.0
_MAX_STEPS = 40
_DAMPING_FACTOR = 3.0
_MIN_RADIUS = 0.1
_INITIAL_RADIUS = 0.6
_DOMINANT_VARIANCE = 0.1
_MIN_FINAL_DAMPING = 0.6  # a lower damping shows that the likelihood is still far from quadratic


class LikelihoodOptimizer:
    """The search for the maximum of `likelihood`.

    It often has two local maxima: a weak effect across all rows, and a strong, local one between near rows only.
    With `needs_double`, the final solution is in double precision.
    """

    def __init__(self, likelihood: Likelihood, needs_double: bool) -> None:
        self.needs_double = needs_double
        self.likelihood = likelihood
        self.weak_start, self.weak_gain = self._estimate_weak_start()
        # The scores depend little on the hyperparameters where the effect is strong.
        max_exact_rows = _MAX_EXACT_ROWS // 2 if self.weak_gain > _STRONG_EFFECT_GAIN else _MAX_EXACT_ROWS
        self.is_estimated = len(likelihood.counts) > max_exact_rows
        self.tolerance = _ESTIMATED_TOLERANCE if self.is_estimated else _EXACT_TOLERANCE

    def find_maximum(self, warm_start: FloatArray | None = None) -> Solution:
        """Return the higher of the two local maxima.

        `warm_start` holds the hyperparameters of a similar sample. They are used only for a large basis with a clear
        effect, where each step is expensive and the maximum moves little.
        """
        solve_model = self.likelihood.solve_model
        weak_start = self.weak_start
        weak_gain = self.weak_gain
        if warm_start is not None and weak_gain > _START_MARGIN and self.is_estimated:
            weak_start = warm_start
        local_variance, local_gain = self._estimate_local_start()
        maxima = []
        if local_gain > weak_gain - _START_MARGIN:
            start = solve_model(np.array([LOWER_BOUNDS[0], 1.2 * local_variance, 0.2]))
            if start.gain > local_gain - _START_MARGIN:
                maxima.append(self._ascend_from(start))
            if not maxima or maxima[0].gain < local_gain:  # a length near 0 always reaches `local_gain`
                maxima.append(self._ascend_from(solve_model(np.array([LOWER_BOUNDS[0], local_variance, 0.04]))))
        if all(weak_gain > maximum.gain - _START_MARGIN for maximum in maxima):
            is_near_maximum = weak_gain < _SHORT_STEP_FACTOR * self.tolerance
            start = solve_model(weak_start, self.needs_double and is_near_maximum)
            maxima.append(self._ascend_from(start) if weak_gain > self.tolerance else start)
        best = max(maxima, key=attrgetter("gain"))
        if self.needs_double and best.lower.dtype != np.float64:
            return solve_model(best.hyperparameters, needs_double=True)
        return best

    def _estimate_weak_start(self) -> tuple[FloatArray, float]:
        """Return one Fisher scoring step from pure noise, along the kernel that predicts most gain, and that gain."""
        likelihood = self.likelihood
        standardized_sums = likelihood.means * likelihood.counts / np.sqrt(likelihood.total_variance)
        score_terms = likelihood.sum_products_by_distance(standardized_sums)
        score_terms[0] -= likelihood.observation_count
        tables = np.vstack([likelihood.linear_table, likelihood.get_grid_tables(_LENGTH_GRID)])
        slopes = np.maximum(tables @ score_terms, 0)
        variances = slopes / (tables**2 @ likelihood.sum_products_by_distance(likelihood.counts))
        gains = slopes * variances / 4
        best = int(gains.argmax())
        start = [0, variances[best], _LENGTH_GRID[best - 1]] if best else [variances[0], 0, 1]
        return np.clip(start, LOWER_BOUNDS, UPPER_BOUNDS), float(gains[best])

    def _estimate_local_start(self) -> tuple[float, float]:
        """Return the best large RBF variance and its gain at a length of 0, where C is diagonal."""
        likelihood = self.likelihood
        inflation = 1 + np.outer(_LOCAL_VARIANCE_GRID, likelihood.counts)
        squares = (likelihood.counts * likelihood.means**2 / inflation).sum(axis=1) + likelihood.within_squares
        variances = np.maximum(squares / likelihood.observation_count, likelihood.min_variance)
        variance_terms = likelihood.observation_count * np.log(variances / likelihood.total_variance)
        gains = -(variance_terms + np.log(inflation).sum(axis=1)) / 2
        return float(_LOCAL_VARIANCE_GRID[gains.argmax()]), float(gains.max())

    def _ascend_from(self, solution: Solution) -> Solution:
        """Take damped Newton steps from `solution` until the predicted gain is below the tolerance.

        A rejected step shrinks the trust radius of the log length if it changed the length much, and otherwise
        increases the damping.
        """
        # Where RBF dominates, a long jump in its length can leave the basin of the best maximum.
        radius = _INITIAL_RADIUS if solution.hyperparameters[1] > _DOMINANT_VARIANCE else math.inf
        for _ in range(_MAX_STEPS):
            model = QuadraticModel(self.likelihood, solution, self.is_estimated)
            damping = model.estimate_damping(radius)
            while True:
                hyperparameters, predicted_gain = model.find_maximum(damping, radius)
                if predicted_gain <= self.tolerance:
                    return solution
                is_short_step = predicted_gain < _SHORT_STEP_FACTOR * self.tolerance and damping > _MIN_FINAL_DAMPING
                candidate = self.likelihood.solve_model(hyperparameters, self.needs_double and is_short_step)
                if candidate.gain > solution.gain:
                    break
                length_change = abs(math.log(hyperparameters[2] / solution.hyperparameters[2]))
                if length_change > _MIN_RADIUS:
                    radius = max(length_change / _DAMPING_FACTOR, _MIN_RADIUS)
                else:
                    damping *= _DAMPING_FACTOR
            # Along a parabola, this much gain remains after a step that gains `gain_ratio` times its prediction.
            gain_ratio = (candidate.gain - solution.gain) / predicted_gain
            remaining_gain = predicted_gain * (gain_ratio - 1) ** 2 / max(2 - gain_ratio, 1e-3)
            if is_short_step and remaining_gain < self.tolerance:
                return candidate
            solution = candidate
            radius *= 2
        return solution
