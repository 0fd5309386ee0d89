"""Decides whether a table holds returns as fractions, returns in percent, or prices, and converts it to equity."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from marules._internal.arrays import FloatArray
from marules.errors import DataError, OptionError
from marules.prices import DatedTable, format_dates, has_weekend_bars, infer_frequency
from marules.trading.calendar import compute_bars_per_year

FRACTIONS, PERCENT, PRICES = "fractions", "percent", "prices"

_MIN_DETECTION_ROWS = 12
# Read as fractions, returns in percent have 100 times the volatility and the mean of any usual strategy.
_MAX_YEARLY_VOLATILITY = 1.0
_MAX_YEARLY_MEAN = 1.5
# The mean squared change over the variance is about 2 for returns, and near 0 for a level that accumulates them.
_MAX_LEVEL_VON_NEUMANN_RATIO = 0.8
_MIN_TYPICAL_PRICE = 0.2


def detect_unit(table: DatedTable) -> str | None:
    """Return the unit of the columns of `table` that have no % signs, or None if it is ambiguous."""
    bars_per_year = compute_bars_per_year(table.frame.index.to_numpy())
    units = {
        None if "%" in str(name) else _detect_column_unit(column.dropna().to_numpy(), bars_per_year)
        for name, column in table.frame.items()
        if name not in table.percent_columns
    }
    if len(units) > 1:
        return None
    return units.pop() if units else FRACTIONS


def make_ambiguous_unit_error(table: DatedTable) -> OptionError:
    bars_per_year = compute_bars_per_year(table.frame.index.to_numpy())
    columns = {name: column.dropna() for name, column in table.frame.items() if name not in table.percent_columns}
    suspects = (name for name in columns if _detect_column_unit(columns[name].to_numpy(), bars_per_year) != FRACTIONS)
    name = next(suspects, next(iter(columns)))
    return OptionError(
        f"{table.label}: the unit of the column {name} is ambiguous; it runs from {columns[name].min():g} to"
        f" {columns[name].max():g}. Give --unit fractions if 0.01 is a return of 1%, --unit percent if 1 is, or"
        " --unit prices for prices or account values. All columns need the same unit."
    )


def convert_to_equity(table: DatedTable, unit: str) -> pd.DataFrame:
    """Return the equity of each column of `table`, NaN where it has no value.

    A column of returns starts at 1 on the date before its first value, which is inferred for the first row.
    """
    frame = table.frame
    if unit == PRICES:
        if table.percent_columns:
            raise OptionError(f"{table.label} has % signs, so it holds returns. Remove --unit prices.")
        _check_values(table, frame < 0, "prices cannot be negative. If they are returns, give --unit fractions")
        _check_values(table, (frame > 0) & (frame == 0).cummax(), "an earlier price is 0. Leave a gap empty")
        return frame
    scales = [0.01 if unit == PERCENT and name not in table.percent_columns else 1.0 for name in frame]
    returns = frame.to_numpy() * scales
    remedy = "a loss cannot exceed 100%" + (". If that is in percent, give --unit percent" if unit != PERCENT else "")
    _check_values(table, returns < -1, remedy)
    has_value = ~np.isnan(returns)
    equity = np.ones((len(returns) + 1, returns.shape[1]))
    with np.errstate(over="ignore", invalid="ignore"):
        np.cumprod(1 + np.nan_to_num(returns), axis=0, out=equity[1:])
    _check_values(table, ~np.isfinite(equity[1:]), "the returns overflow when compounded. Check --unit")
    is_defined = np.vstack([np.zeros(returns.shape[1], bool), has_value])
    is_defined[has_value.argmax(axis=0), np.arange(returns.shape[1])] = True
    dates = pd.DatetimeIndex(frame.index)
    return pd.DataFrame(
        np.where(is_defined, equity, np.nan), dates.insert(0, _infer_previous_date(dates)), frame.columns
    )


def _detect_column_unit(values: FloatArray, bars_per_year: float) -> str | None:
    is_level = len(values) > 2 and np.mean(np.diff(values) ** 2) <= _MAX_LEVEL_VON_NEUMANN_RATIO * values.var()
    if is_level and len(values) >= _MIN_DETECTION_ROWS and values.min() >= 0 and np.median(values) > _MIN_TYPICAL_PRICE:
        return PRICES if values[0] > 0 else None  # cumulative returns start at 0
    returns = values[values != -1]  # ruin says nothing about the unit
    if not len(returns) or values.min() < -1:
        return None
    volatility = returns.std() * np.sqrt(bars_per_year)
    # Interest is persistent too, but it is never negative and hardly varies.
    is_cumulative = is_level and len(values) >= _MIN_DETECTION_ROWS and volatility > 0.05
    standard_error = volatility * np.sqrt(bars_per_year / len(returns))
    has_plausible_mean = abs(returns.mean()) * bars_per_year < _MAX_YEARLY_MEAN + 3 * standard_error
    return FRACTIONS if volatility < _MAX_YEARLY_VOLATILITY and has_plausible_mean and not is_cumulative else None


def _check_values(table: DatedTable, is_invalid: ArrayLike, problem: str) -> None:
    """Raise DataError that names the first cell of `table` that `is_invalid`, and its `problem`."""
    cells = np.argwhere(np.asarray(is_invalid))
    if len(cells):
        row, column = cells[0]
        date = format_dates(pd.DatetimeIndex(table.frame.index[[row]]))[0]
        name = table.frame.columns[column]
        raise DataError(f"{table.label}, {date}: {name} is {table.frame.iat[row, column]:g}, but {problem}.")


def count_months_per_bar(dates: pd.DatetimeIndex) -> int:
    """Return 1 for monthly `dates`, 3 for quarterly ones, and so on."""
    return max(round(pd.TimedeltaIndex(np.diff(dates)).median().days / 30.4), 1)


def _infer_previous_date(dates: pd.DatetimeIndex) -> pd.Timestamp:
    """Return the date one bar before the first of `dates`."""
    spacing = pd.TimedeltaIndex(np.diff(dates)).median()
    frequency = infer_frequency(dates)
    if frequency == "daily" and not has_weekend_bars(dates):
        return dates[0] - pd.offsets.BDay()
    if frequency == "monthly":
        month_count = count_months_per_bar(dates)
        return dates[0] - (pd.offsets.MonthEnd(month_count) if dates[0].day > 25 else pd.DateOffset(months=month_count))
    return dates[0] - spacing
