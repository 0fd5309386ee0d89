"""Walk-forward evaluation of the forecast: one is made at every close, from that close and earlier ones only."""

import math
from typing import NamedTuple

import numpy as np

from marules._internal.arrays import FloatArray
from marules._internal.progress import ProgressCallback, ignore_progress
from marules.forecasting.forecaster import INTERVAL_Z_SCORES, ForecastModel
from marules.forecasting.windows import MIN_WINDOW, WARM_UP, compute_sliding_sums, get_window_returns

_MIN_REFIT_INTERVAL = 21
# The maximum numbers of forecasts and of refits. Only the latest part of a longer history is evaluated.
_RANDOM_WALK_LIMITS = (50_000, 2500)
_DENSE_LIMITS = (2000, 4)
_STANDARD_HORIZONS = (1, 5, 20, 60, 250)
_BATCH_COUNT = 10
_T_CRITICAL = 1.833  # the 95th percentile of Student's t with 9 degrees of freedom


class HorizonEvaluation(NamedTuple):
    """The calibration at one horizon. Errors are root mean squares, in log price."""

    bars_ahead: int
    forecast_count: int
    coverage: dict[int, float]  # by interval level in percent
    error: float
    no_change_error: float
    beats_no_change: bool  # significantly, at the 5% level


class ForecastEvaluation(NamedTuple):
    """The calibration at each horizon that has a known outcome. `first_bar` is the bar of the first forecast."""

    first_bar: int
    refit_interval: int
    horizons: list[HorizonEvaluation]


def evaluate_walk_forward(
    returns: FloatArray, model: ForecastModel, horizon: int, progress: ProgressCallback = ignore_progress
) -> ForecastEvaluation:
    """Evaluate `model` on the log `returns` at `horizon` and at the shorter standard horizons.

    Each refit selects its kernel again, from its own window.
    """
    steps = np.array([*(step for step in _STANDARD_HORIZONS if step < horizon), horizon])
    max_forecasts, max_refits = _RANDOM_WALK_LIMITS if model.is_random_walk() else _DENSE_LIMITS
    warm_up = max(min(model.window, WARM_UP, len(returns) // 2), MIN_WINDOW)
    first_bar = max(warm_up - 1, len(returns) - max_forecasts)
    refit_interval = max(_MIN_REFIT_INTERVAL, math.ceil((len(returns) - first_bar) / max_refits))
    refit_bars = range(first_bar, len(returns), refit_interval)

    means, deviations = np.empty((2, len(steps), max(len(returns) - first_bar, 0)))
    for completed, bar in enumerate(refit_bars, 1):
        forecaster = model.fit(get_window_returns(returns, bar, model.window), steps)[0]
        stop = min(bar + refit_interval, len(returns))
        columns = slice(bar - first_bar, stop - first_bar)
        means[:, columns] = [compute_sliding_sums(returns, weights, bar, stop) for weights in forecaster.weights.T]
        deviations[:, columns] = forecaster.deviations[:, None]
        progress("walking forward", completed, len(refit_bars))

    log_prices = np.append(0.0, np.cumsum(returns[first_bar:]))
    horizons = [
        _evaluate_horizon(log_prices, step, means[index], deviations[index])
        for index, step in enumerate(steps.tolist())
        if step < len(log_prices)
    ]
    return ForecastEvaluation(first_bar, refit_interval, horizons)


def _evaluate_horizon(
    log_prices: FloatArray, step: int, means: FloatArray, deviations: FloatArray
) -> HorizonEvaluation:
    changes = log_prices[step:] - log_prices[:-step]
    errors = np.abs(changes - means[: len(changes)])
    coverage = {
        level: float(np.mean(errors <= z_score * deviations[: len(changes)]))
        for level, z_score in INTERVAL_Z_SCORES.items()
    }
    return HorizonEvaluation(
        bars_ahead=step,
        forecast_count=len(changes),
        coverage=coverage,
        error=math.sqrt(np.mean(errors**2)),
        no_change_error=math.sqrt(np.mean(changes**2)),
        beats_no_change=_is_mean_positive(changes**2 - errors**2),
    )


def _is_mean_positive(values: FloatArray) -> bool:
    """Run a one-sided t-test on ten batch means of `values`, which are autocorrelated because forecasts overlap."""
    if len(values) < _BATCH_COUNT:
        return False
    batch_means = np.array([batch.mean() for batch in np.array_split(values, _BATCH_COUNT)])
    return bool(batch_means.mean() > _T_CRITICAL * batch_means.std(ddof=1) / math.sqrt(_BATCH_COUNT))
