"""The statistics that the tear sheet of `evaluate` adds to those of every report. An undefined one is NaN."""

import numpy as np
import pandas as pd

from marules._internal.arrays import FloatArray
from marules.trading.equity_curve import EquityCurve, compute_ratio
from marules.trading.sharpe import compute_sharpe_from_sums, compute_standard_deviation, has_variance

_TRAILING_RETURN_MONTHS = frozendict(return_3m=3, return_6m=6, return_1y=12)
_TRAILING_CAGR_YEARS = frozendict(cagr_3y=3, cagr_5y=5, cagr_10y=10)


def compute_tear_sheet_statistics(curve: EquityCurve, benchmark: EquityCurve) -> dict[str, float]:
    """Return the extremes, moments and trailing returns of `curve`, and its relation to `benchmark`."""
    returns = curve.returns
    statistics = {}
    months = np.array(list(curve.compute_period_returns("M").values()))
    years = np.array(list(curve.compute_period_returns("Y").values()))
    for period, values in (("bar", returns), ("month", months), ("year", years)):
        statistics[f"best_{period}"] = values.max()
        statistics[f"worst_{period}"] = values.min()
    standardized = _compute_z_scores(returns)
    active_returns = returns - benchmark.returns
    return statistics | {
        "positive_bars": _compute_positive_share(returns),
        "positive_months": _compute_positive_share(months),
        "skewness": np.mean(standardized**3),
        "kurtosis": np.mean(standardized**4) - 3,
        "correlation": np.mean(_compute_z_scores(curve.excess_returns) * _compute_z_scores(benchmark.excess_returns)),
        "information_ratio": float(
            compute_sharpe_from_sums(active_returns.sum(), np.sum(active_returns**2), len(returns), curve.bars_per_year)
        ),
        **_compute_trailing_returns(curve),
    }


def compute_rolling_volatility(curve: EquityCurve, window: int) -> FloatArray:
    """Return the annualized volatility of the `window` bars that end at each date from `curve.dates[window]` on."""
    return pd.Series(curve.returns).rolling(window).std().to_numpy()[window - 1 :] * np.sqrt(curve.bars_per_year)


def compute_rolling_beta(curve: EquityCurve, benchmark: EquityCurve, window: int) -> FloatArray:
    """Return the beta of `curve` against `benchmark` on the same windows as `compute_rolling_volatility`."""
    benchmark_windows = pd.Series(benchmark.excess_returns).rolling(window)
    variance = benchmark_windows.var()
    beta = benchmark_windows.cov(pd.Series(curve.excess_returns)) / variance
    return beta.where(has_variance(variance, benchmark_windows.mean())).to_numpy()[window - 1 :]


def _compute_trailing_returns(curve: EquityCurve) -> dict[str, float]:
    last_date = pd.Timestamp(curve.dates[-1])

    def compute_growth(since: pd.Timestamp) -> float:
        index = curve.dates.searchsorted(since.to_datetime64(), "right") - 1
        return compute_ratio(curve.equity[-1], curve.equity[index]) if index >= 0 else np.nan

    def subtract_months(count: int) -> pd.Timestamp:
        return last_date - (pd.offsets.MonthEnd(count) if last_date.is_month_end else pd.DateOffset(months=count))

    returns = {key: compute_growth(subtract_months(count)) - 1 for key, count in _TRAILING_RETURN_MONTHS.items()}
    returns["return_ytd"] = compute_growth(pd.Timestamp(last_date.year, 1, 1) - pd.Timedelta(seconds=1)) - 1
    for key, year_count in _TRAILING_CAGR_YEARS.items():
        returns[key] = compute_growth(subtract_months(12 * year_count)) ** (1 / year_count) - 1
    return returns


def _compute_z_scores(values: FloatArray) -> FloatArray:
    return (values - values.mean()) / (float(compute_standard_deviation(values.var(), values.mean())) or np.nan)


def _compute_positive_share(returns: FloatArray) -> float:
    """Return the share of the nonzero `returns` that are positive."""
    return compute_ratio(int(np.count_nonzero(returns > 0)), int(np.count_nonzero(returns)))
