"""Sums and moments of many series over consecutive segments of their bars."""

from typing import NamedTuple

import numpy as np

from marules._internal.arrays import BoolArray, FloatArray, IndexArray, make_read_only
from marules.errors import DataError
from marules.trading.sharpe import compute_sharpe_from_sums, compute_standard_deviation
from marules.validation.significance.bootstrap_kernels import compound_rows, sum_cells


class SegmentSums(NamedTuple):
    """Sums and sums of squares (series x segments), and the number of bars in each segment."""

    sums: FloatArray
    squares: FloatArray
    bar_counts: IndexArray


def sum_segments(series: FloatArray, baseline: FloatArray, segment_count: int) -> SegmentSums:
    """Sum each row of `series` − `baseline`, and its square, over `segment_count` segments of nearly equal length."""
    return sum_between(series, baseline, np.arange(segment_count + 1) * len(baseline) // segment_count)


def sum_between(series: FloatArray, baseline: FloatArray, bounds: IndexArray) -> SegmentSums:
    """Sum each row of `series` − `baseline`, and its square, between consecutive bar indices in `bounds`."""
    series = make_read_only(series)
    baseline = make_read_only(baseline)
    if series.ndim != 2 or series.shape[1:] != baseline.shape:
        raise DataError(
            f"returns have the shape {series.shape}, and need a row per trial with {len(baseline):,} bars each."
        )
    sums, squares = np.empty((2, len(series), len(bounds) - 1))
    sum_cells(series, baseline, bounds, sums, squares)
    if not np.isfinite(squares).all():
        row = int(np.argmin(np.isfinite(squares).all(axis=1)))
        bar = int(np.argmin(np.abs(series[row] - baseline) < 1e150))
        value = series[row, bar] - baseline[bar]
        raise DataError(f"the return of trial {row} at bar {bar} is {value}. Give every trial a return on every bar.")
    return SegmentSums(sums, squares, np.diff(bounds))


def compute_span_sharpes(returns: FloatArray, cash_returns: FloatArray, start: int, stop: int) -> FloatArray:
    """Return each row's Sharpe ratio per bar on the bars from `start` up to `stop`; NaN without variance."""
    sums, squares, _ = sum_between(returns, cash_returns, np.array([start, stop]))
    return compute_sharpe_from_sums(sums[:, 0], squares[:, 0], stop - start)


def compute_total_returns(returns: FloatArray) -> FloatArray:
    """Return the compounded return of each row of simple `returns`."""
    total_returns = np.empty(len(returns))
    compound_rows(make_read_only(returns), total_returns)
    return total_returns


def find_ruined_rows(returns: FloatArray) -> BoolArray:
    """Return which rows of simple `returns` lose all their equity on some bar."""
    return returns.min(axis=1) <= -1


def compute_sample_deviation(mean: FloatArray, sum_of_squares: FloatArray, bar_count: int) -> FloatArray:
    """Return the sample standard deviation of `bar_count` values, or 0 where the variance is rounding error."""
    variance = (sum_of_squares - bar_count * mean**2) / max(bar_count - 1, 1)
    return compute_standard_deviation(variance, mean)
