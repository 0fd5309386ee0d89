"""Builds the axes of a plot, with ticks from matplotlib's locators."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import UTC

import numpy as np
from matplotlib import dates as mdates
from matplotlib import ticker

from marules._internal.arrays import FloatArray
from marules.report.plot import Axis, Limits

ROW_HEIGHT = 0.155  # inches for each category of a chart with one row per category
_ROUND_STEPS = (1, 2, 5, 10)
_MIN_LOG_DECADES = 0.8  # a narrower logarithmic axis gets evenly spaced ticks
_LOG_MULTIPLES_BY_MAX_DECADES = ((1.4, (1, 2, 3, 5, 7)), (2.5, (1, 2, 5)), (4, (1, 3)), (math.inf, (1,)))


def format_tick(value: float) -> str:
    return f"{value:z,.0f}" if 1000 <= abs(value) < 1e7 else f"{value:z.6g}"


def format_percent_tick(value: float) -> str:
    return f"{format_tick(100 * value)}%"


def shorten_label(label: str, max_length: int) -> str:
    """Return `label` with its middle replaced by an ellipsis if it is longer than `max_length`."""
    return label if len(label) <= max_length else f"{label[: max_length - 9]}…{label[-8:]}"


def to_float_array(values: object) -> FloatArray:
    """Convert `values` to floats, with NaN for None."""
    return np.asarray(values, np.float64)


def to_date_numbers(dates: Sequence[str]) -> FloatArray:
    """Convert ISO `dates` to matplotlib's day numbers."""
    return np.asarray(mdates.date2num(np.array(dates, "datetime64[us]")))


def compute_limits(*series: object, log: bool = False, padding: float = 0.05) -> Limits:
    """Return limits that hold every drawable value of `series`, widened by the fraction `padding`."""
    values = np.concatenate([to_float_array(item).ravel() for item in series])
    if log:
        values = np.log(values[values > 0])
    values = values[np.isfinite(values)]
    low, high = (values.min(), values.max()) if len(values) else (0.0, 0.0)
    margin = padding * (high - low) if high - low > 1e-9 else 0.01
    return (math.exp(low - margin), math.exp(high + margin)) if log else (low - margin, high + margin)


def make_linear_axis(
    limits: Limits,
    format_label: Callable[[float], str] = format_tick,
    title: str = "",
    max_intervals: int = 5,
    grid: bool = True,
) -> Axis:
    ticks = to_float_array(ticker.MaxNLocator(max_intervals, steps=_ROUND_STEPS).tick_values(*limits))
    ticks[np.abs(ticks) < 1e-9 * abs(limits[1] - limits[0])] = 0
    visible_ticks = _select_visible(ticks, limits)
    return Axis(limits, visible_ticks, [format_label(tick) for tick in visible_ticks], title, grid=grid)


def make_log_axis(limits: Limits, title: str = "") -> Axis:
    decades = math.log10(limits[1]) - math.log10(limits[0])
    if decades < _MIN_LOG_DECADES:
        return replace(make_linear_axis(limits, title=title, max_intervals=10), log=True)
    multiples = next(multiples for max_decades, multiples in _LOG_MULTIPLES_BY_MAX_DECADES if decades < max_decades)
    ticks = _select_visible(ticker.LogLocator(subs=multiples, numticks=9).tick_values(*limits), limits)
    return Axis(limits, ticks, [format_tick(tick) for tick in ticks], title, log=True, grid=True)


def make_date_axis(start: float, end: float, max_ticks: int = 11) -> Axis:
    """Return an axis over the day numbers `start` to `end`. Its title holds what all the tick labels share."""
    limits = (start, end) if end > start else (start - 1, end + 1)
    locator = mdates.AutoDateLocator(UTC, minticks=max_ticks // 3, maxticks=max_ticks)
    ticks = _select_visible(locator.tick_values(*mdates.num2date(limits, UTC)), limits)
    formatter = mdates.ConciseDateFormatter(locator, UTC, usetex=False)
    labels = formatter.format_ticks(ticks)
    return Axis(limits, ticks, labels, formatter.get_offset())


def make_year_axis(years: Sequence[int]) -> Axis:
    """Return an axis with room for a bar at each of `years`."""
    limits = (years[0] - 0.7, years[-1] + 0.7)
    locator = ticker.MaxNLocator(5, steps=_ROUND_STEPS, integer=True, min_n_ticks=1)
    ticks = _select_visible(locator.tick_values(*limits), limits)
    return Axis(limits, ticks, [f"{tick:.0f}" for tick in ticks])


def make_category_axis(labels: Sequence[str], max_length: int = 28) -> Axis:
    """Return a y-axis with the rows 0, 1, ... from the top down, one for each of `labels`."""
    return Axis((len(labels) - 0.4, -0.6), range(len(labels)), [shorten_label(label, max_length) for label in labels])


def _select_visible(ticks: Sequence[float] | FloatArray, limits: Limits) -> list[float]:
    return [float(tick) for tick in ticks if min(limits) <= tick <= max(limits)]
