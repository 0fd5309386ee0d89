"""Bootstrap confidence intervals for the Sharpe ratio and the CAGR."""

import math

import numpy as np
from numpy.typing import ArrayLike

from marules._internal.arrays import FloatArray
from marules._internal.serialization import to_jsonable
from marules.errors import DataError
from marules.validation.schema import IntervalsDict
from marules.validation.significance.bootstrap import AggregatedSeries, StationaryBootstrap
from marules.validation.significance.moments import compute_sample_deviation, find_ruined_rows
from marules.validation.significance.return_table import check_level, parse_cash_returns


def intervals(
    returns: ArrayLike,
    cash: ArrayLike,
    years: float,
    seed: int = 0,
    *,
    level: float = 0.95,
    resamples: int = 1000,
) -> list[IntervalsDict]:
    """Return `{"sharpe": [low, high], "cagr": [low, high]}` for each row of simple `returns` (strategies x bars).

    `cash` is the return of cash per bar, and the bars span `years`. These are percentile intervals of the stationary
    bootstrap at the confidence `level`, not adjusted for selection among strategies. An interval is None where its
    metric is undefined, and after ruin.
    """
    series = np.asarray(returns, np.float64)
    if series.ndim != 2 or not series.shape[1]:
        raise DataError(f"returns have the shape {series.shape}, and need a row per strategy and a column per bar.")
    check_level(level)
    strategy_count, bar_count = series.shape
    cash_returns = parse_cash_returns(cash, bar_count, years)
    bootstrap = StationaryBootstrap(bar_count, resamples, None, seed)
    if not strategy_count:
        return []

    is_ruined = find_ruined_rows(series)
    excess = bootstrap.aggregate_series(series, cash_returns)
    squared_excess = [bootstrap.aggregate_series((row - cash_returns)[None] ** 2) for row in series]
    log_returns = [
        bootstrap.aggregate_series(np.zeros((1, bar_count)) if ruined else np.log1p(row)[None])
        for row, ruined in zip(series, is_ruined, strict=True)
    ]
    moments = AggregatedSeries.concatenate_rows([excess, *squared_excess, *log_returns])
    resampled_means = bootstrap.compute_resampled_means(moments)
    mean, mean_square, mean_log_return = resampled_means.reshape(3, strategy_count, -1)

    deviation = compute_sample_deviation(mean, mean_square * bar_count, bar_count)
    # A resample that misses every trade has a Sharpe ratio of 0, not a ratio of two rounding errors.
    deviation = np.where(deviation > 0.01 * excess.standard_deviation[:, None], deviation, np.inf)
    sharpe_limits = _compute_percentile_limits(math.sqrt(bar_count / years) * mean / deviation, level)
    with np.errstate(over="ignore"):
        cagr_limits = np.expm1(_compute_percentile_limits(mean_log_return, level) * bar_count / years)
    return [
        {
            "sharpe": to_jsonable(sharpe_limits[row])
            if excess.standard_deviation[row] and not is_ruined[row]
            else None,
            "cagr": to_jsonable(cagr_limits[row]) if years >= 1 and not is_ruined[row] else None,
        }
        for row in range(strategy_count)
    ]


def _compute_percentile_limits(values: FloatArray, level: float) -> FloatArray:
    return np.quantile(values, [(1 - level) / 2, (1 + level) / 2], axis=1).T
