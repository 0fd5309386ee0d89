"""Serializes time series for charts."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from marules._internal.arrays import FloatArray, IndexArray
from marules.prices import format_dates, infer_frequency
from marules.results.details import TimeSeriesChart
from marules.trading.account import find_change_indices

_MAX_POINTS = 1_500
_MAX_INTRADAY_POINTS = 20_000
_MIN_BUCKETS = 160
_SIGNIFICANT_DIGITS = 6


def format_timestamps(timestamps: Any) -> list[str]:
    """Return `timestamps`, which are an index, an array or a list, as ISO text."""
    return format_dates(pd.DatetimeIndex(timestamps))


def build_chart(dates: np.ndarray, series: Mapping[str, FloatArray], every_bar: bool = False) -> TimeSeriesChart:
    """Return `series` on `dates`. A long series is downsampled; with `every_bar`, only a long intraday one is."""
    point_count = len(dates)
    if point_count <= _get_max_points(dates, every_bar):
        return _select_points(dates, series, np.arange(point_count), point_count)
    return _select_points(dates, series, _select_extreme_indices(point_count, series), point_count)


def build_step_chart(dates: np.ndarray, name: str, values: FloatArray, every_bar: bool) -> TimeSeriesChart:
    """Return the changes of `values`, and its last value. Of too many, keep the latest, so that no step is wrong."""
    indices = np.union1d(find_change_indices(values), [len(values) - 1])
    return _select_points(dates, {name: values}, indices[-_get_max_points(dates, every_bar) :], len(indices))


def round_for_chart(values: ArrayLike) -> list[Any]:
    """Return `values` as nested lists, to six significant digits, with None where they are not finite."""
    values = np.asarray(values, np.float64)
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        scale = 10 ** np.clip(_SIGNIFICANT_DIGITS - 1 - np.floor(np.log10(np.abs(values))), 0, 300)
        rounded = (np.round(values * scale) / scale).astype(object)
    rounded[~np.isfinite(values)] = None
    return rounded.tolist()


def _get_max_points(dates: np.ndarray, every_bar: bool) -> int:
    if not every_bar:
        return _MAX_POINTS
    if len(dates) > _MAX_INTRADAY_POINTS and infer_frequency(pd.DatetimeIndex(dates)) == "intraday":
        return _MAX_INTRADAY_POINTS
    return len(dates)


def _select_points(
    dates: np.ndarray, series: Mapping[str, FloatArray], indices: IndexArray, point_count: int
) -> TimeSeriesChart:
    """Return the chart of the points at `indices`, which stand for `point_count` points."""
    return {
        "dates": format_timestamps(dates[indices]),
        "series": {name: round_for_chart(values[indices]) for name, values in series.items()},
        "bar_count": point_count,
    }


def _select_extreme_indices(point_count: int, series: Mapping[str, FloatArray]) -> IndexArray:
    """Return both ends, and the indices at which any of `series` has its minimum or maximum within a bucket."""
    bucket_size = math.ceil(point_count / max(_MAX_POINTS // (2 * len(series)), _MIN_BUCKETS))
    starts = np.arange(0, point_count, bucket_size)
    padding = len(starts) * bucket_size - point_count
    indices = [np.array([0, point_count - 1])]
    for values in series.values():
        buckets = np.append(values, np.full(padding, np.nan)).reshape(-1, bucket_size)
        is_missing = np.isnan(buckets)
        indices.append(starts + np.where(is_missing, np.inf, buckets).argmin(axis=1))
        indices.append(starts + np.where(is_missing, -np.inf, buckets).argmax(axis=1))
    return np.unique(np.concatenate(indices))
