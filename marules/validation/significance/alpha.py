"""The regression of the alpha test: a trial's excess return on the benchmark's and on its volatility-managed form.

Where falling prices raise volatility, a trend rule earns an intercept against the benchmark alone without any trend,
because it avoids volatile bars. If the benchmark's mean is constant, the best such timing holds 1 / variance of it.
With that portfolio as a second regressor, timing volatility has no intercept.
"""

from itertools import product

import numpy as np
import pandas as pd

from marules._internal.arrays import FloatArray
from marules.validation.significance.bootstrap import FACTOR_COUNT, AggregatedSeries, StationaryBootstrap

# The grid of the GJR-GARCH(1,1) variance model.
_DECAYS = (0.8, 0.9, 0.94, 0.97)
_DOWNSIDE_WEIGHTS = (0.0, 0.25, 0.5, 0.75, 1.0)
_CONSTANT_WEIGHTS = (0.05, 0.1, 0.2, 0.35, 0.6)
_MAX_FITTED_BARS = 20_000
_COLLINEARITY_TOLERANCE = 1e-6


class AlphaRegression:
    """Removes from a series what the two regressors, built from the benchmark's `excess_returns`, explain."""

    def __init__(self, bootstrap: StationaryBootstrap, excess_returns: FloatArray, has_variance: bool) -> None:
        regressors = [excess_returns, excess_returns / forecast_variance(excess_returns)] if has_variance else []
        basis = _build_orthonormal_basis(regressors, len(excess_returns))
        self._centred_basis = basis - basis.mean(axis=1, keepdims=True)
        self.factors = bootstrap.aggregate_series(basis)

    def compute_loadings(self, returns: FloatArray, cash_returns: FloatArray) -> FloatArray:
        """Return the least-squares coefficients (rows of `returns` x regressors) of the returns above cash."""
        loadings = np.empty((len(returns), len(self._centred_basis)))
        for index, regressor in enumerate(self._centred_basis):
            # Unlike BLAS, einsum gives each row the same result in any batch and on any number of threads.
            loadings[:, index] = np.einsum("ij,j->i", returns, regressor) - np.einsum("j,j->", cash_returns, regressor)
        return loadings

    def subtract_fit(self, series: AggregatedSeries, loadings: FloatArray) -> AggregatedSeries:
        """Return the intercept plus the residual of each of `series`.

        The result keeps the standard deviation of `series`, which serves only as the scale of rounding error.
        """
        cell_sums = series.cell_sums.copy()
        mean = series.mean.copy()
        for index, loading in enumerate(loadings.T):
            cell_sums -= np.outer(loading, self.factors.cell_sums[index])
            mean -= loading * self.factors.mean[index]
        return AggregatedSeries(cell_sums, mean, series.standard_deviation)


def forecast_variance(returns: FloatArray) -> FloatArray:
    """Return each bar's variance, forecast from earlier `returns` and relative to their overall variance.

    The model is GJR-GARCH(1,1): a constant plus exponential averages of squared falls and squared rises. Its three
    parameters maximize the Gaussian likelihood of the latest bars over a grid. They are nuisance parameters of the
    test, like the regression coefficients, and never reach a trading decision.
    """
    standardized = (returns - returns.mean()) / returns.std()
    latest = standardized[-_MAX_FITTED_BARS:]
    squares = (latest**2).astype(np.float32)
    losses = {}
    for decay in _DECAYS:
        averages = _average_squares(latest, decay).astype(np.float32)
        for downside_weight, constant_weight in product(_DOWNSIDE_WEIGHTS, _CONSTANT_WEIGHTS):
            variances = _mix_variance(averages, downside_weight, constant_weight)
            losses[decay, downside_weight, constant_weight] = (np.log(variances) + squares / variances).sum()
    decay, downside_weight, constant_weight = min(losses, key=losses.__getitem__)
    return _mix_variance(_average_squares(standardized, decay), downside_weight, constant_weight)


def _average_squares(standardized: FloatArray, decay: float) -> FloatArray:
    """Return exponential averages of twice the squared falls and rises before each bar (2 x bars), starting at 1."""
    squares = np.ones((len(standardized), 2))
    squares[1:, 0] = 2 * np.minimum(standardized[:-1], 0) ** 2
    squares[1:, 1] = 2 * np.maximum(standardized[:-1], 0) ** 2
    return pd.DataFrame(squares, copy=False).ewm(alpha=1 - decay, adjust=False).mean().to_numpy().T


def _mix_variance(averages: np.ndarray, downside_weight: float, constant_weight: float) -> FloatArray:
    recent_variance = downside_weight * averages[0] + (1 - downside_weight) * averages[1]
    return constant_weight + (1 - constant_weight) * recent_variance


def _build_orthonormal_basis(regressors: list[FloatArray], bar_count: int) -> FloatArray:
    """Return combinations of `regressors` that are orthonormal once centred, with zeros for a collinear one."""
    basis = np.zeros((FACTOR_COUNT, bar_count))
    for index, regressor in enumerate(regressors):
        remainder = regressor
        for vector in basis[:index]:
            remainder = remainder - np.sum((vector - vector.mean()) * regressor) * vector
        if remainder.std() > _COLLINEARITY_TOLERANCE * regressor.std():
            basis[index] = remainder / (remainder.std() * np.sqrt(bar_count))
    return basis
