"""The metrics that every trial gets, for one strategy or a whole grid at once. An undefined metric is NaN."""

import numpy as np

from marules._internal.arrays import FloatArray, make_read_only
from marules.trading import metric_kernels as columns
from marules.trading.market import Market
from marules.trading.sharpe import compute_sharpe_from_sums

_HALVES_TO_SPANS = np.array([[1.0, 1, 0], [1, 0, 1]])  # maps the sums of two halves to the whole and each half


def compute_statistics(
    equity: FloatArray, cash_returns: FloatArray, trade_count: int = 0
) -> tuple[FloatArray, FloatArray]:
    """Return the returns and the statistics of `equity`, which starts at 1 and is never negative."""
    returns = np.empty(len(equity) - 1)
    statistics = np.empty(columns.STATISTIC_COUNT)
    writable_equity = np.require(equity, np.float64, ("C", "W"))
    columns.record_statistics(writable_equity, make_read_only(cash_returns), returns, int(trade_count), statistics)
    return returns, statistics


def compute_headline_metrics(
    statistics: FloatArray, bar_count: int, years: float, bars_per_year: float
) -> dict[str, FloatArray]:
    """Return the metrics of `statistics`: one row, or a row per strategy.

    A ruined strategy has no log return and no Sharpe ratios, since the mean of its returns can still be positive.
    """
    by_column = statistics.T
    final_equity = by_column[columns.FINAL_EQUITY]
    is_ruined = final_equity == 0
    sharpe_ratios = compute_sharpe_from_sums(
        statistics[..., columns.FIRST_SUM : columns.SECOND_SUM + 1] @ _HALVES_TO_SPANS,
        statistics[..., columns.FIRST_SQUARES : columns.SECOND_SQUARES + 1] @ _HALVES_TO_SPANS,
        np.array([bar_count, bar_count // 2, bar_count - bar_count // 2]),
        bars_per_year,
    ).T
    sharpe, first_half_sharpe, second_half_sharpe = np.where(is_ruined, np.nan, sharpe_ratios)
    log_return = np.log(np.where(is_ruined, np.nan, final_equity))
    return {
        "total_return": final_equity - 1,
        "log_return": log_return,
        "cagr": np.where(is_ruined, -1.0, np.expm1(log_return / years)) if years >= 1 else log_return * np.nan,
        "sharpe": sharpe,
        "max_drawdown": by_column[columns.MAX_DRAWDOWN],
        "trades": by_column[columns.TRADE_COUNT].astype(np.int64),
        "first_half_sharpe": first_half_sharpe,
        "second_half_sharpe": second_half_sharpe,
    }


def compute_asset_metrics(
    market: Market, statistics: FloatArray, hit_count: FloatArray | float
) -> dict[str, FloatArray]:
    """Return the headline metrics with those of a single asset. `hit_count` bars had their direction predicted."""
    metrics = compute_headline_metrics(statistics, len(market), market.years, market.bars_per_year)
    ideal_profit = market.ideal_profit if market.ideal_profit > 0 else np.nan
    metrics["hit_rate"] = np.divide(hit_count, len(market))
    metrics["ideal_profit_ratio"] = metrics["log_return"] / ideal_profit
    return metrics
