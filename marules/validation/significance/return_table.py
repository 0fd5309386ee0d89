"""Validation of the arguments of the public tests."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from marules._internal.arrays import FloatArray
from marules.errors import DataError, OptionError

_MAX_CONSTANT_CASH_RATE = 0.2
_MAX_VARYING_CASH_RATE = 1.5


class ReturnTable(NamedTuple):
    """`series` has a row per trial and a column per bar. Unnamed trials are named by their index."""

    names: list[Any]
    series: FloatArray

    @property
    def bar_count(self) -> int:
        return self.series.shape[1]


def parse_return_table(table: Any, min_trials: int = 1) -> ReturnTable:
    """Check and transpose `table`, an array or DataFrame with a row per bar and a column per trial."""
    try:
        values = np.asarray(table, np.float64)
    except (TypeError, ValueError) as error:
        raise DataError(f"every column must hold numbers ({error}). Put dates in the index.") from error
    if values.ndim == 1:
        values = values[:, None]
    if values.ndim != 2 or len(values) < 3 or values.shape[1] < min_trials:
        raise DataError(
            f"the table has the shape {values.shape}, and needs a row for each of at least 3 bars and a column for"
            f" each of at least {min_trials} trials."
        )
    names = list(getattr(table, "columns", range(values.shape[1])))
    if not np.isfinite(values).all():
        row, column = np.argwhere(~np.isfinite(values))[0]
        raise DataError(f"row {row}, column {names[column]!r} is {values[row, column]}. Drop that row or that column.")
    return ReturnTable(names, values.T)


def parse_cash_returns(cash: ArrayLike, bar_count: int, years: float) -> FloatArray:
    """Return the cash return of each of `bar_count` bars that span `years`, from one value or one per bar."""
    if not 0 < years < math.inf:
        raise OptionError(f"years is {years}, and must be the span of the scored bars, above 0.")
    values = np.asarray(cash, np.float64)
    if values.shape not in ((), (bar_count,)):
        raise DataError(f"cash has the shape {values.shape}, and needs one return for each of the {bar_count:,} bars.")
    _check_cash_is_per_bar(values, bar_count / years)
    return np.full(bar_count, values)


def _check_cash_is_per_bar(values: FloatArray, bars_per_year: float) -> None:
    """Refuse a yearly rate. A value per bar has a higher limit, since it may come from a history of high inflation."""
    typical_return = float(np.median(values))
    yearly_rate = abs(typical_return) * bars_per_year
    is_implausible = yearly_rate > _MAX_CONSTANT_CASH_RATE
    if values.ndim:
        # A few intraday bars may span a weekend, whose interest is no yearly rate.
        is_implausible = yearly_rate > _MAX_VARYING_CASH_RATE and len(values) > 2
    if is_implausible:
        raise OptionError(
            f"cash is {typical_return:g} a bar, which is {yearly_rate:,.0%} a year, so it is likely a yearly rate. Give"
            f" the return per bar, such as cash={typical_return:g} / {bars_per_year:.0f}."
        )


def check_level(level: float) -> None:
    if not 0 < level < 1:
        raise OptionError(f"level is {level}, and must be between 0 and 1.")
