"""The one ranking of strategies, and the order of their metrics in tables."""

from collections.abc import Collection, Mapping

import numpy as np

from marules._internal.arrays import BoolArray, FloatArray, IndexArray

type MetricColumns = Mapping[str, np.ndarray]  # each metric, with a value per strategy

_LEADING_METRICS = (
    "total_return",
    "log_return",
    "cagr",
    "sharpe",
    "max_drawdown",
    "hit_rate",
    "ideal_profit_ratio",
    "trades",
)


def rank_strategies(metrics: MetricColumns) -> IndexArray:
    """Return the indices of the strategies in `metrics`, best first. Ties keep their order.

    The order is by Sharpe ratio, then those without one, then the ruined. With a holdout it is by `selection_sharpe`
    alone, so that no price in the holdout affects it.
    """
    if "selection_sharpe" in metrics:
        return np.argsort(-metrics["selection_sharpe"], kind="stable")
    return np.lexsort((-metrics["sharpe"], find_ruined(metrics)))


def find_ruined(metrics: MetricColumns) -> BoolArray:
    """Return which strategies of `metrics` lost all their equity, and so have no log return."""
    return np.isnan(metrics["log_return"])


def get_comparable_sharpes(metrics: MetricColumns) -> FloatArray:
    """Return the Sharpe ratios in `metrics` with −inf for the ruined, so that a median does not leave those out."""
    return np.where(find_ruined(metrics), -np.inf, metrics["sharpe"])


def compute_median_sharpe(comparable_sharpes: FloatArray) -> float:
    """Return the median of those of `comparable_sharpes` that are not NaN: NaN if none is, and −inf if it is ruined."""
    values = comparable_sharpes[~np.isnan(comparable_sharpes)]
    return float(np.median(values)) if len(values) else np.nan


def stack_metrics(rows: Collection[Mapping[str, float]]) -> MetricColumns:
    """Return the metrics of `rows` as columns. A row that lacks a metric has NaN."""
    keys = dict.fromkeys(key for row in rows for key in row)
    return {key: np.array([row.get(key, np.nan) for row in rows]) for key in keys}


def sort_metric_names(names: Collection[str]) -> list[str]:
    """Return `names` in the order in which tables show them."""
    leading = [name for name in _LEADING_METRICS if name in names]
    return leading + [name for name in names if name not in _LEADING_METRICS]
